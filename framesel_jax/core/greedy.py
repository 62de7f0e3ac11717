"""Greedy picking. Results are ranks [N]: a frame's place in the pick order, or -1.

A count may be traced, so that a new budget never compiles. It may also be a Python number, even one
above the number of real frames. A GPU then knows the length of the loop, and need not ask the host
before each step.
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
    """Ranks [size] with nothing picked."""
    return jnp.full(size, -1, jnp.int32)


def append(ranks: Array, chosen: Array) -> Array:
    """`ranks` [N] followed by the `chosen` [N] bool frames, in time order."""
    chex.assert_equal_shape([ranks, chosen])
    chosen &= ranks < 0
    return jnp.where(chosen, ranks.max() + jnp.cumsum(chosen), ranks)


def fill_by_score(ranks: Array, scores: Array, valid: Array, count: ArrayLike) -> Array:
    """`ranks` [N] continued with the best-scoring frames until `count` are picked."""
    chex.assert_equal_shape([ranks, scores, valid])

    def pick(rank: Array, ranks: Array) -> Array:
        return ranks.at[masked.argmax(scores, valid & (ranks < 0))].set(rank)

    return loops.fori_loop(ranks.max() + 1, count, pick, ranks)


def rank_by_score(scores: Array, valid: Array, count: ArrayLike) -> Array:
    """Returns ranks [N] of the `count` highest `scores` [N]."""
    return rank(lambda state, free: scores, lambda state, pick: state, None, valid, count)


def rank(
    value: Callable[[State, Array], Array],
    take: Callable[[State, Array], State],
    state: State,
    valid: Array,
    count: ArrayLike,
) -> Array:
    """Ranks [N]: `count` times, the free frame of highest `value(state, free)` is taken."""
    chex.assert_rank([valid, count], [1, 0])

    def pick(place: Array, carried: tuple[State, Array]) -> tuple[State, Array]:
        state, ranks = carried
        free = valid & (ranks < 0)
        best = masked.argmax(value(state, free), free)
        return take(state, best), ranks.at[best].set(place)

    return loops.fori_loop(0, count, pick, (state, no_picks(len(valid))))[1]


def ranks_to_indices(ranks: Array, budget: int) -> Array:
    """[budget] positions in pick order, then -1."""
    slots = jnp.where(ranks < 0, budget, ranks)
    return no_picks(budget).at[slots].set(jnp.arange(len(ranks), dtype=jnp.int32), mode="drop")


def one_video_at_a_time(function: Callable[..., Array], *arguments: Any) -> Array:
    """Calls `function`; on a CPU, `vmap` then loops over videos instead of widening arrays.

    One video's features stay in cache for all its steps, and no video waits for the slowest.
    """
    if hardware.current().accelerator:
        return function(*arguments)
    return jax.custom_batching.sequential_vmap(function)(*jax.lax.stop_gradient(arguments))
