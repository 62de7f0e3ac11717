"""Fusion, which combines a timeline's channels and facets into one relevance curve.

The channels measure how well the pictures, the speech and the text on the screen match the
question. A user's own evidence adds further channels.
"""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any, Self

import jax.numpy as jnp
import numpy as np
from jax import Array

from framesel_jax.core import channels, facets, masked, tracks
from framesel_jax.core.padding import pad
from framesel_jax.core.pytree import PyTree
from framesel_jax.core.timeline import Timeline
from framesel_jax.support.arrays import Values, array_library, is_traced
from framesel_jax.support.checks import checked_like

WEIGHTS = {channels.PICTURES: 1.0, channels.SPEECH: 2.0, channels.TEXT: 0.5}
# Every selector accepts a channel's name with this ending as a parameter, as in `speech_weight`.
SUFFIX = "_weight"
# Every selector also accepts these switches. Turning one off clears the given column of the facets'
# roles, except that turning off "facets" drops the facets altogether.
RULES = {
    "facets": None,
    "relations": facets.SIDE,
    "counts": facets.COUNT,
    "overview": facets.OVERVIEW,
    "times": facets.TIME,
    "quotes": facets.QUOTED,
}


class Fusion(PyTree):
    """A weighted sum of a timeline's channels, with switches for how its facets are used.

    The channels are not normalised here, because each arrives scaled by how informative it is.

    Attributes:
      weights: the weight of each channel, by name.
      rules: the switches of `RULES` that were set, as (name, on) pairs. With `facets` on, the
        scores become the facets' combined curve. With it off, the facets are dropped.
    """

    weights: Mapping[str, float] = dataclasses.field(default_factory=WEIGHTS.copy)
    rules: tuple[tuple[str, bool], ...] = ()

    def __call__(self, timeline: Timeline) -> Timeline:
        """Returns `timeline` with the weights and then the switches applied."""
        return self.apply_rules(self.weigh(timeline))

    def weigh(self, timeline: Timeline) -> Timeline:
        """Returns `timeline` with its scores and its facets' curves summed from the channels.

        A speech or text channel whose weight is 0 is set to zeros, so that a selector that reads
        the channel directly ignores it too. The curves of facets that name a time do not change.
        """
        xp = array_library((self, timeline))
        valid = xp.arange(timeline.size) < timeline.length
        words = {
            name: xp.where(self.weights[name] > 0, curve, 0)
            for name, curve in timeline.channels.items()
            if name in (channels.SPEECH, channels.TEXT)
        }
        scores = self._fused(timeline.scores, timeline.channels, valid)
        timeline = timeline.unchecked(scores=scores).with_channels(**words)
        question_facets = timeline.facets
        if not question_facets or not question_facets.channels:
            return timeline
        curves = self._fused(question_facets.curves, question_facets.channels, valid[:, None])
        curves = xp.where(question_facets.roles[:, facets.TIME] > 0, question_facets.curves, curves)
        return timeline.unchecked(facets=question_facets.replace(curves=curves))

    def _fused(self, scores: Values, parts: Mapping[str, Values], valid: Values) -> Values:
        """Returns the weighted sum [N, ...] of the channels in `parts`, min-max scaled.

        If every channel but the pictures is absent or all zeros, it returns `scores` unchanged.
        """
        xp = array_library((self, scores, parts, valid))
        present = {name: xp.where(valid, parts[name], 0) for name in self.weights if name in parts}
        others = [curve for name, curve in present.items() if name != channels.PICTURES]
        if not others:
            return scores
        total: Any = sum(self.weights[name] * curve for name, curve in present.items())
        only_pictures = ~xp.stack(others).any(axis=(0, 1)) & (self.weights[channels.PICTURES] > 0)
        return xp.where(only_pictures, scores, masked.min_max(total, valid))

    def apply_rules(self, timeline: Timeline) -> Timeline:
        """Returns `timeline` without the facets and roles that are switched off.

        If the switch `facets` is on, the scores are replaced by the facets' combined curve.
        """
        rules, given = dict(self.rules), timeline.facets
        if given is None or rules.get("facets") is False:
            return timeline.unchecked(facets=None)
        xp, roles = array_library(given), given.roles
        for column in (RULES[name] for name, on in self.rules if not on):
            if column in (facets.TIME, facets.QUOTED):
                # A time or a quotation is removed entirely, by clearing its whole row.
                roles = xp.where(roles[:, column, None] > 0, 0, roles)
            roles = xp.where(np.arange(roles.shape[1]) == column, 0, roles)
        timeline = timeline.unchecked(facets=given.replace(roles=roles))
        if not rules.get("facets"):
            return timeline
        if is_traced(timeline):
            return _with_scores(timeline, tracks.combined(timeline))
        without_features = Timeline(
            timeline.scores, None, timeline.times, timeline.length, facets=timeline.facets
        )
        scores = np.asarray(tracks.combined(pad(without_features)))[: timeline.length]
        return _with_scores(timeline, np.pad(scores, (0, timeline.size - len(scores))))

    def parameters(self) -> dict[str, Any]:
        """Returns the weights and the switches that were set, by the names that `--param` takes."""
        return {name + SUFFIX: weight for name, weight in self.weights.items()} | dict(self.rules)

    def with_parameters(self, parameters: Mapping[str, Any]) -> Self:
        """Returns a copy in which the given weights and switches are changed or added."""
        weights, rules = dict(self.weights), dict(self.rules)
        for name, value in parameters.items():
            if name in RULES:
                rules[name] = checked_like(True, value, name)
            else:
                weights[name.removesuffix(SUFFIX)] = checked_like(0.0, value, name, (0, math.inf))
        return self.replace(weights=weights, rules=tuple(sorted(rules.items())))


def _with_scores(timeline: Timeline, scores: Values) -> Timeline:
    """Returns `timeline` with new `scores`, and with a `pictures` channel if it had none.

    That channel makes `is_fused` true, so that `cosines` follows the new scores.
    """
    return timeline.unchecked(
        scores=scores, channels={channels.PICTURES: scores, **timeline.channels}
    )


def takes(name: str) -> bool:
    """Returns whether `name` is a parameter of a fusion: a switch, or a channel's weight."""
    return name.endswith(SUFFIX) or name in RULES


def is_fused(timeline: Timeline) -> bool:
    """Returns whether the scores may hold more than the pictures' match to the whole question."""
    return bool(timeline.channels.keys() & WEIGHTS.keys())


# The channels that `cosines` reads in addition to the scores.
COSINE_CHANNELS = (channels.COSINE, *WEIGHTS)


def cosines(timeline: Timeline) -> Array:
    """Returns each frame's cosine to the query [N]: the channel `cosine`, or else the scores.

    If the scores are fused, for example with speech or screen text, it returns those scores mapped
    onto the range of the raw cosines.
    """
    if channels.COSINE not in timeline.channels:
        return timeline.clean("scores")
    raw, valid = timeline.clean(channels.COSINE), timeline.valid
    if not is_fused(timeline):
        return raw
    low = masked.lowest(raw, valid)
    return low + jnp.maximum(masked.highest(raw, valid) - low, 0.1) * timeline.clean("scores")
