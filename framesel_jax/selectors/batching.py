"""Runs a selector on thousands of videos in one call, in bounded memory."""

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

# A chunk is the group of videos that the devices are given at once. These are the limits on one
# device's part of it: the most videos, and about the most bytes.
CPU_CHUNK = (32, 1 << 24)
ACCELERATOR_CHUNK = (256, 1 << 28)
# A stacked batch that is already on the accelerator is processed this many chunks at a time.
STEP_CHUNKS = 16
# `OneByOne` clears JAX's compiled programs once it has seen more than this many video lengths.
MAX_LIVE_LENGTHS = 200
# With this many videos in one bucket, padding them less saves more time than the extra compilation
# costs.
CROWDED = 512
# The positions of a chunk's timelines in the input, and a function that stacks them on the devices.
Chunk = tuple[list[int], Callable[[], Timeline]]


def select_batch(
    selector: Method, timelines: Timeline | Sequence[Timeline], budget: int
) -> Selection:
    """Runs a selector on B videos. The result's `indices` are [B, budget], in the input's order.

    Args:
      selector: a `Selector`, or a function of (timeline, budget). One that JAX cannot trace runs
        on one video after another.
      timelines: the result of `stack`, or a list. A list may mix any lengths: it is grouped by
        length and moved to the devices a chunk at a time.
      budget: the number of frames to pick from each video.
    """
    budget, selector = check_budget(budget), as_selector(selector)
    if isinstance(timelines, Timeline):
        if timelines.scores.ndim != 2:
            raise InputError("select_batch takes a list of timelines or the result of stack")
        if not has_user_code(selector) or is_traced((selector, timelines)):
            return Selection(_select_stacked(selector, timelines, budget))
        # A user's selector is first run on the device, and its picks are checked. The batch is
        # copied to the host only if the selector cannot run padded or its picks are invalid.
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

    def run_unless_compilable(chunk: Chunk) -> bool:
        """Returns whether the chunk can be compiled. If not, runs its videos one by one here."""
        rows = chunk[0]
        if runs_padded(selector, timelines[rows[0]]):
            return True
        indices[rows] = [one_by_one(timelines[row]) for row in rows]
        return False

    one_by_one = OneByOne(selector, budget)
    run_chunks(run, filter(run_unless_compilable, chunks(timelines, _fitted_buckets(timelines))))
    check_batch(selector, indices, timelines)
    return Selection(jax.device_put(indices))


def _fitted_buckets(timelines: Sequence[Timeline]) -> Callable[[Any], int]:
    """Returns a function that maps a video's length to its padded size, for these `timelines`.

    The sizes are powers of two. However, a size that at least `CROWDED` of the videos would share
    is reduced to about the length of the longest of them, so that less time is spent on padding.
    """
    members = collections.defaultdict(list)
    for timeline in timelines:
        if isinstance(timeline, Timeline) and timeline.scores.ndim == 1:
            members[bucket(timeline.length)].append(timeline.length)
    fitted = {
        size: bucket(max(lengths), steps=8)
        for size, lengths in members.items()
        if len(lengths) >= CROWDED
    }
    return lambda length: fitted.get(bucket(length), bucket(length))


class OneByOne:
    """Calls a selector on one video at a time, for selectors that cannot run on padded arrays."""

    def __init__(self, selector: Selector, budget: int) -> None:
        self._selector, self._budget = selector, budget
        self._lengths: set[int] = set()

    def __call__(self, timeline: Timeline) -> np.ndarray:
        """Returns the picked positions [budget] for one video, and refuses invalid ones."""
        # Any JAX call inside the selector compiles again for every new length, and a process can
        # hold only a limited number of compiled programs.
        self._lengths.add(int(timeline.length))
        if len(self._lengths) > MAX_LIVE_LENGTHS:
            self._lengths.clear()
            jax.clear_caches()
        return checked_picks(self._selector, self._selector(timeline, self._budget), timeline)


def check_batch(selector: Selector, indices: np.ndarray, timelines: Sequence[Timeline]) -> None:
    """Raises an `InputError` if `selector` gave invalid picks for any of the B `timelines`.

    `indices` [B, K] holds the picked positions, one row for each video. A valid row has at least
    one position, its positions are distinct and inside the video, and its other entries are -1.
    """
    lengths = np.array([timeline.length for timeline in timelines])
    for row in np.flatnonzero(~are_valid(indices, lengths))[:1]:
        # If the selector also fails on this video alone, that raises a more specific error.
        OneByOne(selector, indices.shape[1])(timelines[row])
        raise InputError(
            f"on padded frames the method {label(selector)} gave {indices[row, :20].tolist()} for "
            f"{lengths[row]} frames; mask with timeline.valid, or set TRACEABLE = False"
        )


