"""Orthogonal matching pursuit of the query's embedding (arXiv 2609.03820)."""

from typing import ClassVar

from jax import Array

from framesel_jax.core import fusion, greedy, unit_vectors
from framesel_jax.core.timeline import Timeline
from framesel_jax.selectors.base import Greedy

# Each frame's cosine to what is left of the query, and the picks' directions.
_State = tuple[Array, unit_vectors.Basis]


class OMP(Greedy):
    """Each pick best matches what the earlier ones leave of the query. Without features, top-k.

    The query enters only through its cosines, so its embedding is not needed.
    """

    NESTED: ClassVar = True
    NEEDS_COSINES: ClassVar = True
    READS: ClassVar = {"scores", "features", *fusion.COSINE_CHANNELS}

    def ranks(self, timeline: Timeline, count: Array) -> Array:
        cosines, valid = fusion.cosines(timeline), timeline.valid
        if timeline.features is None:
            return greedy.rank_by_score(cosines, valid, count)

        features = unit_vectors.UnitRows.of(timeline.features, valid)

        def take(state: _State, pick: Array) -> _State:
            matches, basis = state
            basis, direction, scale = basis.extended(features.take(pick))
            return matches - scale * matches[pick] * features.along(direction), basis

        start = cosines, unit_vectors.Basis.empty(features, count)
        return greedy.rank(lambda state, free: state[0], take, start, valid, count)
