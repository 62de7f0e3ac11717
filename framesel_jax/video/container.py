"""Opening a video file with PyAV, and listing the frames that it really holds."""

import array
import contextlib
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np

from framesel_jax.errors import MAX_DURATION_HOURS, MAX_FRAME_PIXELS, VideoError

# Containers whose timestamps name the right picture. The others are decoded in order and counted.
SEEKABLE = {"mov", "matroska", "mpegts", "flv"}
# Containers that state their duration, rather than leave FFmpeg to estimate it.
STATE_DURATION = {"mov", "matroska", "flv"}
# FFmpeg also "plays" text files, still images and playlists.
NOT_VIDEO = {"tty", "bin", "xbin", "adf", "idf", "image2", "concat", "hls", "dash"}
# av 19 dropped this argument; before it, a title that is not UTF-8 fails the open.
LENIENT_TAGS: dict[str, Any] = (
    {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
)


class FrameIndex(NamedTuple):
    """The frames of a video stream, in display order.

    Attributes:
      times: [N] seconds since the first frame.
      pts: [N] timestamps, or None if frames must be found by counting from the start.
      keyframes: [G, 2] the pts and dts of each keyframe.
      size: (width, height) before rotation.
      turns: quarter turns counter-clockwise that put a frame upright.
      pixel_aspect: a pixel's width over its height, before rotation.
    """

    times: np.ndarray
    pts: np.ndarray | None
    keyframes: np.ndarray
    size: tuple[int, int]
    turns: int
    pixel_aspect: float


@contextlib.contextmanager
def open_stream(path: Path) -> Iterator[tuple[Any, Any]]:
    """Yields the container and its video stream. FFmpeg's errors become `VideoError`s."""
    try:
        # The prefix keeps a name such as "concat:a|b" from being read as a protocol.
        container = av.open(f"file:{path}", **LENIENT_TAGS)
    except av.FFmpegError as error:
        raise VideoError(f"{path} is not a video, or is cut short: {error.strerror}") from None
    with container:
        if _format(container) in NOT_VIDEO or _format(container).endswith("_pipe"):
            raise VideoError(f"{path} is not a video: it is a {container.format.long_name} file")
        cover_art = av.stream.Disposition.attached_pic
        streams = [s for s in container.streams.video if not s.disposition & cover_art]
        if not streams:
            audio = ", only audio" if container.streams.audio else ""
            raise VideoError(f"{path} has no video stream{audio}")
        if streams[0].codec_context is None:
            raise VideoError(f"{path} uses a video codec that FFmpeg cannot decode")
        try:
            yield container, streams[0]
        except av.FFmpegError as error:
            raise VideoError(f"{path} is damaged or truncated: {error.strerror}") from None


def index_frames(path: Path) -> FrameIndex:
    """Reads every packet's header once. Stated frame counts are too often wrong to use."""
    with open_stream(path) as (container, stream):
        _check_limits(path, container, stream)
        pts, dts, keyframes = _demux(path, container, stream)
    with open_stream(path) as (container, stream):
        stream.codec_context.thread_type = "AUTO"
        frames = container.decode(stream)
        first = next(frames, None)
        if first is None:
            raise VideoError(f"{path} has no frame that can be decoded")
        # With interlaced fields or VP8's hidden frames, a packet is not always a frame.
        seekable = (
            _format(container) in SEEKABLE
            and not first.interlaced_frame
            and stream.codec_context.name != "vp8"
            and _increasing(pts)
            and _increasing(dts)
            and len(keyframes) > 0
            and first.pts == pts[0]
        )
        stamps = pts
        if not seekable:
            decoded = [frame.pts for frame in itertools.chain([first], frames)]
            stamps = np.sort(np.array(decoded, float))
            if _format(container) == "avi" and len(dts) == len(stamps):
                stamps = dts  # AVI stores only these; its pts are FFmpeg's guesses.
        times = (stamps - stamps[0]) * stream.time_base.numerator / stream.time_base.denominator
        if not _increasing(stamps) or (not seekable and not _increasing(dts)):
            times = _repaired_times(times, stream)
        aspect = float(stream.sample_aspect_ratio or 1)
        size, turns = (first.width, first.height), round(first.rotation / 90) % 4
    _check_duration(path, times[-1])
    return FrameIndex(times, pts if seekable else None, keyframes, size, turns, aspect)


def _format(container: Any) -> str:
    return str(container.format.name.split(",")[0])


def _increasing(stamps: np.ndarray) -> bool:
    """False too if any is missing (NaN)."""
    return bool(np.isfinite(stamps).all() and (np.diff(stamps) > 0).all())


def _repaired_times(times: np.ndarray, stream: Any) -> np.ndarray:
    """Times for a stream whose stamps are missing, start again, or now and then repeat."""
    if np.isfinite(times).all() and np.mean(np.diff(times) == 0) < 0.05:
        return times
    return np.arange(len(times)) / float(stream.guessed_rate or 25)


def _check_limits(path: Path, container: Any, stream: Any) -> None:
    width, height = stream.codec_context.width, stream.codec_context.height
    if width * height > MAX_FRAME_PIXELS:
        raise VideoError(f"{path} is {width}x{height}; the limit is {MAX_FRAME_PIXELS:,} pixels")
    if _format(container) in STATE_DURATION:
        _check_duration(path, (container.duration or 0) / av.time_base)


def _check_duration(path: Path, seconds: float) -> None:
    if seconds > MAX_DURATION_HOURS * 3600:
        raise VideoError(
            f"{path} lasts {seconds / 3600:.0f} hours; the limit is {MAX_DURATION_HOURS}"
        )


def _demux(path: Path, container: Any, stream: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The sorted pts of displayed frames, the known dts in file order, and keyframes [G, 2]."""
    pts, dts, keyframes = array.array("d"), array.array("d"), []
    last_packet: dict[int, Any] = {}
    for packet in container.demux():
        if not packet.size:
            continue
        last_packet[packet.stream.index] = packet
        if packet.stream.index != stream.index:
            continue
        if packet.is_keyframe and packet.pts is not None:
            keyframes.append((packet.pts, packet.pts if packet.dts is None else packet.dts))
        if packet.dts is not None:
            dts.append(packet.dts)
        before_first_keyframe = packet.pts is not None and (
            not keyframes or packet.pts < keyframes[0][0]
        )
        if not packet.is_discard and not before_first_keyframe:
            pts.append(np.nan if packet.pts is None else packet.pts)
    if stream.index not in last_packet:
        raise VideoError(f"{path} holds no video frames")
    shown = np.sort(pts) if pts else np.full(1, np.nan)
    _check_complete(path, container, stream, shown, last_packet)
    return shown, np.array(dts), np.array(keyframes, np.int64).reshape(-1, 2)


def _check_complete(
    path: Path, container: Any, stream: Any, pts: np.ndarray, last_packet: dict[int, Any]
) -> None:
    """A cut file often ends without any error, so compare it with what its header promises."""
    tick = float(stream.time_base)
    if _format(container) == "avi":
        promised = stream.frames * tick
    elif _format(container) in STATE_DURATION:
        promised = (container.duration or 0) / av.time_base
    else:
        return
    ends = [
        float(((packet.pts or packet.dts or 0) + (packet.duration or 0)) * packet.time_base)
        for packet in last_packet.values()
    ]
    found = np.nanmax([*ends, pts[-1] * tick])
    # The last frame's own duration is not always stored.
    slack = max(0.25, 2 * tick * np.nan_to_num(np.diff(pts)).max(initial=0))
    if found + slack < promised:
        raise VideoError(f"{path} is truncated: it holds {found:.1f} s of {promised:.1f} s")
    if last_packet[stream.index].is_corrupt:
        raise VideoError(f"{path} is truncated: its last frame is incomplete")
