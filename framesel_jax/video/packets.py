"""Reads the headers of all a video's packets in one pass, without decoding any of them.

A packet is the compressed data of one frame, as a rule. A track is one stream of the file, such as
its video, its audio or its subtitles.
"""

import array
import collections
import contextlib
import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import av
import numpy as np

from framesel_jax.video.container import format_of

# No compressed frame begins or ends with this many zeros, but a hole in a download does.
BLANK = bytes(16)
# Only this much of a keyframe is searched for parameter sets, which lie at its front.
HEAD_BYTES = 4096
_START_CODE = re.compile(b"\0\0\1")


class Packets(NamedTuple):
    """The headers of the P packets (compressed frames) of one video track, in file order.

    A packet's number is its position in that order. Timestamps are in ticks, and NaN if missing.

    Attributes:
      pts: [P] the timestamp at which each packet is displayed.
      dts: [P] the timestamp at which each packet is decoded.
      durations: [P] how many ticks each packet lasts, or 0 if that is unknown.
      sizes: [P] each packet's size in bytes.
      stray_bytes: [P] the bytes since the previous packet that belong to no packet of any track.
      between: [P] how many packets of other tracks lie between each packet and the previous one.
      keyframes: the numbers of the packets at which decoding can start.
      hidden: the numbers of the packets that an edit list hides.
      flagged: the numbers of the packets that the demuxer marks as corrupt.
      blank: the numbers of the packets that begin with zeros, or in which such a run of zeros
        starts.
      settings: for each keyframe, the H.264 or HEVC parameter sets that it carries.
      first: the leading bytes of the first keyframe.
      other_ends: the second at which the other tracks end, by their type, such as "audio".
      last_byte: the approximate offset in the file at which the last packet of any track ends.
      tick: the length of one tick in seconds, which FFmpeg calls the time base.
    """

    pts: np.ndarray
    dts: np.ndarray
    durations: np.ndarray
    sizes: np.ndarray
    stray_bytes: np.ndarray
    between: np.ndarray
    keyframes: np.ndarray
    hidden: list[int]
    flagged: list[int]
    blank: list[int]
    settings: list[bytes]
    first: bytes
    other_ends: dict[str, float]
    last_byte: int
    tick: float


def each_packet(container: Any, *tracks: Any) -> Iterator[Any]:
    """Yields the non-empty packets of `tracks`, or of all tracks if none is given.

    It stops without an error where the demuxer cannot read any further.
    """
    # PyAV raises IndexError at the end of a file in which a new track appeared on the way.
    with contextlib.suppress(av.InvalidDataError, av.EOFError, IndexError):
        for packet in container.demux(*tracks):
            if packet.size:
                yield packet


def read_packets(container: Any, track: Any) -> Packets:
    """Returns the timestamps, sizes and flags of all the packets (compressed frames) of a video.

    `container` is the file, opened with PyAV, and `track` is its video stream. Nothing is decoded.
    Every packet is read, because the frame count that a file states is often wrong.
    """
    index, codec = track.index, track.codec_context
    rows = array.array("d")
    keyframes, hidden, flagged, blank, settings = [], [], [], [], []
    ends: dict[int, int] = collections.defaultdict(int)
    other_bytes = other_count = number = 0
    first, previous = b"", None
    compressed = codec.codec.lossy and not codec.codec.intra_only
    for packet in each_packet(container):
        pts, dts = packet.pts, packet.dts
        if (stream_index := packet.stream_index) != index:
            other_bytes += packet.size
            other_count += 1
            ends[stream_index] = max(ends[stream_index], (pts or dts or 0) + (packet.duration or 0))
            continue
        rows.append(math.nan if pts is None else pts)
        rows.append(math.nan if dts is None else dts)
        position = packet.pos or math.nan
        rows.extend((packet.duration or 0, packet.size, position, other_bytes, other_count))
        if packet.is_keyframe:
            head = bytes(memoryview(packet)[:HEAD_BYTES])
            first = first or head
            keyframes.append(number)
            settings.append(_parameter_sets(head, codec.name))
        if packet.is_discard:
            hidden.append(number)
        if packet.is_corrupt:
            flagged.append(number)
        if compressed and memoryview(packet)[:16] == BLANK:
            began_earlier = previous is not None and memoryview(previous)[-16:] == BLANK
            blank.append(number - began_earlier)
        previous = packet
        number += 1

    if blank and blank[0] < min(keyframes, default=number):  # The first keyframe itself is lost.
        keyframes, settings = [0, *keyframes], [*settings[:1], *settings] or [b""]
    pts, dts, durations, sizes, positions, others, counts = np.reshape(rows, (-1, 7)).T
    stray = np.diff(positions - (np.cumsum(sizes) - sizes) - others, prepend=np.nan)
    # MP4's index locates every packet, so stray bytes are no sign of a loss.
    if format_of(container) == "mov":
        stray[:] = 0
    other_ends: dict[str, float] = {}
    for stream_index, end in ends.items():
        other = container.streams[stream_index]
        other_ends[other.type] = max(other_ends.get(other.type, 0), float(end * other.time_base))
    return Packets(
        pts.copy(),
        dts.copy(),
        durations.copy(),
        sizes.astype(np.int32),
        np.nan_to_num(stray),
        np.diff(counts, prepend=0),
        np.array(keyframes, np.int64),
        hidden,
        flagged,
        blank,
        settings,
        first,
        other_ends,
        (packet.pos or 0) + packet.size if number else 0,
        float(track.time_base),
    )


def _parameter_sets(head: bytes, codec: str) -> bytes:
    """Returns the codec settings (H.264 or HEVC parameter sets) that a keyframe carries, as bytes.

    `head` is the keyframe's leading bytes, and `codec` is FFmpeg's name for the codec. The result
    is empty for any other codec.
    """
    if codec not in ("h264", "hevc"):
        return b""
    # Each NAL unit follows a start code in a transport stream, and its length in other containers.
    units = [unit.rstrip(b"\0") for unit in _START_CODE.split(head)[1:]]
    if not head.startswith(b"\0\0\0\1"):
        units, position = [], 0
        while position + 4 < len(head):
            end = position + 4 + int.from_bytes(head[position : position + 4])
            units.append(head[position + 4 : end])
            position = end
    if codec == "h264":
        return b"".join(unit for unit in units if unit and unit[0] & 31 in (7, 8))
    return b"".join(unit for unit in units if unit and unit[0] >> 1 & 63 in (32, 33, 34))
