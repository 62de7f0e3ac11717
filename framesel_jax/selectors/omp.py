"""The baseline OMP, orthogonal matching pursuit of the query's embedding (arXiv 2609.03820)."""

from typing import ClassVar

from jax import Array

from framesel_jax.core import fusion, greedy, unit_vectors
from framesel_jax.core.timeline import Timeline
from framesel_jax.selectors.base import Greedy

# The dot product [N] of each frame's unit feature with the query's residual, and a basis of the
# picks' features.
_State = tuple[Array, unit_vectors.Basis]


class OMP(Greedy):
    """Picks, at each step, the frame whose feature best matches the residual of the query.

    The residual is the part of the query's embedding that is orthogonal to the earlier picks'
    features. It is computed from the frames' cosines to the query, so the embedding itself is not
    needed. Without features, OMP picks the frames with the highest cosines.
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
