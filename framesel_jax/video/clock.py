"""Turns a track's timestamps, which may be missing or may restart, into one continuous clock."""

from typing import NamedTuple

import numpy as np

from framesel_jax.video.packets import Packets

# Files in these formats can be concatenated byte by byte, so their timestamps may jump.
JOINABLE = {"mpegts", "mpeg", "ogg"}
# A forward jump of more seconds than this may be a restart, as the ffmpeg program also assumes.
JUMP_SECONDS = 10
# A jump this long is always a restart, because no loss of signal would explain it.
CERTAIN_JUMP_SECONDS = 3600
# A step back within either of these limits only means that timestamps are out of order.
DISORDER_SECONDS, DISORDER_FRAMES = 0.5, 4


class Clock(NamedTuple):
    """The times of a video track's P packets (compressed frames), on one continuous clock.

    A file's own timestamps may be missing or may restart, as where two recordings were joined.

    Attributes:
      ticks: [P] each packet's time in the track's timestamp units, from an arbitrary start.
      restarts: the numbers of the packets at which the file's timestamps start afresh.
    """

    ticks: np.ndarray
    restarts: np.ndarray


def read_clock(packets: Packets, container: str, rate: float, holes: list[int]) -> Clock:
    """Returns the times of a video track's `packets` (compressed frames) on one continuous clock.

    Missing timestamps are filled in. Where the timestamps restart, as in two joined recordings, the
    later ones are shifted to follow on from the earlier.

    Args:
      container: FFmpeg's name for the file's format.
      rate: the frames per second to assume where there are no timestamps.
      holes: the packets before which data was lost. A jump there is lost time, not a restart.
    """
    pts, dts = packets.pts, packets.dts
    # AVI stores only dts; its pts are FFmpeg's guesses.
    stamps = pts if container != "avi" and np.isfinite(pts).all() else dts
    known = np.isfinite(stamps)
    if known.sum() < min(2, len(stamps)) or (len(stamps) > 1 and not np.ptp(stamps[known])):
        return Clock(np.arange(len(stamps)) / rate / packets.tick, np.zeros(0, np.int64))
    origin = stamps[known][0]
    ticks = _filled(stamps - origin, 1 / rate / packets.tick)
    in_order = _filled(dts - origin, 1 / rate / packets.tick) if np.isfinite(dts).any() else ticks
    restarts = _restarts(np.diff(in_order) * packets.tick, packets, container in JOINABLE, holes)
    step = typical_step(in_order)
    for before, start, end in zip([0, *restarts], restarts, [*restarts[1:], None], strict=False):
        ticks[start:end] += ticks[before:start].max() + step - ticks[start:end].min()
    return Clock(ticks, restarts)


def typical_step(stamps: np.ndarray) -> float:
    """Returns the usual interval between the timestamps `stamps`, or 0 if they never increase.

    It is the median of the positive differences between consecutive ones.
    """
    steps = np.diff(stamps)
    return float(np.median(steps[steps > 0])) if (steps > 0).any() else 0.0


def spread_repeats(times: np.ndarray) -> np.ndarray:
    """Returns the ascending frame `times` with repeated values spread out, if most are repeats.

    That happens when the file's clock is coarser than its frame rate. Frames that share a time are
    spaced evenly over one step of that clock. Otherwise `times` is returned unchanged.
    """
    if len(times) < 3 or np.median(np.diff(times)) > 0:
        return times
    distinct, first, counts = np.unique(times, return_index=True, return_counts=True)
    tick = typical_step(distinct)
    room = np.minimum(np.diff(distinct, append=np.inf), tick)
    return times + (np.arange(len(times)) - first.repeat(counts)) * (room / counts).repeat(counts)


def _filled(stamps: np.ndarray, step: float) -> np.ndarray:
    """Returns the timestamps `stamps` with the missing ones, which are NaN, filled in.

    Gaps between known timestamps are interpolated. Before the first known one and after the last,
    consecutive timestamps are set `step` apart.
    """
    numbers, known = np.arange(len(stamps)), np.flatnonzero(np.isfinite(stamps))
    beyond = numbers - np.clip(numbers, known[0], known[-1])
    return np.asarray(np.interp(numbers, known, stamps[known]) + beyond * step)


def _restarts(steps: np.ndarray, packets: Packets, joinable: bool, holes: list[int]) -> np.ndarray:
    """Returns the numbers of the packets (compressed frames) at which the timestamps start afresh.

    Args:
      steps: [P - 1] the seconds between consecutive packets in decoding order.
      packets: the headers of the video track's P packets.
      joinable: whether files of this format can be concatenated byte by byte, so that a jump
        forward may also be a restart.
      holes: the packets before which data was lost, which explains a jump there.
    """
    at_keyframe = np.isin(np.arange(1, len(steps) + 1), packets.keyframes)
    disorder = max(DISORDER_SECONDS, DISORDER_FRAMES * typical_step(np.cumsum(steps)))
    back = (steps < -disorder) | ((steps < 0) & at_keyframe & joinable)
    ahead = np.zeros_like(back)
    for step in np.flatnonzero(steps > JUMP_SECONDS) if joinable else ():
        # If other tracks went on meanwhile, or the frame rate is always this low, then the gap is
        # only a frame that stayed on the screen.
        held = packets.between[step + 1] > 2 * JUMP_SECONDS or np.median(steps) > 1
        joined = at_keyframe[step] and not held and step + 1 not in holes
        glitch = back[step + 1 : step + 9].any()
        ahead[step] = joined or glitch or steps[step] > CERTAIN_JUMP_SECONDS
    return 1 + np.flatnonzero(back | ahead)
