"""Thousands of videos in one call, in bounded memory."""

import collections
import functools
import itertools
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from framesel_jax.core import loops, sharding
from framesel_jax.core.padding import bucket, layout, stack_on_host
from framesel_jax.core.timeline import Selection, Timeline
from framesel_jax.selectors.base import Method, Selector
from framesel_jax.selectors.function import are_valid, as_selector, checked_picks
from framesel_jax.selectors.origin import has_user_code, label
from framesel_jax.selectors.padded import runs_padded
from framesel_jax.support import hardware
from framesel_jax.support.arrays import is_traced
from framesel_jax.support.errors import InputError, check_budget
from framesel_jax.support.threads import cores, in_parallel

# A chunk is what one device is handed at once: at most this many videos, and about this many bytes.
CPU_CHUNK = (32, 1 << 24)
ACCELERATOR_CHUNK = (256, 1 << 28)
# Videos that are on the accelerator already go through in larger steps.
STEP_CHUNKS = 16
MAX_LIVE_LENGTHS = 200
# From so many videos on, less padding repays a compilation of its own.
CROWDED = 512
# Positions in the input, and a function that stacks those timelines on the devices.
Chunk = tuple[list[int], Callable[[], Timeline]]


def select_batch(
    selector: Method, timelines: Timeline | Sequence[Timeline], budget: int
) -> Selection:
    """Runs a selector on many videos. `indices` is [B, budget], in the input's order.

    Args:
      selector: a `Selector`, or a function of (timeline, budget). One that JAX cannot trace runs
        on one video after another.
      timelines: the result of `stack`, or a list. A list may mix any lengths: it is grouped by
        length and moved to the devices a chunk at a time.
      budget: frames for each video.
    """
    budget, selector = check_budget(budget), as_selector(selector)
    if isinstance(timelines, Timeline):
        if timelines.scores.ndim != 2:
            raise InputError("select_batch takes a list of timelines or the result of stack")
        if not has_user_code(selector) or is_traced((selector, timelines)):
            return Selection(_select_stacked(selector, timelines, budget))
        # A user's selector is tried first and checked afterwards. Only a fault leaves the device.
        batch, lengths = timelines, np.asarray(timelines.length)
        if runs_padded(selector, jax.tree.map(operator.itemgetter(0), batch)):
            found = _select_stacked(selector, batch, budget)
            if are_valid(np.asarray(found), lengths).all():
                return Selection(found)
        batch = jax.device_get(batch)
        timelines = [jax.tree.map(operator.itemgetter(row), batch) for row in range(len(lengths))]
    timelines = list(timelines)
    indices = np.empty((len(timelines), budget), np.int32)

    def run(chunk: Chunk) -> None:
        rows, stacked = chunk
        indices[rows] = np.asarray(_select_chunk(selector, stacked(), budget))[: len(rows)]

    def compiled(chunk: Chunk) -> bool:
        rows = chunk[0]
        if runs_padded(selector, timelines[rows[0]]):
            return True
        indices[rows] = [one_by_one(timelines[row]) for row in rows]
        return False

    one_by_one = OneByOne(selector, budget)
    run_chunks(run, filter(compiled, chunks(timelines, _fitted_buckets(timelines))))
    check_batch(selector, indices, timelines)
    return Selection(jax.device_put(indices))


def _fitted_buckets(timelines: Sequence[Timeline]) -> Callable[[Any], int]:
    """Powers of two, except that a crowded bucket is only as large as its longest video needs."""
    members = collections.defaultdict(list)
    for timeline in timelines:
        if isinstance(timeline, Timeline) and timeline.scores.ndim == 1:
            members[bucket(timeline.length)].append(timeline.length)
    fitted = {
        size: bucket(max(each), steps=8) for size, each in members.items() if len(each) >= CROWDED
    }
    return lambda length: fitted.get(bucket(length), bucket(length))


