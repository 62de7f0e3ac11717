"""One relevance signal from pictures, speech, screen text and a user's own evidence."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any, Self

from framesel_jax.core import channels, masked
from framesel_jax.core.pytree import PyTree, Values, array_library, checked_like
from framesel_jax.core.timeline import Timeline

WEIGHTS = {channels.PICTURES: 1.0, channels.SPEECH: 2.0, channels.TEXT: 0.5}
# Any method takes a channel's name with this ending as a parameter.
SUFFIX = "_weight"


class Fusion(PyTree):
    """Adds up the channels by their `weights`. Each comes scaled by how much it has to say."""

    weights: Mapping[str, float] = dataclasses.field(default_factory=WEIGHTS.copy)

    def scores(self, timeline: Timeline) -> Values:
        """[N] the sum, min-max scaled. While only the pictures speak, the scores as they are."""
        xp = array_library((self, timeline))
        valid = xp.arange(timeline.size) < timeline.length
        present = {
            name: xp.where(valid, timeline.channels[name], 0)
            for name in self.weights
            if name in timeline.channels
        }
        others = [curve for name, curve in present.items() if name != channels.PICTURES]
        if not others:
            return timeline.scores
        total: Any = sum(self.weights[name] * curve for name, curve in present.items())
        only_pictures = ~xp.stack(others).any() & (self.weights[channels.PICTURES] > 0)
        return xp.where(only_pictures, timeline.scores, masked.min_max(total, valid))

    def __call__(self, timeline: Timeline) -> Timeline:
        """`timeline` with these `scores`. Words that count for nothing are silenced too."""
        xp = array_library((self, timeline))
        words = {
            name: xp.where(self.weights[name] > 0, curve, 0)
            for name, curve in timeline.channels.items()
            if name in (channels.SPEECH, channels.TEXT)
        }
        return timeline.unchecked(
            scores=self.scores(timeline), channels={**timeline.channels, **words}
        )

    def parameters(self) -> dict[str, float]:
        """The weights, by the names that `--param` takes."""
        return {name + SUFFIX: weight for name, weight in self.weights.items()}

    def with_parameters(self, parameters: Mapping[str, float]) -> Self:
        """A copy with some `parameters` changed or added."""
        changes = {
            name.removesuffix(SUFFIX): checked_like(0.0, value, name, (0, math.inf))
            for name, value in parameters.items()
        }
        return self.replace(weights={**self.weights, **changes})


def is_fused(timeline: Timeline) -> bool:
    """Whether its scores may hold more than the pictures' relevance."""
    return bool(timeline.channels.keys() & WEIGHTS.keys())
