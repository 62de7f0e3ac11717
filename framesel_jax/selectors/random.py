"""Frames drawn at random: what any method must beat."""

from typing import ClassVar

from jax import Array

from framesel_jax.core import greedy
from framesel_jax.core.noise import gumbel
from framesel_jax.core.timeline import Timeline
from framesel_jax.selectors.base import Greedy


class Random(Greedy):
    """Any frame is as likely as any other. The draw follows from the `seed` and the length."""

    seed: int = 0

    NESTED: ClassVar = True
    READS: ClassVar = {"times"}

    def ranks(self, timeline: Timeline, count: Array) -> Array:
        noise = gumbel(self.seed, timeline.size, timeline.length)
        return greedy.rank_by_score(noise, timeline.valid, count)
