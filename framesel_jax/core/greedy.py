"""Helpers that pick frames greedily, one after another.

Their results are ranks: an array [N] that holds each frame's place in the order of picking, from 0,
or -1 if the frame is not picked. `valid` [N] marks the frames that may be picked.

The `count` of picks may be a traced value, so that a new budget needs no new compilation. It may
also be a Python number, even one above the number of real frames. A GPU then knows the length of
the loop, and need not synchronise with the host before each step.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from framesel_jax.core import loops, masked
from framesel_jax.support import hardware

State = TypeVar("State")


def no_picks(size: int) -> Array:
    """Returns ranks [size] in which no frame is picked."""
    return jnp.full(size, -1, jnp.int32)


def append(ranks: Array, chosen: Array) -> Array:
    """Returns a copy of `ranks` [N] in which the frames marked in `chosen` [N] are picked too.

    The new picks follow the existing ones, in time order. A frame that is already picked keeps its
    rank.
    """
    chex.assert_equal_shape([ranks, chosen])
    chosen &= ranks < 0
    return jnp.where(chosen, ranks.max() + jnp.cumsum(chosen), ranks)


def fill_by_score(ranks: Array, scores: Array, valid: Array, count: ArrayLike) -> Array:
    """Returns `ranks` [N] extended by the best-scoring frames until `count` are picked in all.

    Only frames where `valid` [N] is true, and that are not yet picked, are added.
    """
    chex.assert_equal_shape([ranks, scores, valid])

    def pick(rank: Array, ranks: Array) -> Array:
        return ranks.at[masked.argmax(scores, valid & (ranks < 0))].set(rank)

    return loops.fori_loop(ranks.max() + 1, count, pick, ranks)


def rank_by_score(scores: Array, valid: Array, count: ArrayLike) -> Array:
    """Returns ranks [N] that pick the `count` frames with the highest `scores` [N], best first.

    Only frames where `valid` [N] is true may be picked.
    """
    return rank(lambda state, free: scores, lambda state, pick: state, None, valid, count)


def rank(
    value: Callable[[State, Array], Array],
    take: Callable[[State, Array], State],
    state: State,
    valid: Array,
    count: ArrayLike,
) -> Array:
    """Returns ranks [N] from a greedy loop that picks the most valuable frame `count` times.

    Args:
      value: given the state and the mask [N] of frames not yet picked, returns each frame's value
        [N] as the next pick.
      take: given the state and the position of a pick, returns the next state.
      state: the state before the first pick.
      valid: [N] bool, true for the frames that may be picked.
      count: the number of picks.
    """
    chex.assert_rank([valid, count], [1, 0])

    def pick(place: Array, carried: tuple[State, Array]) -> tuple[State, Array]:
        state, ranks = carried
        free = valid & (ranks < 0)
        best = masked.argmax(value(state, free), free)
        return take(state, best), ranks.at[best].set(place)

    return loops.fori_loop(0, count, pick, (state, no_picks(len(valid))))[1]


def ranks_to_indices(ranks: Array, budget: int) -> Array:
    """Converts `ranks` [N] to positions [budget] in the order of picking, padded with -1."""
    slots = jnp.where(ranks < 0, budget, ranks)
    return no_picks(budget).at[slots].set(jnp.arange(len(ranks), dtype=jnp.int32), mode="drop")


def one_video_at_a_time(function: Callable[..., Array], *arguments: Any) -> Array:
    """Returns `function(*arguments)`, where `function` picks the frames of one video.

    On a CPU, a `jax.vmap` over a batch of videos runs this call as a loop, one video after another,
    and no gradient flows through it. That is faster there than vectorising: one video's features
    stay in the processor's cache for all its picks, and no video waits for the slowest. On an
    accelerator it is a plain call.
    """
    if hardware.current().accelerator:
        return function(*arguments)
    return jax.custom_batching.sequential_vmap(function)(*jax.lax.stop_gradient(arguments))
