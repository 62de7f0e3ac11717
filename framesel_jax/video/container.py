"""Opens a video file with PyAV, and finds its main video track."""

import collections
import contextlib
import dataclasses
import errno
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import av

from framesel_jax.support.errors import MAX_DURATION_HOURS, MAX_FRAME_PIXELS, VideoError
from framesel_jax.video.formats import LIST_OPENING, LIST_SUFFIXES, NOT_VIDEO, SELF_CONTAINED

# av 19 dropped this argument; before it, a title that is not UTF-8 fails the open.
LENIENT_TAGS: dict[str, Any] = (
    {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
)
STILLS = av.stream.Disposition.attached_pic | av.stream.Disposition.timed_thumbnails
UNLISTED = "still pictures, playlists and whatever names other files are refused"


@dataclasses.dataclass(frozen=True, repr=False)
class Origin:
    """Where a video is read from: `content` is the path of its file, or its bytes in memory.

    `str` of it gives the name by which error messages refer to the video.
    """

    content: Path | bytes

    def __str__(self) -> str:
        return str(self.content) if isinstance(self.content, Path) else "the video in memory"

    def open(self) -> BinaryIO:
        """Opens the video's raw bytes as a binary file."""
        return (
            self.content.open("rb") if isinstance(self.content, Path) else io.BytesIO(self.content)
        )


@contextlib.contextmanager
def open_container(origin: Origin) -> Iterator[Any]:
    """Opens the video as a PyAV container, for use in a `with` block.

    It refuses playlists and still images. FFmpeg's errors become `VideoError`s, including those
    that are raised inside the block.
    """
    on_disk = isinstance(origin.content, Path)
    protocols = "file" if on_disk else "none"
    try:
        container = av.open(
            # The prefix keeps a name such as "concat:a|b" from being read as a protocol.
            f"file:{origin}" if on_disk else origin.open(),
            "r",
            container_options={"format_whitelist": SELF_CONTAINED, "protocol_whitelist": protocols},
            **LENIENT_TAGS,
        )
    except av.FFmpegError as error:
        _refuse_list(origin)
        if error.errno == errno.EINVAL:  # FFmpeg gives this for a format outside the whitelist.
            raise VideoError(f"{origin} is not a video that can be read; {UNLISTED}") from None
        raise VideoError(f"{origin} is not a video, or is cut short: {error.strerror}") from None
    with container:
        if format_of(container) in NOT_VIDEO:
            _refuse_list(origin)
            raise VideoError(f"{origin} is not a video: it is a {container.format.long_name} file")
        try:
            yield container
        except av.FFmpegError as error:
            raise VideoError(f"{origin} is damaged or truncated: {error.strerror}") from None


def _refuse_list(origin: Origin) -> None:
    """Raises `VideoError` if the file's name or first bytes show that it is a playlist."""
    with contextlib.suppress(OSError), origin.open() as file:
        if str(origin).lower().endswith(LIST_SUFFIXES) or LIST_OPENING.search(file.read(512)):
            cause = "it is a playlist or a list of files; name one of its videos, or join them"
            raise VideoError(f"{origin} is not a video: {cause}") from None


def format_of(container: Any) -> str:
    """Returns FFmpeg's short name for the container's family of formats, such as "mov" for MP4."""
    return str(container.format.name.split(",")[0])


def video_tracks(container: Any) -> list[Any]:
    """Returns the container's video streams, without cover art and chapter thumbnails."""
    return [stream for stream in container.streams.video if not stream.disposition & STILLS]


def main_track(origin: Origin, container: Any) -> Any:
    """Returns the stream that holds the video itself, rather than an unmarked thumbnail or preview.

    Among several streams, it drops in turn those that are much shorter than the others, much
    smaller, or have far fewer packets. Of the rest, it prefers one that is marked as the default.
    """
    tracks = video_tracks(container)
    if not tracks:
        audio = ", only audio" if container.streams.audio else ""
        raise VideoError(f"{origin} has no video stream{audio}")
    if not (tracks := [track for track in tracks if track.codec_context is not None]):
        raise VideoError(f"{origin} uses a video codec that FFmpeg cannot decode")
    if len(tracks) > 1:
        seconds = _packet_times(origin, [track.index for track in tracks])
        for measure, share in (
            (lambda t: max(seconds[t.index], default=0) - min(seconds[t.index], default=0), 0.5),
            (lambda t: t.codec_context.width * t.codec_context.height, 0.4),
            (lambda t: len(seconds[t.index]), 0.25),
            (lambda t: bool(t.disposition & av.stream.Disposition.default), 1),
        ):
            best = max(map(measure, tracks))
            tracks = [track for track in tracks if measure(track) >= share * best]
    check_size(origin, tracks[0].codec_context.width, tracks[0].codec_context.height)
    return tracks[0]


def _packet_times(origin: Origin, tracks: list[int]) -> dict[int, list[float]]:
    """Reads the time in seconds of every packet (compressed frame) of some of a video's streams.

    `origin` is the video's path or bytes, and `tracks` are the indices of the streams. The result
    maps each index to the list of its packets' times.
    """
    seconds = collections.defaultdict(list)
    with open_container(origin) as container:
        for packet in container.demux([container.streams[track] for track in tracks]):
            if packet.size:
                stamp = (packet.pts or packet.dts or 0) * float(packet.time_base)
                seconds[packet.stream_index].append(stamp)
    return seconds


def check_size(name: object, width: int, height: int) -> None:
    """Raises `VideoError` if a frame of `width` x `height` has more than `MAX_FRAME_PIXELS` pixels.

    `name` is what the error message calls the video or image.
    """
    if width * height > MAX_FRAME_PIXELS:
        raise VideoError(f"{name} is {width}x{height}; the limit is {MAX_FRAME_PIXELS:,} pixels")


def check_duration(name: object, seconds: float) -> None:
    """Raises `VideoError` if a video's length of `seconds` exceeds `MAX_DURATION_HOURS`.

    `name` is what the error message calls the video.
    """
    if seconds > MAX_DURATION_HOURS * 3600:
        hours = seconds / 3600
        raise VideoError(f"{name} lasts {hours:.0f} hours; the limit is {MAX_DURATION_HOURS}")
