"""Choosing a reader, and the adapter for decord."""

import functools
import os
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from framesel_jax.errors import InputError, VideoError, first_line
from framesel_jax.io.files import PathLike
from framesel_jax.io.frames import VideoSource
from framesel_jax.io.video import Video

DECODERS = ("pyav", "decord")


class DecordVideo(VideoSource):
    """An open `decord.VideoReader`. Only with the `file` behind it can its frames be cached."""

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

    def content_key(self) -> str | None:
        return None if self._file is None else f"decord-{self._file.content_key()}"

    def _frame(self, index: int) -> np.ndarray:
        frame = self._reader[index]
        # decord's bridge setting decides the type of what it returns.
        return np.asarray(frame.asnumpy() if hasattr(frame, "asnumpy") else frame)

    def _decode(self, runs: Sequence[np.ndarray], stop: threading.Event) -> Iterator[np.ndarray]:
        for index in runs[0].tolist():
            try:
                yield self._frame(index)
            except Exception as error:  # decord's errors share no narrower base.
                raise VideoError(f"decord cannot read frame {index}: {first_line(error)}") from None


def open_video(video: Any, decoder: str = "pyav") -> VideoSource:
    """A reader for a path, an open reader of ours, or an open `decord.VideoReader`."""
    if decoder not in DECODERS:
        raise InputError(f"unknown decoder {decoder!r}; choose from {', '.join(DECODERS)}")
    if isinstance(video, VideoSource):
        return video
    if hasattr(video, "get_frame_timestamp"):
        return DecordVideo(video)
    if not isinstance(video, str | os.PathLike):
        raise InputError(f"video must be a path or an open reader, got {type(video).__name__}")
    file = _open_file(video)
    if decoder == "pyav":
        return file
    try:
        import decord
    except ImportError:
        raise InputError("the decord decoder needs the extra: pip install decord") from None
    try:
        reader = decord.VideoReader(str(file.path))
    except (RuntimeError, decord.DECORDError):
        raise VideoError(f"decord cannot open {file.path}; use the default decoder") from None
    return DecordVideo(reader, file)


def _open_file(path: PathLike) -> Video:
    """Opens `path`, reusing the index and hash of a recent file that has not been touched."""
    file = Path(path).expanduser().absolute()
    if not file.is_file():
        return Video(path)  # Raises, naming the path as it was given.
    status = file.stat()
    return _open_unchanged(
        file, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    )


@functools.lru_cache(maxsize=4)
def _open_unchanged(path: Path, state: tuple[int, ...]) -> Video:
    return Video(path)
