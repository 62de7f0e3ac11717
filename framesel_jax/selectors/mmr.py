"""The baseline that applies maximal marginal relevance to the whole video, without segments."""

from typing import ClassVar

import jax.numpy as jnp
from jax import Array

from framesel_jax.core import mmr, soft_greedy
from framesel_jax.core.timeline import Timeline
from framesel_jax.selectors.base import Greedy


class MMR(Greedy):
    """WFS-SB's maximal marginal relevance, with the whole video as one segment.

    Attributes:
      mmr_lambda: the weight of relevance against diversity.
    """

    mmr_lambda: float = 0.5

    RANGES: ClassVar = {"mmr_lambda": (0, 1)}
    READS: ClassVar = {"scores", "features"}

    def ranks(self, timeline: Timeline, count: Array) -> Array:
        relevance = 2 * timeline.clean("scores") - 1
        return mmr.rank(relevance, timeline.features, timeline.valid, self.mmr_lambda, count)

    def soft(self, timeline: Timeline, budget: int, temperature: Array) -> Array:
        relevance, valid = 2 * timeline.clean("scores") - 1, timeline.valid
        features = None if timeline.features is None else timeline.clean("features")
        count = jnp.minimum(budget, timeline.length)
        members, slots = jnp.float32(valid[None]), jnp.float32(jnp.arange(budget)[:, None] < count)
        return soft_greedy.mmr_weights(
            relevance, features, valid, members, slots, self.mmr_lambda, count, temperature
        )
