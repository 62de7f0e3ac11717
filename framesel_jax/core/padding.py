"""Host-side padding to a few static sizes, so that new lengths rarely compile."""

from collections.abc import Sequence
from typing import SupportsInt

import jax
import numpy as np

from framesel_jax.core.facets import ROLES
from framesel_jax.core.timeline import Timeline
from framesel_jax.support.errors import InputError

SMALLEST_BUCKET = 128


def bucket(length: SupportsInt, steps: int = 1) -> int:
    """The padded size for `length` frames, with `steps` sizes to each doubling."""
    step = max(SMALLEST_BUCKET, (1 << (int(length) - 1).bit_length()) // (2 * steps))
    return -(-int(length) // step) * step


def layout(timeline: Timeline) -> tuple[tuple[str, tuple[int, ...]], ...]:
    """Which fields a timeline has, and how wide: timelines must agree on this to be stacked."""
    return tuple((name, array.shape[1:]) for name, array in timeline.frame_arrays().items())


def _aligned_empty(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """JAX's CPU back end takes over a 64-byte aligned array without copying it."""
    size = int(np.prod(shape)) * dtype.itemsize
    raw = np.empty(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)


def stack_on_host(timelines: Sequence[Timeline], size: int) -> Timeline:
    """One timeline of NumPy arrays [B, size, ...] with lengths [B]."""
    first = timelines[0]
    for position, timeline in enumerate(timelines):
        if layout(timeline) != layout(first):
            raise InputError(
                f"cannot stack timeline {position}, which has {dict(layout(timeline))}, "
                f"with timeline 0, which has {dict(layout(first))}"
            )
    lengths = np.array([timeline.length for timeline in timelines], np.int32)
    each = [timeline.frame_arrays() for timeline in timelines]

    def stacked(name: str, example: np.ndarray) -> np.ndarray:
        arrays = [np.asarray(named[name]) for named in each]
        dtype = np.result_type(*{array.dtype for array in arrays})
        padded = _aligned_empty((len(arrays), size, *example.shape[1:]), dtype)
        for row, array, length in zip(padded, arrays, lengths, strict=True):
            row[:length], row[length:] = array[:length], 0
        return padded

    batch = first.map_frames(stacked, lengths)
    if batch.facets is None:
        return batch
    roles = np.array([timeline.arrays()[ROLES] for timeline in timelines], np.float32)
    return batch.unchecked(facets=batch.facets.replace(roles=roles))


def pad(timeline: Timeline) -> Timeline:
    """One timeline, padded to its bucket."""
    batch = stack_on_host([timeline], bucket(timeline.length))
    return jax.tree.map(lambda array: array[0], batch)


def stack(timelines: Sequence[Timeline]) -> Timeline:
    """Pads timelines to a common size and puts them on the device, as arrays [B, N, ...]."""
    timelines = list(timelines)
    if not timelines:
        raise InputError("there are no timelines to stack")
    size = bucket(max(timeline.length for timeline in timelines), steps=8)
    return jax.device_put(stack_on_host(timelines, size), may_alias=True)


def fill_batch(rows: Sequence[np.ndarray], size: int) -> np.ndarray:
    """Stacks `rows`, repeating the last up to `size`: one shape, so one compilation."""
    return np.stack([*rows, *[rows[-1]] * (size - len(rows))])
