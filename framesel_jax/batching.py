"""Thousands of videos in one call, in bounded memory."""

import collections
import functools
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from framesel_jax.core import sharding
from framesel_jax.core.padding import bucket, layout, stack_on_host
from framesel_jax.core.pytree import PyTree, is_traced
from framesel_jax.core.threads import in_parallel
from framesel_jax.core.timeline import Selection, Timeline
from framesel_jax.errors import InputError, check_budget
from framesel_jax.selectors.base import Method

# A chunk is what one device is handed at once: at most this many videos, and about this many bytes.
CPU_CHUNK = (32, 1 << 25)
ACCELERATOR_CHUNK = (1024, 1 << 31)
# Positions in the input, and a function that stacks those timelines on the devices.
Chunk = tuple[list[int], Callable[[], Timeline]]


def select_batch(
    selector: Method, timelines: Timeline | Sequence[Timeline], budget: int
) -> Selection:
    """Runs a traceable selector on many videos. `indices` is [B, budget], in the input's order.

    Args:
      selector: a built-in selector, or any function of (timeline, budget) that JAX can trace.
      timelines: the result of `stack`, or a list. A list may mix any lengths: it is grouped by
        length and moved to the devices a chunk at a time.
      budget: frames for each video.
    """
    budget, method = check_budget(budget), as_pytree(selector)
    if isinstance(timelines, Timeline):
        return Selection(_select_stacked(method, timelines, budget))
    timelines = list(timelines)
    indices = np.empty((len(timelines), budget), np.int32)

    def run(chunk: Chunk) -> None:
        rows, stacked = chunk
        indices[rows] = np.asarray(_select_chunk(method, stacked(), budget))[: len(rows)]

    list(in_parallel(run, chunks(timelines), workers()))
    return Selection(jax.device_put(indices))


def as_pytree(selector: Method) -> Any:
    """`selector` in a form that can be an argument of a jitted function."""
    if not callable(selector):
        raise InputError(f"a selector must be callable, such as WFS(); got {selector!r}")
    return selector if isinstance(selector, PyTree) else jax.tree_util.Partial(selector)


def map_axis(function: Callable[[Any], Any], batch: Any) -> Any:
    """`function` over a first axis: in turn on a CPU, where one video fits in cache."""
    if jax.default_backend() == "cpu":
        return jax.lax.map(function, batch)
    return jax.vmap(function)(batch)


def map_sharded(function: Callable[[Any, Timeline], Any], shared: Any, batch: Timeline) -> Any:
    """`function(shared, timeline)` over a chunk from `chunks`, each local device taking a part."""

    def run(shared: Any, part: Timeline) -> Any:
        return map_axis(functools.partial(function, shared), part)

    return sharding.on_each_device(run, shared, batch)


def chunks(
    timelines: Iterable[Timeline], bucket_of: Callable[[int], int] = bucket
) -> Iterator[Chunk]:
    """Groups timelines by padded size. Stacking them is left to the caller's threads.

    A chunk's shape depends on its bucket alone; a partial chunk is filled with one-frame videos.
    """
    waiting: dict[Any, dict[int, Timeline]] = collections.defaultdict(dict)

    def capacity(timeline: Timeline) -> int:
        return _chunk_videos(timeline, bucket_of(timeline.length)) * jax.local_device_count()

    def chunk(group: dict[int, Timeline]) -> Chunk:
        members = list(group.values())
        filler = [jax.tree.map(lambda x: x[:1] if x.ndim else np.int32(1), members[0])]
        filled = members + filler * (capacity(members[0]) - len(members))
        size = bucket_of(members[0].length)
        return list(group), lambda: sharding.split(stack_on_host(filled, size))

    for position, timeline in enumerate(timelines):
        if not isinstance(timeline, Timeline) or timeline.scores.ndim != 1:
            raise InputError(f"item {position} is not the Timeline of one video")
        key = (bucket_of(timeline.length), layout(timeline))
        waiting[key][position] = timeline
        if len(waiting[key]) == capacity(timeline):
            yield chunk(waiting.pop(key))
    yield from map(chunk, waiting.values())


def workers() -> int:
    """How many chunks to keep in flight. XLA runs a program of small steps on one CPU core."""
    return min(os.cpu_count() or 1, 8) if jax.default_backend() == "cpu" else 2


def _chunk_videos(timeline: Timeline, size: int) -> int:
    videos, memory = CPU_CHUNK if jax.default_backend() == "cpu" else ACCELERATOR_CHUNK
    width = sum(
        np.size(array) // np.size(timeline.scores) for array in timeline.frame_arrays().values()
    )
    return max(1, min(videos, memory // (4 * size * (width + 16))))


@functools.partial(jax.jit, static_argnames="budget")
def _select_chunk(method: Method, batch: Timeline, budget: int) -> Array:
    return map_sharded(lambda method, timeline: method(timeline, budget).indices, method, batch)


def _select_stacked(method: Method, batch: Timeline, budget: int) -> Array:
    if batch.scores.ndim != 2:
        raise InputError("select_batch takes a list of timelines or the result of stack")
    videos, on_cpu = len(batch.scores), jax.default_backend() == "cpu"
    step = 1 if on_cpu else min(videos, _chunk_videos(batch, batch.size))
    if not on_cpu or is_traced((method, batch)):
        return _select_range(method, batch, 0, videos, budget, step)
    # Each thread is told a range, since a slice would copy the features.
    edges = np.linspace(0, videos, 1 + min(videos, 16), dtype=int).tolist()
    indices = np.empty((videos, budget), np.int32)

    def run(span: tuple[int, int]) -> None:
        rows = slice(*span)
        indices[rows] = np.asarray(_select_range(method, batch, *span, budget, step))[rows]

    list(in_parallel(run, itertools.pairwise(edges), workers()))
    return jax.device_put(indices)


@functools.partial(jax.jit, static_argnames=("budget", "step"))
def _select_range(
    method: Method, batch: Timeline, start: int, stop: int, budget: int, step: int
) -> Array:
    """[B, budget] with the rows from `start` to `stop` filled in, `step` videos at a time."""

    def run(number: Array, indices: Array) -> Array:
        # Slices are clamped, so a last partial step repeats some videos instead of recompiling.
        first = start + number * step
        part = jax.tree.map(lambda x: jax.lax.dynamic_slice_in_dim(x, first, step), batch)
        picked = map_axis(lambda timeline: method(timeline, budget).indices, part)
        return jax.lax.dynamic_update_slice_in_dim(indices, picked.astype(jnp.int32), first, 0)

    empty = jnp.zeros((len(batch.scores), budget), jnp.int32)
    return jax.lax.fori_loop(0, -((start - stop) // step), run, empty)
