"""LDDR's first stage (arXiv 2605.11477): the frames that add the most relevant new direction."""

from typing import ClassVar

import jax.numpy as jnp
from jax import Array

from framesel_jax.core import greedy, masked, relaxed, soft_greedy, unit_vectors
from framesel_jax.core.timeline import Timeline
from framesel_jax.selectors.base import Greedy

# Below this squared length, no direction is left.
EXHAUSTED = 1e-12
# So little of a unit vector's squared length is left only by float32's rounding.
ROUNDING = 4e-6
# Each frame's squared length outside the picks' directions, and those.
_State = tuple[Array, unit_vectors.Basis]


class LDDR(Greedy):
    """Greedy maximum volume of the relevance-scaled features. Without features it is top-k."""

    NESTED: ClassVar = True
    READS: ClassVar = {"scores", "features"}

    def ranks(self, timeline: Timeline, count: Array) -> Array:
        relevance, valid = self.relevance(timeline), timeline.valid
        if timeline.features is None:
            return greedy.rank_by_score(relevance, valid, count)

        features = unit_vectors.UnitRows.of(timeline.features, valid)

        def value(state: _State, free: Array) -> Array:
            squared = relevance**2 * jnp.where(state[0] > ROUNDING, state[0], 0)
            return jnp.where(masked.highest(squared, free) < EXHAUSTED, relevance, squared)

        def take(state: _State, pick: Array) -> _State:
            basis, direction, _ = state[1].extended(features.take(pick))
            return state[0] - features.along(direction) ** 2, basis

        start = jnp.float32(features.scale > 0), unit_vectors.Basis.empty(features, count)
        return greedy.rank(value, take, start, valid, count)

    def soft(self, timeline: Timeline, budget: int, temperature: Array) -> Array:
        relevance, valid = self.relevance(timeline), timeline.valid
        if timeline.features is None:
            return relaxed.top(
                relevance, jnp.float32(valid), jnp.minimum(budget, timeline.length), temperature
            )
        vectors = relevance[:, None] * masked.unit(timeline.clean("features"))
        return soft_greedy.volume_weights(vectors, relevance, valid, budget, EXHAUSTED, temperature)

    def relevance(self, timeline: Timeline) -> Array:
        """[N] min-max scaled and above 0; 1 if the scores are constant."""
        scaled = masked.min_max(timeline.clean("scores"), timeline.valid)
        return jnp.where(scaled.max() > 0, jnp.maximum(scaled, 1e-6), 1)
