"""Orthogonal matching pursuit of the query's embedding (arXiv 2609.03820)."""

from typing import ClassVar

import jax.numpy as jnp
from jax import Array

from framesel_jax.core import directions, greedy, masked
from framesel_jax.core.timeline import Timeline
from framesel_jax.selectors.base import Selector

# A pick that adds less than this is in the span of the earlier ones. The authors' 1e-6 is within
# float32's rounding.
NEW_LENGTH = 1e-3


class OMP(Selector):
    """Each pick best matches what the earlier ones leave of the query. Without features, top-k.

    The query enters only through its cosines, so its embedding is not needed.
    """

    NESTED: ClassVar = True
    NEEDS_COSINES: ClassVar = True
    READS: ClassVar = {"scores", "features", *directions.CHANNELS}

    def ranks(self, timeline: Timeline, count: Array) -> Array:
        cosines, valid = directions.cosines(timeline), timeline.valid
        if timeline.features is None:
            return greedy.fill_by_score(greedy.no_picks(timeline.size), cosines, valid, count)

        def take(state: tuple[Array, Array], pick: Array) -> tuple[Array, Array]:
            matches, rests = state
            scale = masked.inverse_length(rests[pick])
            scale = jnp.where(scale < 1 / NEW_LENGTH, scale, 0)
            rests, along = directions.without_direction(rests, scale * rests[pick])
            return matches - scale * matches[pick] * along, rests

        start = (cosines, masked.unit(timeline.clean("features")))
        return greedy.rank(lambda state, free: state[0], take, start, valid, count)
