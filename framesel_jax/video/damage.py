"""Finds the damage in a video file: packets that are lost or corrupt, and a missing end."""

import struct
from collections.abc import Iterable
from typing import Any, NamedTuple

import av
import numpy as np

from framesel_jax.video.clock import Clock, typical_step
from framesel_jax.video.container import Origin, format_of
from framesel_jax.video.packets import Packets

# A video that has lost more than both of these is refused, unless the user asks to salvage it.
MAX_LOST_SECONDS, MAX_LOST_SHARE = 10, 0.02
# Containers that state their duration, rather than leave FFmpeg to estimate it.
STATE_DURATION = {"mov", "matroska", "flv"}
# Headers between two packets take up to about this many bytes. In FLV they may describe a new
# stream.
HEADER_BYTES = {"flv": 2048, "mpegts": 2048, "mpeg": 8192, "asf": 8192, "ogg": 8192}
# Matroska's element IDs: the Segment, a Segment of unknown size, and the Cues, Tags and SeekHead,
# which may follow the last packet.
_SEGMENT = bytes.fromhex("18538067")
_ENDLESS_SEGMENT = _SEGMENT + bytes.fromhex("01ffffffffffffff")
_CLOSING_ELEMENTS = [bytes.fromhex(code) for code in ("1c53bb6b", "1254c367", "114d9b74")]
# Frames that are displayed up to this long before a damaged packet may be stored after it.
REORDERING_SECONDS = 0.7

Span = tuple[float, float]


class Ending(NamedTuple):
    """How far a video's data falls short of the duration that its header states, and why.

    The defaults describe a file that has no shortfall.

    Attributes:
      missing: the seconds of video that are lost at the end.
      cut: whether they are lost because the file is truncated.
      held: the seconds for which the last frame merely stays on the screen, with nothing lost.
    """

    missing: float = 0.0
    cut: bool = False
    held: float = 0.0


def holes(packets: Packets, container: str) -> list[int]:
    """Returns the numbers of the packets before which the demuxer silently skipped damaged data.

    `packets` holds the headers of a video track's packets (compressed frames). Data was skipped
    where a packet follows both a gap in the timestamps and unusually many bytes that belong to no
    packet. `container` is FFmpeg's name for the file's format.
    """
    stamps = packets.pts if np.isfinite(packets.pts).all() else packets.dts
    ordered = np.sort(stamps)
    after_gaps = ordered[1:][np.diff(ordered) > 1.5 * typical_step(ordered)]
    usual = HEADER_BYTES.get(container, 100) + 20 * np.median(np.abs(packets.stray_bytes))
    bytes_per_other_packet = 200 if container == "mpegts" else 30
    overhead = 0.1 * np.roll(packets.sizes, 1) + bytes_per_other_packet * packets.between
    suspects = np.flatnonzero(packets.stray_bytes > usual + overhead).tolist()
    return [n for n in suspects if np.isin(stamps[n : n + 4], after_gaps).any()]


def known_faults(packets: Packets, clock: Clock, holes: list[int]) -> set[int]:
    """Returns the numbers of the packets (compressed frames) at which a video's damage begins.

    It decodes nothing, so it finds only the damage that the packets' headers show.

    Args:
      packets: the headers of the video track's packets.
      clock: the packets' times, and where their timestamps restart.
      holes: the numbers of the packets before which data was lost.
    """
    keyframes = set(packets.keyframes.tolist())
    faults = {*packets.blank, *holes, *(number - 1 for number in holes)}
    faults -= keyframes & set(holes)
    faults |= set(clock.restarts.tolist()) - keyframes
    step = typical_step(np.sort(clock.ticks))
    for number in packets.flagged:
        # Where two intact files are concatenated, the demuxer flags a packet only because the
        # continuity counters disagree.
        keyframe = next((k for k in range(number, number + 4) if k in keyframes), None)
        joined = keyframe and clock.ticks[keyframe] - clock.ticks[:keyframe].max() < 1.5 * step
        if not joined:
            faults.add(number)
    return faults


