"""Selects one set of frames that serves several queries about the same video."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from framesel_jax.core import greedy, masked
from framesel_jax.core.padding import bucket
from framesel_jax.core.timeline import Selection, Timeline
from framesel_jax.selectors.base import Method, select_fused
from framesel_jax.selectors.function import as_selector, checked_picks
from framesel_jax.support.arrays import Values, array_library, is_traced
from framesel_jax.support.errors import InputError, check_budget


def select_joint(method: Method, timeline: Timeline, scores: Values, budget: int) -> Selection:
    """Picks one set of frames for several queries.

    Each query's best frame comes first. The rest of the budget goes to the frames that `method`
    picks from a curve that holds each frame's highest relevance to any query.

    Args:
      method: any selector.
      timeline: the video's timeline. Its scores are not used.
      scores: [Q, N] each frame's relevance to each query, all on one scale. They are used as given,
        so the selector's fusion is not applied.
      budget: the number of frames in all. If it is below Q, the earlier queries take priority.
    """
    if np.ndim(scores) != 2 or np.shape(scores)[1] != timeline.size:
        raise InputError(
            f"scores must have shape [Q, {timeline.size}], got {list(np.shape(scores))}"
        )
    xp, selector = array_library(scores), as_selector(method)
    scores = xp.asarray(scores)
    highest = timeline.replace(scores=scores.max(axis=0))
    shared = select_fused(selector, highest, check_budget(budget))
    if not is_traced(shared):
        checked_picks(selector, shared, highest)
    padded = xp.pad(scores, ((0, 0), (0, bucket(timeline.size) - timeline.size)))
    return Selection(_merge(padded, timeline.length, shared.indices))


@jax.jit
def _merge(scores: Array, length: Array, shared: Array) -> Array:
    """Returns K distinct frame positions: each query's best frame, then the `shared` [K] picks.

    `scores` [Q, N] holds each frame's relevance to each query, and `length` is the number of frames
    without padding. `shared` holds the positions that a selector picked for all the queries
    together. Repeats and any surplus are dropped, and unused entries are -1.
    """
    size = scores.shape[1]
    valid = jnp.arange(size) < length
    wanted = jnp.concatenate([jax.vmap(masked.argmax, (0, None))(scores, valid), shared])
    order = jnp.arange(len(wanted))
    first_mention = jax.ops.segment_min(order, jnp.where(wanted < 0, size, wanted), size)
    new = (wanted >= 0) & (first_mention[wanted] == order)
    slots = jnp.where(new, jnp.cumsum(new) - 1, len(shared))
    return greedy.no_picks(len(shared)).at[slots].set(wanted, mode="drop")
