"""One frame set for several queries."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from framesel_jax.core import greedy, masked
from framesel_jax.core.timeline import Selection, Timeline
from framesel_jax.selectors.base import Method


def select_joint(method: Method, timeline: Timeline, scores: Any, budget: int) -> Selection:
    """Every query's best frame, then `method`'s picks on the highest relevance to any query.

    Args:
      method: any selector.
      timeline: the video. Its own scores are not used.
      scores: [Q, N] relevance to each query, on one scale.
      budget: frames in all. Below Q, the first queries are served first.
    """
    shared = method(timeline.replace(scores=scores.max(axis=0)), budget).indices
    return Selection(_merge(scores, timeline.valid, shared))


@jax.jit
def _merge(scores: Array, valid: Array, shared: Array) -> Array:
    size = len(valid)
    wishes = jnp.concatenate([jax.vmap(masked.argmax, (0, None))(scores, valid), shared])
    order = jnp.arange(len(wishes))
    first_wish = jax.ops.segment_min(order, jnp.where(wishes < 0, size, wishes), size)
    new = (wishes >= 0) & (first_wish[wishes] == order)
    slots = jnp.where(new, jnp.cumsum(new) - 1, len(shared))
    return greedy.no_picks(len(shared)).at[slots].set(wishes, mode="drop")
