"""Chooses the reader for any kind of video input, and adapts decord to the `VideoSource` API."""

import functools
import io
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, Protocol

import numpy as np

from framesel_jax.support import files, plugins
from framesel_jax.support.errors import InputError, VideoError, check_choice, first_line
from framesel_jax.support.files import PathLike
from framesel_jax.support.startup_cache import NOTHING_KEPT, StartupCache
from framesel_jax.video import tracks
from framesel_jax.video.container import Origin, open_container
from framesel_jax.video.pyav import Video
from framesel_jax.video.sequences import ArrayVideo, ImageFolder
from framesel_jax.video.source import VideoSource

DECODERS = ("pyav", "decord")
# The name of a built-in reader, or a class or function that takes a path.
Decoder = str | Callable[[Path], VideoSource]


class DecordReader(Protocol):
    """The type of an open `decord.VideoReader`, which a caller may pass in place of a video path.

    It is a protocol, so that annotations need not import the optional package decord.
    """

    def get_frame_timestamp(self, indices: Any, /) -> Any: ...


Source = PathLike | bytes | BinaryIO | np.ndarray | VideoSource | DecordReader


class DecordVideo(VideoSource):
    """A `VideoSource` that reads frames through an open `decord.VideoReader`.

    Args:
      file: the same video, opened with the default reader. Without it, results cannot be cached,
        and there are no subtitles or audio.
    """

    def __init__(self, reader: Any, file: Video | None = None) -> None:
        self._reader, self._file = reader, file
        starts = np.asarray(reader.get_frame_timestamp(range(len(reader))), np.float64)[:, 0]
        self.times = starts - starts[0]
        self.height, self.width = self._frame(0).shape[:2]
        if file is not None:
            if len(file) != len(self):
                raise VideoError(
                    f"decord finds {len(self)} frames in {file.path}, which has {len(file)}; "
                    "use the default decoder"
                )
            self.path, self.times, self.pixel_aspect = file.path, file.times, file.pixel_aspect

    @property
    def stated_fps(self) -> float:
        return float(self._reader.get_avg_fps())

    def text_tracks(self) -> list[tracks.TextTrack]:
        return self._file.text_tracks() if self._file else []

    def sound_tracks(self) -> list[Iterator[np.ndarray]]:
        return self._file.sound_tracks() if self._file else []

    def content_key(self) -> str | None:
        return None if self._file is None else f"decord-{self._file.content_key()}"

    def _frame(self, index: int) -> np.ndarray:
        frame = self._reader[index]
        # decord's bridge setting decides the type of what it returns.
        return np.asarray(frame.asnumpy() if hasattr(frame, "asnumpy") else frame)

    def decode(self, indices: np.ndarray) -> Iterator[np.ndarray]:
        for index in indices.tolist():
            try:
                yield self._frame(index)
            except Exception as error:  # decord's errors share no narrower base.
                raise VideoError(f"decord cannot read frame {index}: {first_line(error)}") from None


def as_decoder(decoder: Decoder) -> Decoder:
    """Checks the user's choice of video reader, `decoder`, and returns it ready for use.

    The names "pyav" and "decord", and any class or function, are returned unchanged. A reference of
    the form FILE.py:NAME or MODULE:NAME is imported, and its object is returned. Any other name
    raises an error.
    """
    found = plugins.load(str(decoder)) if plugins.is_reference(decoder) else decoder
    if not callable(found):
        check_choice("decoder", found, DECODERS)
    return found


def open_video(
    video: Source,
    decoder: Decoder = "pyav",
    *,
    fps: float = 1.0,
    salvage: bool = False,
    startup: StartupCache = NOTHING_KEPT,
) -> VideoSource:
    """Opens any kind of video input, and returns a reader for its frames.

    Args:
      video: the path of a video, of a folder of images or of a .npy file; a video's bytes, or a
        binary file object; uint8 frames [N, H, W, 3]; or an open reader.
      decoder: "pyav", "decord", or a class or function that makes a `VideoSource` from a path.
      fps: the frame rate to assume for a folder of images or an array.
      salvage: whether to read what is left of a truncated or badly damaged file, not refuse it.
      startup: the cache that keeps a file's frame index between runs.
    """
    if isinstance(video, VideoSource):
        return _checked(video)
    if hasattr(video, "get_frame_timestamp"):
        return DecordVideo(video)
    if hasattr(video, "__array__"):
        return ArrayVideo(np.asarray(video), fps)
    content = _path_or_bytes(video)
    if callable(decoder := as_decoder(decoder)):
        if isinstance(content, bytes):
            raise InputError("a decoder of your own needs a path")
        return _checked(decoder(Path(content).expanduser()))
    if isinstance(content, bytes):
        file = Video(content, salvage=salvage)
    elif content and (path := Path(content).expanduser().absolute()).is_dir():
        return ImageFolder(path, fps)
    elif Path(content).suffix.lower() == ".npy":
        return ArrayVideo(files.read_array(path), fps)
    else:
        file = _open_file(content, salvage, startup)
    return file if decoder == "pyav" else _open_with_decord(file, content)


