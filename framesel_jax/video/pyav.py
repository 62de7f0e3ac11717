"""The PyAV reader: exact frames, decoded in parallel from the nearest keyframes."""

import functools
import hashlib
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from av.video.reformatter import VideoReformatter

from framesel_jax.errors import VideoError
from framesel_jax.storage.files import PathLike
from framesel_jax.threads import cores
from framesel_jax.video.container import index_frames, open_stream
from framesel_jax.video.source import VideoSource

# Every thread holds its own reference pictures, so large frames get fewer threads.
MAX_THREADS = 32
MAX_PIXELS_IN_FLIGHT = 8 * 3840 * 2160
# Codecs in which dropping a picture that nothing refers to leaves all others exact.
SKIPPABLE = {"h264", "hevc"}


class Video(VideoSource):
    """A local video file. It keeps no file open between reads.

    Args:
      path: the file.
      threads: decoding threads; by default one for each core.
    """

    path: Path

    def __init__(self, path: PathLike, threads: int | None = None) -> None:
        self.path = Path(path).expanduser().absolute()
        if not self.path.is_file():
            problem = "is not a file" if self.path.exists() else "does not exist"
            raise VideoError(f"the video {path} {problem}")
        self._signature = self._current_signature()
        if not self._signature[0]:
            raise VideoError(f"the video {path} is empty (0 bytes)")
        self._index = index = index_frames(self.path)
        self.times = index.times
        sideways = index.turns % 2
        self.width, self.height = index.size[::-1] if sideways else index.size
        self.pixel_aspect = 1 / index.pixel_aspect if sideways else index.pixel_aspect
        affordable = max(1, MAX_PIXELS_IN_FLIGHT // (self.width * self.height))
        self._threads = threads or min(cores(), MAX_THREADS, affordable)

    def content_key(self) -> str:
        self._check_unchanged()
        return self._digest

    @functools.cached_property
    def _digest(self) -> str:
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def _current_signature(self) -> tuple[int, ...]:
        status = self.path.stat()
        return status.st_size, status.st_mtime_ns, status.st_ino

    def _check_unchanged(self) -> None:
        if not self.path.exists() or self._current_signature() != self._signature:
            raise VideoError(f"{self.path} changed after it was opened; open it again")

    def _keyframe_before(self, frames: np.ndarray) -> np.ndarray:
        assert self._index.pts is not None
        return np.searchsorted(self._index.keyframes[:, 0], self._index.pts[frames], "right") - 1

    def _split(self, wanted: np.ndarray) -> tuple[list[np.ndarray], int]:
        if self._index.pts is None:
            return [wanted], 1
        runs = np.split(wanted, 1 + np.flatnonzero(np.diff(self._keyframe_before(wanted))))
        return runs, min(self._threads, len(runs))

    def _decode(self, runs: Sequence[np.ndarray], stop: threading.Event) -> Iterator[np.ndarray]:
        self._check_unchanged()
        with open_stream(self.path) as (container, stream):
            # Separate keyframes are the cheaper parallelism. Without them the codec's own serves.
            codec, seekable = stream.codec_context, self._index.pts is not None
            codec.thread_type = "AUTO"
            few_keyframes = not seekable or len(self._index.keyframes) < self._threads
            codec.thread_count = self._threads if few_keyframes else 1
            find = self._seek_and_decode if seekable else self._count_from_start
            (width, height), converter = self._index.size, VideoReformatter()
            for run in runs:
                for frame in find(container, stream, run, stop):
                    image = converter.reformat(frame, width, height, "rgb24").to_ndarray()
                    self._check_unchanged()
                    yield np.rot90(image, self._index.turns)

    def _count_from_start(
        self, container: Any, stream: Any, run: np.ndarray, stop: threading.Event
    ) -> Iterator[Any]:
        done = 0
        for number, frame in enumerate(container.decode(stream)):
            if number == run[done]:
                yield frame
                done += 1
            if done == len(run) or stop.is_set():
                return
        raise self._missing(run[done])

    def _seek_and_decode(
        self, container: Any, stream: Any, run: np.ndarray, stop: threading.Event
    ) -> Iterator[Any]:
        assert self._index.pts is not None
        targets = self._index.pts[run].astype(np.int64).tolist()
        wanted, done = set(targets), 0
        nearest = int(self._keyframe_before(run[:1])[0])
        # A seek can land late, and a keyframe can be a mere recovery point: then start earlier.
        for keyframe in (nearest, max(nearest - 1, 0), max(nearest - 4, 0), None):
            for frame in self._frames_from(container, stream, keyframe, wanted, stop):
                if frame.pts == targets[done]:
                    yield frame
                    done += 1
                if done == len(targets):
                    return
                if frame.pts is not None and frame.pts > targets[done]:
                    break
            if stop.is_set():
                return
        raise self._missing(run[done])

    def _frames_from(
        self,
        container: Any,
        stream: Any,
        keyframe: int | None,
        wanted: set[int],
        stop: threading.Event,
    ) -> Iterator[Any]:
        """Frames from `keyframe` on, or from a fresh start of the file if it is None."""
        if keyframe is None:
            with open_stream(self.path) as (container, stream):
                for frame in container.decode(stream):
                    if stop.is_set():
                        return
                    yield frame
            return
        pts, dts = self._index.keyframes[keyframe].tolist()
        container.seek(dts, stream=stream)
        codec, arrived = stream.codec_context, False
        for packet in container.demux(stream):
            arrived |= packet.pts == pts
            if stop.is_set() or (not arrived and packet.dts is not None and packet.dts > pts):
                return
            if arrived:
                if codec.name in SKIPPABLE:
                    codec.skip_frame = "DEFAULT" if packet.pts in wanted else "NONREF"
                yield from packet.decode()

    def _missing(self, index: int) -> VideoError:
        where = f"frame {index} at {self.times[index]:.2f} s"
        return VideoError(f"{self.path} is damaged or truncated: {where} cannot be decoded")
