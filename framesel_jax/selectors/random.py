"""The baseline that picks frames at random, which any useful method must beat."""

from typing import ClassVar

from jax import Array

from framesel_jax.core import channels, greedy
from framesel_jax.core.noise import gumbel
from framesel_jax.core.timeline import Timeline
from framesel_jax.selectors.base import Greedy


class Random(Greedy):
    """A baseline selector that picks frames uniformly at random.

    The same `seed` reproduces the picks, though different questions get different random picks.
    """

    seed: int = 0

    NESTED: ClassVar = True
    READS: ClassVar = {"times", channels.DRAW}

    def ranks(self, timeline: Timeline, count: Array) -> Array:
        noise = gumbel(self.seed, timeline)
        return greedy.rank_by_score(noise, timeline.valid, count)
