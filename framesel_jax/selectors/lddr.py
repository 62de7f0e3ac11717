"""The baseline LDDR (arXiv 2605.11477), of which only the first stage is implemented."""

from typing import ClassVar

import jax.numpy as jnp
from jax import Array

from framesel_jax.core import greedy, masked, relaxed, soft_greedy, unit_vectors
from framesel_jax.core.timeline import Timeline
from framesel_jax.selectors.base import Greedy

# When no frame's relevance-scaled residual has a squared length above this, the features offer no
# new direction, and picking continues by relevance alone.
EXHAUSTED = 1e-12
# A unit vector's residual with a squared length below this is only float32 rounding error.
ROUNDING = 4e-6
# The squared length [N] of each frame's residual, which is the part of its unit feature orthogonal
# to the picks' features; and a basis of the picks' features.
_State = tuple[Array, unit_vectors.Basis]


class LDDR(Greedy):
    """Greedily picks the frames whose relevance-scaled features span the largest volume.

    Each pick is thus the frame that adds the most relevant new direction. Without features, it
    picks the best-scoring frames.
    """

    NESTED: ClassVar = True
    READS: ClassVar = {"scores", "features"}

    def ranks(self, timeline: Timeline, count: Array) -> Array:
        relevance, valid = self.relevance(timeline), timeline.valid
        if timeline.features is None:
            return greedy.rank_by_score(relevance, valid, count)

        features = unit_vectors.UnitRows.of(timeline.features, valid)

        def value(state: _State, free: Array) -> Array:
            residuals, _ = state
            squared = relevance**2 * jnp.where(residuals > ROUNDING, residuals, 0)
            return jnp.where(masked.highest(squared, free) < EXHAUSTED, relevance, squared)

        def take(state: _State, pick: Array) -> _State:
            residuals, basis = state
            basis, direction, _ = basis.extended(features.take(pick))
            return residuals - features.along(direction) ** 2, basis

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
        """Returns the relevance [N] by which the LDDR selector scales each frame's features.

        It is the timeline's scores, min-max scaled and kept just above 0. If all the scores are
        equal, it is 1 for every frame.
        """
        scaled = masked.min_max(timeline.clean("scores"), timeline.valid)
        return jnp.where(scaled.max() > 0, jnp.maximum(scaled, 1e-6), 1)