class OneByOne:
    """Calls a selector that cannot be padded on each video in turn."""

    def __init__(self, selector: Selector, budget: int) -> None:
        self._selector, self._budget = selector, budget
        self._lengths: set[int] = set()

    def __call__(self, timeline: Timeline) -> np.ndarray:
        """[budget] the checked picks."""
        # Any JAX call in it compiles for every new length, and live programs are limited.
        self._lengths.add(int(timeline.length))
        if len(self._lengths) > MAX_LIVE_LENGTHS:
            self._lengths.clear()
            jax.clear_caches()
        return checked_picks(self._selector, self._selector(timeline, self._budget), timeline)


def check_batch(selector: Selector, indices: np.ndarray, timelines: Sequence[Timeline]) -> None:
    """Refuses `indices` [B, K] if any row is not a valid selection from its timeline."""
    lengths = np.array([timeline.length for timeline in timelines])
    for row in np.flatnonzero(~are_valid(indices, lengths))[:1]:
        OneByOne(selector, indices.shape[1])(timelines[row])  # Alone, it says what is wrong.
        raise InputError(
            f"on padded frames the method {label(selector)} gave {indices[row, :20].tolist()} for "
            f"{lengths[row]} frames; mask with timeline.valid, or set TRACEABLE = False"
        )


def map_axis(function: Callable[[Any], Any], batch: Any) -> Any:
    """`function` over a first axis: in turn on a CPU, where one video fits in cache."""
    if hardware.current().accelerator:
        return jax.vmap(function)(batch)
    return jax.lax.map(function, batch)


def map_sharded(function: Callable[[Any, Any], Any], shared: Any, batch: Any) -> Any:
    """`function(shared, timeline)` over a chunk from `chunks`, each local device taking a part."""

    def run(shared: Any, part: Timeline) -> Any:
        return map_axis(functools.partial(function, shared), part)

    return sharding.on_each_device(run, shared, batch)


def chunks(
    timelines: Iterable[Timeline], bucket_of: Callable[[Any], int] = bucket
) -> Iterator[Chunk]:
    """Groups timelines by padded size. Stacking them is left to the caller's threads.

    A chunk's shape depends on its bucket alone; a partial chunk is filled with one-frame videos.
    """
    waiting: dict[Any, dict[int, Timeline]] = collections.defaultdict(dict)

    def capacity(timeline: Timeline) -> int:
        return _chunk_videos(timeline, bucket_of(timeline.length)) * jax.local_device_count()

    def chunk(group: dict[int, Timeline]) -> Chunk:
        members = list(group.values())
        filler = [members[0].map_frames(lambda name, array: array[:1], np.int32(1))]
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


def run_chunks(function: Callable[[Any], None], tasks: Iterable[Any]) -> None:
    """Keeps a few `tasks` in flight. Each takes a core to pad, and on a CPU to run."""
    workers = min(cores(), 8)
    collections.deque(in_parallel(hardware.carried(function), tasks, workers), maxlen=0)


def _chunk_videos(timeline: Timeline, size: int) -> int:
    videos, memory = ACCELERATOR_CHUNK if hardware.current().accelerator else CPU_CHUNK
    width = sum(
        np.size(array) // np.size(timeline.scores) for array in timeline.frame_arrays().values()
    )
    return max(1, min(videos, memory // (4 * size * (width + 16))))


@functools.partial(jax.jit, static_argnames="budget")
def _select_chunk(method: Method, batch: Timeline, budget: int) -> Array:
    return map_sharded(lambda method, timeline: method(timeline, budget).indices, method, batch)


def _select_stacked(selector: Selector, batch: Timeline, budget: int) -> Array:
    videos, on_cpu = len(batch.scores), not hardware.current().accelerator
    step = 1 if on_cpu else min(videos, STEP_CHUNKS * _chunk_videos(batch, batch.size))
    if not on_cpu or is_traced((selector, batch)):
        return _select_range(selector, batch, 0, videos, budget, step)
    # Each thread is told a range, since a slice would copy the features.
    edges = np.linspace(0, videos, 1 + min(videos, 16), dtype=int).tolist()
    indices = np.empty((videos, budget), np.int32)

    def run(span: tuple[int, int]) -> None:
        rows = slice(*span)
        indices[rows] = np.asarray(_select_range(selector, batch, *span, budget, step))[rows]

    run_chunks(run, itertools.pairwise(edges))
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
    return loops.fori_loop(0, -((start - stop) // step), run, empty)
