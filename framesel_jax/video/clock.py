"""From a track's stamps, which may be missing or start again, to one running clock."""

from typing import NamedTuple

import numpy as np

from framesel_jax.video.packets import Packets

# Containers that can be joined byte by byte, so that their clock may jump.
JOINABLE = {"mpegts", "mpeg", "ogg"}
# A step ahead of this many seconds may be a new clock, as the ffmpeg program also assumes.
JUMP_SECONDS = 10
# No lost signal explains a step this long.
CERTAIN_JUMP_SECONDS = 3600
# Smaller steps back are only stamps in a wrong order.
DISORDER_SECONDS, DISORDER_FRAMES = 0.5, 4


class Clock(NamedTuple):
    """Each packet's `ticks` [P] from any start, and the packets at which the clock `restarts`."""

    ticks: np.ndarray
    restarts: np.ndarray


def read_clock(packets: Packets, container: str, rate: float, holes: list[int]) -> Clock:
    """`rate` serves where there are no stamps. A step at one of the `holes` is lost time."""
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
    """The median of the steps forward."""
    steps = np.diff(stamps)
    return float(np.median(steps[steps > 0])) if (steps > 0).any() else 0.0


def spread_repeats(times: np.ndarray) -> np.ndarray:
    """Ascending `times`. If most repeat, the clock is coarse, and frames share each tick evenly."""
    if len(times) < 3 or np.median(np.diff(times)) > 0:
        return times
    distinct, first, counts = np.unique(times, return_index=True, return_counts=True)
    tick = typical_step(distinct)
    room = np.minimum(np.diff(distinct, append=np.inf), tick)
    return times + (np.arange(len(times)) - first.repeat(counts)) * (room / counts).repeat(counts)


def _filled(stamps: np.ndarray, step: float) -> np.ndarray:
    """Missing stamps are interpolated, and continue at `step` past either end."""
    numbers, known = np.arange(len(stamps)), np.flatnonzero(np.isfinite(stamps))
    beyond = numbers - np.clip(numbers, known[0], known[-1])
    return np.asarray(np.interp(numbers, known, stamps[known]) + beyond * step)


def _restarts(steps: np.ndarray, packets: Packets, joinable: bool, holes: list[int]) -> np.ndarray:
    at_keyframe = np.isin(np.arange(1, len(steps) + 1), packets.keyframes)
    disorder = max(DISORDER_SECONDS, DISORDER_FRAMES * typical_step(np.cumsum(steps)))
    back = (steps < -disorder) | ((steps < 0) & at_keyframe & joinable)
    ahead = np.zeros_like(back)
    for step in np.flatnonzero(steps > JUMP_SECONDS) if joinable else ():
        # If other tracks went on meanwhile, or the stream is always this slow, the picture held.
        held = packets.between[step + 1] > 2 * JUMP_SECONDS or np.median(steps) > 1
        joined = at_keyframe[step] and not held and step + 1 not in holes
        glitch = back[step + 1 : step + 9].any()
        ahead[step] = joined or glitch or steps[step] > CERTAIN_JUMP_SECONDS
    return 1 + np.flatnonzero(back | ahead)
