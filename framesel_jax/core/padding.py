"""Pads timelines on the host to a few fixed sizes, so that a new length rarely compiles again."""

from collections.abc import Sequence
from typing import SupportsInt

import jax
import numpy as np

from framesel_jax.core.facets import ROLES
from framesel_jax.core.timeline import Timeline
from framesel_jax.support.errors import InputError

SMALLEST_BUCKET = 128


def bucket(length: SupportsInt, steps: int = 1) -> int:
    """Returns the size that a video of `length` frames is padded to, which is at least 128.

    There are up to `steps` sizes for each doubling of the length. With 1, they are the powers of
    two.
    """
    step = max(SMALLEST_BUCKET, (1 << (int(length) - 1).bit_length()) // (2 * steps))
    return -(-int(length) // step) * step


def layout(timeline: Timeline) -> tuple[tuple[str, tuple[int, ...]], ...]:
    """Returns the name of each per-frame array, with its shape after the frame axis.

    Timelines can be stacked only if their layouts are equal.
    """
    return tuple((name, array.shape[1:]) for name, array in timeline.frame_arrays().items())


def _aligned_empty(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Returns an empty array aligned to 64 bytes, which JAX's CPU back end uses without a copy."""
    size = int(np.prod(shape)) * dtype.itemsize
    raw = np.empty(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)


def stack_on_host(timelines: Sequence[Timeline], size: int) -> Timeline:
    """Pads each of B timelines with zeros to `size` frames, and stacks them into one batch.

    The result is a `Timeline` of NumPy arrays [B, size, ...] in main memory, whose `length` [B]
    holds the numbers of real frames. It raises `InputError` if the timelines hold different kinds
    of array.
    """
    first = timelines[0]
    for position, timeline in enumerate(timelines):
        if layout(timeline) != layout(first):
            raise InputError(
                f"cannot stack timeline {position}, which has {dict(layout(timeline))}, "
                f"with timeline 0, which has {dict(layout(first))}"
            )
    lengths = np.array([timeline.length for timeline in timelines], np.int32)
    frame_arrays = [timeline.frame_arrays() for timeline in timelines]

    def stacked(name: str, example: np.ndarray) -> np.ndarray:
        arrays = [np.asarray(named[name]) for named in frame_arrays]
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
    """Returns one video's timeline padded with zeros to a power of two, at least 128 frames.

    Videos of similar lengths then have the same shapes, and share one compiled program.
    """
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
    """Stacks the arrays `rows` along a new first axis, repeating the last until there are `size`.

    A short final batch then has the same shape as the full ones, and needs no new compilation.
    """
    return np.stack([*rows, *[rows[-1]] * (size - len(rows))])
