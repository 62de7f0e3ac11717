"""One pass over a video's packets, which reads their headers and decodes nothing."""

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

# No coded picture begins or ends like this, but a hole in a download does.
BLANK = bytes(16)
# Parameter sets lie at the front of a keyframe.
HEAD_BYTES = 4096
_START_CODE = re.compile(b"\0\0\1")


class Packets(NamedTuple):
    """The P packets of one track, in file order. Stamps are in ticks, or NaN.

    Attributes:
      pts: [P] when each is shown.
      dts: [P] when each is decoded.
      durations: [P] ticks; 0 if unknown.
      sizes: [P] bytes.
      stray_bytes: [P] bytes since the packet before that belong to no packet of any track.
      between: [P] how many packets of other tracks lie just before each.
      keyframes: the numbers of those at which decoding can start.
      hidden: those that an edit list hides.
      flagged: those that the demuxer calls corrupt.
      blank: those that are zeros, or run into zeros.
      settings: for each keyframe, the H.264 or HEVC parameter sets that it carries.
      first: the first packet's leading bytes.
      other_ends: the last second of each other track, by its type.
      last_byte: about where the last packet of any track ends.
      tick: seconds.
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
    """The packets that hold data, up to the end or to where the demuxer gives up."""
    # PyAV raises IndexError at the end of a file in which a new track appeared on the way.
    with contextlib.suppress(av.InvalidDataError, av.EOFError, IndexError):
        for packet in container.demux(*tracks):
            if packet.size:
                yield packet


def read_packets(container: Any, track: Any) -> Packets:
    """Reads every packet's header. Stated frame counts are too often wrong to use."""
    rows, index, codec = array.array("d"), track.index, track.codec_context
    keyframes, hidden, flagged, blank, settings = [], [], [], [], []
    ends: dict[int, int] = collections.defaultdict(int)
    other_bytes = other_count = number = 0
    first, previous, compressed = b"", None, codec.codec.lossy and not codec.codec.intra_only
    for packet in each_packet(container):
        pts, dts = packet.pts, packet.dts
        if (owner := packet.stream_index) != index:
            other_bytes, other_count = other_bytes + packet.size, other_count + 1
            ends[owner] = max(ends[owner], (pts or dts or 0) + (packet.duration or 0))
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
            runs_in = previous is not None and memoryview(previous)[-16:] == BLANK
            blank.append(number - runs_in)
        previous, number = packet, number + 1

    if blank and blank[0] < min(keyframes, default=number):  # The first keyframe itself is lost.
        keyframes, settings = [0, *keyframes], [*settings[:1], *settings] or [b""]
    pts, dts, durations, sizes, positions, others, counts = np.reshape(rows, (-1, 7)).T
    stray = np.diff(positions - (np.cumsum(sizes) - sizes) - others, prepend=np.nan)
    if format_of(container) == "mov":  # Its index names every packet, wherever it lies.
        stray[:] = 0
    other_ends: dict[str, float] = {}
    for owner, end in ends.items():
        other = container.streams[owner]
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
    if codec not in ("h264", "hevc"):
        return b""
    # Units follow start codes in a transport stream, and their lengths elsewhere.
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
