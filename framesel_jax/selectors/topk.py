"""The baseline that picks the best-scoring frames, with no regard for diversity."""

from typing import ClassVar

import jax.numpy as jnp
from jax import Array

from framesel_jax.core import greedy, relaxed
from framesel_jax.core.timeline import Timeline
from framesel_jax.selectors.base import Greedy


class TopK(Greedy):
    """Picks the best-scoring frames, best first."""

    NESTED: ClassVar = True
    READS: ClassVar = {"scores"}

    def ranks(self, timeline: Timeline, count: Array) -> Array:
        return greedy.rank_by_score(timeline.clean("scores"), timeline.valid, count)

    def soft(self, timeline: Timeline, budget: int, temperature: Array) -> Array:
        count = jnp.minimum(budget, timeline.length)
        return relaxed.top(
            timeline.clean("scores"), jnp.float32(timeline.valid), count, temperature
        )
