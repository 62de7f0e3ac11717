"""The best scores, with no regard for diversity."""

from typing import ClassVar

import jax.numpy as jnp
from jax import Array

from framesel_jax.core import greedy, relaxed
from framesel_jax.core.timeline import Timeline
from framesel_jax.selectors.base import Selector


class TopK(Selector):
    """The best-scoring frames, best first."""

    NESTED: ClassVar = True
    READS: ClassVar = {"scores"}

    def ranks(self, timeline: Timeline, count: Array) -> Array:
        nothing = greedy.no_picks(timeline.size)
        return greedy.fill_by_score(nothing, timeline.clean("scores"), timeline.valid, count)

    def soft(self, timeline: Timeline, budget: int, temperature: Array) -> Array:
        count = jnp.minimum(budget, timeline.length)
        return relaxed.top(
            timeline.clean("scores"), jnp.float32(timeline.valid), count, temperature
        )