def rough_size(path: Path) -> tuple[float, float]:
    """Estimates a video's length in seconds and its pixels per second, from its header alone.

    Both are 0 for a file that cannot be read. If the header has no duration, the length is
    estimated from the file's size, at one megabit a second. A folder of images counts as one second
    for each file in it, and 0 pixels.
    """
    if path.is_dir():  # Each picture in a folder is one candidate.
        return sum(1 for _ in path.iterdir()), 0
    try:
        with open_container(Origin(path)) as container:
            stream = container.streams.video[0]
            seconds = (container.duration or 0) / 1e6 or path.stat().st_size * 8 / 1e6
            return seconds, stream.width * stream.height * float(stream.guessed_rate or 30)
    except (VideoError, OSError, IndexError):
        return 0, 0


def _path_or_bytes(video: Any) -> PathLike | bytes:
    if isinstance(video, str | os.PathLike):
        return video
    if isinstance(video, bytes | bytearray | memoryview):
        return bytes(video)
    if not hasattr(video, "read") or isinstance(video, io.TextIOBase):
        raise InputError(
            "a video must be a path, bytes, a binary file, an array of frames or an open reader; "
            f"got {type(video).__name__}"
        )
    if not (hasattr(video, "seekable") and video.seekable()):
        return bytes(video.read())
    # A file on disk may be large, so it is opened by its path and not read into memory.
    if isinstance(getattr(video, "raw", video), io.FileIO) and isinstance(video.name, str):
        video.flush()
        named = Path(video.name)
        if named.exists() and os.path.samestat(named.stat(), os.fstat(video.fileno())):
            return video.name
    position = video.tell()
    video.seek(0)
    content = bytes(video.read())
    video.seek(position)
    return content


def _open_with_decord(file: Video, content: PathLike | bytes) -> VideoSource:
    decord = plugins.extra("decord", "decord")
    source = io.BytesIO(content) if isinstance(content, bytes) else str(file.path)
    try:
        reader = decord.VideoReader(source)
    except (RuntimeError, decord.DECORDError):
        raise VideoError(f"decord cannot open {file.path}; use the default decoder") from None
    return DecordVideo(reader, file)


def _checked(source: VideoSource) -> VideoSource:
    """Checks that a user-defined source is valid, and returns it with its `times` as an array."""
    name = type(source).__name__
    if not isinstance(source, VideoSource):
        raise InputError(f"a decoder must return a VideoSource, got {name}")
    if absent := [each for each in ("times", "width", "height") if not hasattr(source, each)]:
        raise InputError(f"the source {name} must set `{absent[0]}`")
    times = np.asarray(source.times, np.float64)
    if times.ndim != 1 or not len(times) or times[0] or not (np.diff(times) >= 0).all():
        raise InputError(f"the times of the source {name} must be ascending seconds from 0")
    if not isinstance(source.times, np.ndarray):
        source.times = times
    return source


def _open_file(path: PathLike, salvage: bool, startup: StartupCache) -> Video:
    """Returns a reader for the video file `path`, reusing a recent one if the file is unchanged.

    `salvage` says whether to read what is left of a truncated or badly damaged file, rather than
    refuse it. `startup` is the cache that keeps the file's table of frames between runs.
    """
    file = Path(path).expanduser().absolute()
    if not file.is_file():
        return Video(path)  # Raises, naming the path as it was given.
    video = _open_unchanged(file, files.state(file), salvage, startup)
    video.check_usable()
    return video


@functools.lru_cache(maxsize=4)
def _open_unchanged(path: Path, state: object, salvage: bool, startup: StartupCache) -> Video:
    return Video(path, salvage=salvage, startup=startup)