def map_axis(function: Callable[[Any], Any], batch: Any) -> Any:
    """Applies `function` to each video of a stacked `batch`, and returns the stacked results.

    The videos lie along the first axis. A GPU or TPU runs them together with `vmap`. A CPU loops
    over them, because one video fits in its cache.
    """
    if hardware.current().accelerator:
        return jax.vmap(function)(batch)
    return jax.lax.map(function, batch)


def map_sharded(function: Callable[[Any, Any], Any], shared: Any, batch: Any) -> Any:
    """Returns `function(shared, timeline)` for each video in `batch`, using all local devices.

    `batch` holds timelines that are stacked along a first axis, and each device takes an equal
    share of them. `shared` is an argument that is the same for every video, such as the selector.
    """

    def run(shared: Any, part: Timeline) -> Any:
        return map_axis(functools.partial(function, shared), part)

    return sharding.on_each_device(run, shared, batch)


def chunks(
    timelines: Iterable[Timeline], bucket_of: Callable[[Any], int] = bucket
) -> Iterator[Chunk]:
    """Groups the timelines into chunks, which are batches that the devices can run in one call.

    The timelines of a chunk have the same padded size and the same kinds of arrays. `bucket_of`
    maps a video's length to its padded size. Each chunk is yielded as a pair: its timelines'
    positions in the input, and a function that pads and stacks them on the devices, which the
    caller can run on its own threads. A chunk that is not full is filled up with one-frame videos,
    so that all chunks of one bucket have the same shape.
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
    """Calls `function` on each of the `tasks` on up to eight threads, and waits for all of them.

    A task stands for a group of videos to pick frames from, and the results of the calls are
    discarded. Threads help because each task needs a core to pad its videos, and without a GPU or
    TPU also to run the selector on them.
    """
    workers = min(cores(), 8)
    collections.deque(
        in_parallel(hardware.with_assumed_hardware(function), tasks, workers), maxlen=0
    )


def _chunk_videos(timeline: Timeline, size: int) -> int:
    """Returns how many timelines like this one, padded to `size`, one device takes at once."""
    videos, memory = ACCELERATOR_CHUNK if hardware.current().accelerator else CPU_CHUNK
    width = sum(
        np.size(array) // np.size(timeline.scores) for array in timeline.frame_arrays().values()
    )
    return max(1, min(videos, memory // (4 * size * (width + 16))))


@functools.partial(jax.jit, static_argnames="budget")
def _select_chunk(method: Method, batch: Timeline, budget: int) -> Array:
    return map_sharded(lambda method, timeline: method(timeline, budget).indices, method, batch)


def _select_stacked(selector: Selector, batch: Timeline, budget: int) -> Array:
    """Runs `selector` on B stacked timelines, and returns the picked positions [B, budget]."""
    videos, on_cpu = len(batch.scores), not hardware.current().accelerator
    step = 1 if on_cpu else min(videos, STEP_CHUNKS * _chunk_videos(batch, batch.size))
    if not on_cpu or is_traced((selector, batch)):
        return _select_range(selector, batch, 0, videos, budget, step)
    # Each thread gets the whole batch and a range of rows, since a slice would copy the features.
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
    """Runs the selector `method` on the videos from `start` up to `stop` of a stacked `batch`.

    The videos are processed `step` at a time. The result is [B, budget], with a row for every video
    of the batch, but only the rows of that range are sure to hold picked positions.
    """

    def run(number: Array, indices: Array) -> Array:
        # Slices are clamped, so a last partial step repeats some videos instead of recompiling.
        first = start + number * step
        part = jax.tree.map(lambda x: jax.lax.dynamic_slice_in_dim(x, first, step), batch)
        picked = map_axis(lambda timeline: method(timeline, budget).indices, part)
        return jax.lax.dynamic_update_slice_in_dim(indices, picked.astype(jnp.int32), first, 0)

    empty = jnp.zeros((len(batch.scores), budget), jnp.int32)
    return loops.fori_loop(0, -((start - stop) // step), run, empty)
