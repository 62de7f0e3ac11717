"""One relevance signal from pictures, speech, screen text, a user's own evidence and the facets."""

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
# Any method takes a channel's name with this ending as a parameter.
SUFFIX = "_weight"
# And these switches. Each but the first clears a column of the facets' roles.
RULES = {
    "facets": None,
    "relations": facets.SIDE,
    "counts": facets.COUNT,
    "overview": facets.OVERVIEW,
    "times": facets.TIME,
    "quotes": facets.QUOTED,
}


class Fusion(PyTree):
    """Adds up the channels. Each comes scaled by how much it has to say.

    Attributes:
      weights: of the channels, by name.
      rules: the switches of `RULES` that were set. With `facets` on, the scores are the facets'
        combined curve, and with it off the facets are dropped.
    """

    weights: Mapping[str, float] = dataclasses.field(default_factory=WEIGHTS.copy)
    rules: tuple[tuple[str, bool], ...] = ()

    def __call__(self, timeline: Timeline) -> Timeline:
        """`timeline` under these weights and rules."""
        return self.apply_rules(self.weigh(timeline))

    def weigh(self, timeline: Timeline) -> Timeline:
        """`timeline` with fused scores and facets. Words that count for nothing are silenced."""
        xp = array_library((self, timeline))
        valid = xp.arange(timeline.size) < timeline.length
        words = {
            name: xp.where(self.weights[name] > 0, curve, 0)
            for name, curve in timeline.channels.items()
            if name in (channels.SPEECH, channels.TEXT)
        }
        scores = self._fused(timeline.scores, timeline.channels, valid)
        timeline = timeline.unchecked(scores=scores).with_channels(**words)
        if not (given := timeline.facets) or not given.channels:
            return timeline
        curves = self._fused(given.curves, given.channels, valid[:, None])
        curves = xp.where(given.roles[:, facets.TIME] > 0, given.curves, curves)
        return timeline.unchecked(facets=given.replace(curves=curves))

    def _fused(self, scores: Values, parts: Mapping[str, Values], valid: Values) -> Values:
        """[N, ...] the sum, min-max scaled. While only the pictures speak, `scores` as they are."""
        xp = array_library((self, scores, parts, valid))
        present = {name: xp.where(valid, parts[name], 0) for name in self.weights if name in parts}
        others = [curve for name, curve in present.items() if name != channels.PICTURES]
        if not others:
            return scores
        total: Any = sum(self.weights[name] * curve for name, curve in present.items())
        only_pictures = ~xp.stack(others).any(axis=(0, 1)) & (self.weights[channels.PICTURES] > 0)
        return xp.where(only_pictures, scores, masked.min_max(total, valid))

    def apply_rules(self, timeline: Timeline) -> Timeline:
        """`timeline` without what is switched off, and on the combined curve if that is on."""
        rules, given = dict(self.rules), timeline.facets
        if given is None or rules.get("facets") is False:
            return timeline.unchecked(facets=None)
        xp, roles = array_library(given), given.roles
        for column in (RULES[name] for name, on in self.rules if not on):
            if column in (facets.TIME, facets.QUOTED):  # Such facets go altogether.
                roles = xp.where(roles[:, column, None] > 0, 0, roles)
            roles = xp.where(np.arange(roles.shape[1]) == column, 0, roles)
        timeline = timeline.unchecked(facets=given.replace(roles=roles))
        if not rules.get("facets"):
            return timeline
        if is_traced(timeline):
            return _scored(timeline, tracks.combined(timeline))
        light = Timeline(
            timeline.scores, None, timeline.times, timeline.length, facets=timeline.facets
        )
        scores = np.asarray(tracks.combined(pad(light)))[: timeline.length]
        return _scored(timeline, np.pad(scores, (0, timeline.size - len(scores))))

    def parameters(self) -> dict[str, Any]:
        """The weights and the rules that were set, by the names that `--param` takes."""
        return {name + SUFFIX: weight for name, weight in self.weights.items()} | dict(self.rules)

    def with_parameters(self, parameters: Mapping[str, Any]) -> Self:
        """A copy with some `parameters` changed or added."""
        weights, rules = dict(self.weights), dict(self.rules)
        for name, value in parameters.items():
            if name in RULES:
                rules[name] = checked_like(True, value, name)
            else:
                weights[name.removesuffix(SUFFIX)] = checked_like(0.0, value, name, (0, math.inf))
        return self.replace(weights=weights, rules=tuple(sorted(rules.items())))


def _scored(timeline: Timeline, scores: Values) -> Timeline:
    """With new `scores`, which the channel `pictures` marks as more than the raw cosines."""
    return timeline.unchecked(
        scores=scores, channels={channels.PICTURES: scores, **timeline.channels}
    )


def takes(name: str) -> bool:
    """Whether `name` has the form of a fusion's parameter."""
    return name.endswith(SUFFIX) or name in RULES


def is_fused(timeline: Timeline) -> bool:
    """Whether its scores may hold more than the pictures' relevance to the whole question."""
    return bool(timeline.channels.keys() & WEIGHTS.keys())


# What `cosines` reads beside the scores.
COSINE_CHANNELS = (channels.COSINE, *WEIGHTS)


def cosines(timeline: Timeline) -> Array:
    """[N] each frame's cosine to the query: the channel `cosine`, or else the scores.

    With speech or screen text, it is the one relevance signal on the cosines' scale.
    """
    if channels.COSINE not in timeline.channels:
        return timeline.clean("scores")
    raw, valid = timeline.clean(channels.COSINE), timeline.valid
    if not is_fused(timeline):
        return raw
    low = masked.lowest(raw, valid)
    return low + jnp.maximum(masked.highest(raw, valid) - low, 0.1) * timeline.clean("scores")