def lost_spans(
    faults: Iterable[int], seconds: np.ndarray, keyframes: np.ndarray, end: float
) -> list[Span]:
    """Returns the spans that cannot be decoded correctly, as ascending (start, end) in seconds.

    A damaged packet corrupts every frame up to the next keyframe.

    Args:
      faults: the numbers of the damaged packets.
      seconds: [P] each packet's time.
      keyframes: the numbers of the packets at which decoding can start.
      end: the second at which a span ends if no keyframe follows it.
    """
    spans: list[Span] = []
    numbers = np.array(sorted(faults), np.int64)
    following, first = np.unique(np.searchsorted(keyframes, numbers, "right"), return_index=True)
    ordered = np.sort(seconds) if len(numbers) else seconds[:0]
    step = typical_step(ordered)
    for keyframe, fault in zip(following, numbers[first], strict=True):
        intact = keyframes[keyframe] if keyframe < len(keyframes) else None
        start = max(0.0, float(seconds[fault:intact].min()))
        before = ordered[max(0, int(np.searchsorted(ordered, start)) - 1)]
        if 1.5 * step < start - before < REORDERING_SECONDS:
            start = float(before + step)
        stop = end if intact is None else float(seconds[intact])
        if spans and start <= spans[-1][1] + 1e-6:
            start = min(start, spans.pop()[0])
        if start < stop:
            spans.append((start, stop))
    return spans


def ending(origin: Origin, container: Any, track: Any, packets: Packets) -> Ending:
    """Returns how many seconds are missing at the end of a video file, if any, and why.

    It compares the time at which the data ends with the duration that the header states, because
    reading a truncated file often ends with no error.

    Args:
      origin: the video's path or bytes.
      container: the file, opened with PyAV.
      track: its video stream.
      packets: the headers of that stream's packets (compressed frames).
    """
    kind = format_of(container)
    tick = packets.tick
    if kind not in {*STATE_DURATION, "avi"} or not _may_be_cut(origin, kind):
        return Ending()
    promised = track.frames * tick if kind == "avi" else (container.duration or 0) / av.time_base
    stamps = np.nan_to_num(np.fmax(packets.pts, packets.dts))
    found = max([(stamps + packets.durations).max() * tick, *packets.other_ends.values()])
    if kind == "mov":  # MP4's duration counts from its start time, not from 0.
        found -= (container.start_time or 0) / av.time_base
    # The last frame's own duration is not always stored.
    slack = max(0.25, 2 * tick * np.diff(np.sort(stamps)[-8:]).max(initial=0))
    incomplete = len(stamps) - 1 in packets.flagged
    if found + slack >= promised and not incomplete:
        return Ending()
    shortfall = max(promised - found, tick)
    if kind == "matroska":
        return _matroska_ending(origin, packets, shortfall)
    return Ending(shortfall, True)


def _matroska_ending(origin: Origin, packets: Packets, shortfall: float) -> Ending:
    """Decides why a Matroska file's data ends `shortfall` seconds before its stated duration.

    The result says that the file is truncated, that its end is present but unreadable, or that
    nothing is lost and the last frame merely stays on the screen. `origin` is the file's path or
    bytes, and `packets` holds the headers of its video packets.
    """
    with origin.open() as file:
        _, _, field = file.read(4096).partition(_SEGMENT)
        width = 9 - field[0].bit_length() if field else 0
        size = int.from_bytes(field[:width]) & (1 << 7 * width) - 1
        if not field or size > file.seek(0, 2):
            return Ending(shortfall, True)
        file.seek(packets.last_byte)
        after = file.read(256)
    # If the closing elements come next, no data was skipped, so the last frame just stays up.
    whole = len(after) < 256 or any(element in after for element in _CLOSING_ELEMENTS)
    return Ending(held=shortfall) if whole else Ending(shortfall)


def _may_be_cut(origin: Origin, kind: str) -> bool:
    """Returns whether a video file could be truncated, judged by the sizes that its headers state.

    `origin` is the file's path or bytes, and `kind` is FFmpeg's name for its format. The result is
    false for an MP4 file that is as long as its headers say, and for a file whose writer never
    filled in the size, because then there is nothing to compare with.
    """
    with origin.open() as file:
        head = file.read(4096)
        if kind == "avi":
            return head[4:8] not in (b"\0" * 4, b"\xff" * 4)
        if kind != "mov":
            return _ENDLESS_SEGMENT not in head
        position, length = 0, file.seek(0, 2)
        while position + 16 <= length:
            file.seek(position)
            size, _, large = struct.unpack(">I4sQ", file.read(16))
            if (size := large if size == 1 else size) < 8:  # The last box runs to the end.
                return True
            position += size
        return position > length
