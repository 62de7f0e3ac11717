"""What keyframes and packet sizes tell about a video, before anything is decoded."""

import numpy as np

from framesel_jax.video.index import FrameIndex

# A packet no larger than this, plus a byte for so many pixels, only says to repeat the picture.
REPEAT_BYTES, PIXELS_PER_REPEAT_BYTE = 16, 32_768
# In a tiny or plain video, even a change takes only a few bytes.
DETAILED_KEYFRAME_BYTES = 3000
# Something new has appeared where a packet is this many times the largest of a usual step nearby,
# or this share of a keyframe.
SURPRISE, SURPRISING_SHARE, NEARBY_STEPS = 2.0, 0.5, 5


def keyframe_before(index: FrameIndex, frames: np.ndarray) -> np.ndarray:
    """Which keyframe each frame is decoded from: one that is neither stored nor shown later."""
    packets = index.packets[frames]
    stored = np.searchsorted(index.keyframes, packets, "right") - 1
    leading = index.seconds[packets] < index.seconds[index.keyframes[stored]]
    return np.asarray(np.maximum(stored - leading, 0))


def after_keyframes(index: FrameIndex, frames: np.ndarray, reach: float) -> np.ndarray:
    """[n] each of `frames`, or within `reach` seconds of it the frame that follows a keyframe.

    A keyframe often begins a shot, so its time, once rounded, would name the shot before.
    """
    keyframes = np.flatnonzero(np.isin(index.packets, index.keyframes))
    if index.counted or len(keyframes) in (0, len(index.times)):
        return frames
    cheap = np.minimum(keyframes + 1, len(index.times) - 1)
    times = index.times[cheap]
    nearest = cheap[np.searchsorted((times[1:] + times[:-1]) / 2, index.times[frames])]
    return np.where(np.abs(index.times[nearest] - index.times[frames]) < reach, nearest, frames)


def decodes_for_each(index: FrameIndex, frames: np.ndarray) -> float:
    """How many packets must be read for each of the ascending `frames`, on average."""
    steps = np.diff(frames, prepend=-1)
    if not index.counted:
        starts = index.keyframes[keyframe_before(index, frames)]
        steps = np.minimum(steps, 1 + index.packets[frames] - starts)
    return float(steps.mean())


def unchanged(index: FrameIndex, frames: np.ndarray) -> np.ndarray:
    """[n] bool: those of the ascending `frames` with only repeats since the one before."""
    if not _sizes_tell(index):
        return np.zeros(len(frames), bool)
    telling = index.route.sizes > REPEAT_BYTES + np.prod(index.canvas.size) / PIXELS_PER_REPEAT_BYTE
    telling[index.keyframes] = True
    # A small packet can also copy a later picture, so those that were stored before it count.
    stored, shown = (
        np.cumsum(telling)[index.packets[frames]],
        np.cumsum(telling[index.packets])[frames],
    )
    return np.append(False, (np.diff(stored) == 0) & (np.diff(shown) == 0))


def dispensable(index: FrameIndex, frames: np.ndarray, share: float) -> np.ndarray:
    """[n] bool: those of the ascending `frames` that cost decoding and promise nothing new.

    From each keyframe, decoding goes only as far as the last surprise, or as is needed to leave an
    even `share` of the frames.
    """
    if not _sizes_tell(index):
        return np.zeros(len(frames), bool)
    group, sizes = keyframe_before(index, frames), index.route.sizes.copy()
    keyframe_bytes, sizes[index.keyframes] = sizes[index.keyframes][group], 0
    largest = np.maximum.reduceat(
        sizes[index.packets[: frames[-1] + 1]], np.append(0, frames[:-1] + 1)
    )
    nearby = np.lib.stride_tricks.sliding_window_view(
        np.pad(largest, NEARBY_STEPS, "symmetric"), 2 * NEARBY_STEPS + 1
    )
    surprise = largest > np.minimum(
        SURPRISE * np.median(nearby, axis=1), SURPRISING_SHARE * keyframe_bytes
    )
    _, starts, counts = np.unique(group, return_index=True, return_counts=True)
    offsets = np.arange(len(frames)) - starts.repeat(counts)
    kept = np.maximum(1, np.round(share * counts))
    last = np.maximum(
        np.round(counts * (kept - 1) / kept), np.maximum.reduceat(offsets * surprise, starts)
    )
    return np.asarray(offsets > last.repeat(counts))


def _sizes_tell(index: FrameIndex) -> bool:
    return (
        not index.counted
        and np.median(index.route.sizes[index.keyframes]) > DETAILED_KEYFRAME_BYTES
    )
