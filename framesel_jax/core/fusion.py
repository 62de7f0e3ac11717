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
    """The settings that turn a timeline's channels and facets into one relevance curve.

    A selector calls it on a timeline before picking frames. It sums the channels, such as the match
    of the pictures, the speech and the screen text, with weights. The channels are not normalised
    here, because each arrives scaled by how informative it is.

    Attributes:
      weights: the weight of each channel, by name.
      rules: the on/off switches that were set, as (name, on) pairs. With "facets" on, the scores
        become the facets' combined curve; with it off, the facets are dropped. Turning off
        "relations", "counts", "overview", "times" or "quotes" ignores that aspect of a question.
    """

    weights: Mapping[str, float] = dataclasses.field(default_factory=WEIGHTS.copy)
    rules: tuple[tuple[str, bool], ...] = ()

    def __call__(self, timeline: Timeline) -> Timeline:
        """Returns a copy of `timeline` whose relevance curves are weighted sums of its channels.

        This fusion's on/off switches are then applied to the question's facets. They can drop all
        the facets or some kinds of them, or replace the scores by the facets' combined curve.
        """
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
        """Returns the weighted sum [N, ...] of the named channels `parts`, min-max scaled.

        `scores` is the relevance before fusion. It is returned unchanged if there is nothing to add
        to the pictures' channel, because every other channel is absent or all zeros. `valid` is
        false for padding.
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
        """Returns a copy of `timeline` with this fusion's on/off switches applied to its facets.

        With "facets" off, all facets are dropped; with it on, the scores are replaced by the
        facets' combined curve. Turning off "times" or "quotes" removes the facets that are times or
        quotations. Turning off "relations", "counts" or "overview" ignores that the question asks
        what comes before or after something, how many there are, or about the whole video.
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
        """Returns this fusion's settings as a dict, by the names that the option `--param` takes.

        It holds each channel's weight, such as "speech_weight", and each on/off switch for the use
        of facets that was set explicitly, such as "quotes".
        """
        return {name + SUFFIX: weight for name, weight in self.weights.items()} | dict(self.rules)

    def with_parameters(self, parameters: Mapping[str, Any]) -> Self:
        """Returns a copy of this fusion with the settings in `parameters` changed or added.

        Each key names either a channel's weight, such as "speech_weight", which must not be
        negative, or an on/off switch for the use of facets, such as "quotes".
        """
        weights, rules = dict(self.weights), dict(self.rules)
        for name, value in parameters.items():
            if name in RULES:
                rules[name] = checked_like(True, value, name)
            else:
                weights[name.removesuffix(SUFFIX)] = checked_like(0.0, value, name, (0, math.inf))
        return self.replace(weights=weights, rules=tuple(sorted(rules.items())))


def _with_scores(timeline: Timeline, scores: Values) -> Timeline:
    """Returns a copy of `timeline` with new `scores`, marked as having been fused.

    The mark is a channel named "pictures", which is filled with `scores` if it is missing.
    Selectors that read raw cosines see that mark, and then follow the new scores instead.
    """
    return timeline.unchecked(
        scores=scores, channels={channels.PICTURES: scores, **timeline.channels}
    )


def takes(name: str) -> bool:
    """Returns whether the selector parameter `name` is one that configures the fusion.

    That is true for a channel's weight, whose name ends in "_weight", and for the on/off switches
    for the use of facets, such as "facets" and "quotes".
    """
    return name.endswith(SUFFIX) or name in RULES


def is_fused(timeline: Timeline) -> bool:
    """Returns whether `timeline` has a channel named "pictures", "speech" or "text".

    If it does, its scores may be a mix of several channels or facets, and not just how well each
    picture matches the whole question.
    """
    return bool(timeline.channels.keys() & WEIGHTS.keys())


# The channels that `cosines` reads in addition to the scores.
COSINE_CHANNELS = (channels.COSINE, *WEIGHTS)


def cosines(timeline: Timeline) -> Array:
    """Returns each frame's relevance [N] on the scale of image-text cosine similarities.

    It is for selectors that expect raw cosines. It is the timeline's channel "cosine", or the
    scores if there is no such channel. If that channel exists but the scores are fused, for example
    with speech or screen text, it is the fused scores mapped onto the range of the raw cosines.
    """
    if channels.COSINE not in timeline.channels:
        return timeline.clean("scores")
    raw, valid = timeline.clean(channels.COSINE), timeline.valid
    if not is_fused(timeline):
        return raw
    low = masked.lowest(raw, valid)
    return low + jnp.maximum(masked.highest(raw, valid) - low, 0.1) * timeline.clean("scores")
