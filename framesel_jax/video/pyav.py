"""The default video reader, which uses PyAV to decode exact frames from keyframes in parallel."""

import collections
import contextlib
import functools
import hashlib
import threading
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path
from typing import Any

import av
import numpy as np

from framesel_jax.support import files
from framesel_jax.support.clock import spans_text
from framesel_jax.support.errors import DamagedFrame, VideoError
from framesel_jax.support.files import PathLike
from framesel_jax.support.startup_cache import NOTHING_KEPT, StartupCache
from framesel_jax.support.threads import cores
from framesel_jax.video import damage, tracks
from framesel_jax.video.colour import FrameConverter
from framesel_jax.video.container import Origin
from framesel_jax.video.decoding import PacketDecoder
from framesel_jax.video.index import index_frames, keyframe_before
from framesel_jax.video.source import DecodedFrame, VideoSource

# Every thread holds its own reference frames in memory, so large frames get fewer threads.
MAX_THREADS = 32
MAX_PIXELS_IN_FLIGHT = 8 * 3840 * 2160
# This suffix marks the cache key of a video whose entries in version 1 of the cache may hold
# wrongly decoded frames, so that those entries are not used.
CORRECTED = "-2"
SALVAGE = "--salvage (or salvage=True) uses what is left"


class Video(VideoSource):
    """A reader for a local video file, or for its bytes. It keeps no file open between reads.

    Args:
      path: the file's path, or its content.
      threads: the number of decoding threads. By default there is one for each core, within limits.
      salvage: whether to read what is left of a truncated or badly damaged file, not refuse it.
      startup: the cache that keeps the file's frame index and hash between runs.
    """

    def __init__(
        self,
        path: PathLike | bytes,
        threads: int | None = None,
        salvage: bool = False,
        startup: StartupCache = NOTHING_KEPT,
    ) -> None:
        if not isinstance(path, bytes):
            self.path = Path(path).expanduser().absolute()
            if not self.path.is_file():
                problem = "is not a file" if self.path.exists() else "does not exist"
                raise VideoError(f"the video {path} {problem}")
        self._origin = Origin(self.path or path)  # type: ignore[arg-type]
        self._signature = self._current_signature()
        self._salvage = salvage
        if not self._signature[0]:
            raise VideoError(f"the video {self.path or 'in memory'} is empty (0 bytes)")
        make = functools.partial(index_frames, self._origin, threads or min(cores(), 8))
        self._startup = startup if self.path else NOTHING_KEPT
        self._state = self.path and (str(self.path), files.state(self.path), av.__version__)
        self._index = index = self._startup.value(make, "index", self._state)
        self.times = index.times
        self._faults = set(index.faults)
        canvas = index.canvas
        self.width, self.height = canvas.size[::-1] if canvas.transposed else canvas.size
        self.pixel_aspect = 1 / canvas.pixel_aspect if canvas.transposed else canvas.pixel_aspect
        affordable = max(1, MAX_PIXELS_IN_FLIGHT // (self.width * self.height))
        self._threads = threads or min(cores(), MAX_THREADS, affordable)
        self.check_usable()

    @property
    def stated_fps(self) -> float:
        stated = self._index.stated_fps
        return stated if abs(stated - self.fps) < 0.05 * self.fps else self.fps

    @property
    def duration(self) -> float:
        return self._index.duration

    @property
    def lost(self) -> list[damage.Span]:
        index = self._index
        end = self.duration + index.ending.missing
        return damage.lost_spans(set(self._faults), index.seconds, index.keyframes, end)

    def check_usable(self) -> None:
        """Raises `VideoError` if the file is truncated, or too much of it is known to be damaged.

        If the video was opened with `salvage=True`, it raises only when no frame is intact.
        """
        missing, cut, _ = self._index.ending
        lost = self.lost
        if cut and not self._salvage:
            sizes = f"{self.duration:.1f} s of {self.duration + missing:.1f} s"
            raise VideoError(f"{self._origin} is truncated: it holds {sizes}; {SALVAGE}")
        if lost and self.spoilt().all():
            raise VideoError(f"{self._origin} is damaged: none of its frames is intact")
        seconds = sum(end - start for start, end in lost)
        limit = max(damage.MAX_LOST_SECONDS, damage.MAX_LOST_SHARE * self.duration)
        if seconds > limit and not self._salvage:
            sizes = f"at least {seconds:.0f} s of {self.duration:.0f} s are lost"
            raise VideoError(f"{self._origin} is damaged: {sizes} ({spans_text(lost)}); {SALVAGE}")

    def content_key(self) -> str:
        self._check_unchanged()
        return self._digest + ("" if self._index.plain else CORRECTED)

    def text_tracks(self) -> list[tracks.TextTrack]:
        return tracks.text_tracks(self._origin, self._index.zero) if self._index.has_text else []

    def sound_tracks(self) -> list[Iterator[np.ndarray]]:
        clock = self._index.zero, self._index.one_clock
        return [tracks.sound(self._origin, number, *clock) for number in self._index.sound_tracks]

    def decode_cost(self, frames: np.ndarray) -> float:
        index = self._index
        steps = np.diff(frames, prepend=-1)
        if not index.counted:
            starts = index.keyframes[keyframe_before(index, frames)]
            steps = np.minimum(steps, 1 + index.packets[frames] - starts)
        return float(steps.mean())

    def verify(self, indices: np.ndarray) -> None:
        if not self._index.counted:
            collections.deque(self.stream(indices), maxlen=0)

    @functools.cached_property
    def _digest(self) -> str:
        if isinstance(content := self._origin.content, bytes):
            return hashlib.sha256(content).hexdigest()
        return self._startup.value(functools.partial(files.digest, content), "digest", self._state)

    def _current_signature(self) -> tuple[int, ...]:
        if isinstance(self._origin.content, bytes):
            return (len(self._origin.content),)
        status = self._origin.content.stat()
        return status.st_size, status.st_mtime_ns, status.st_ino

    def _check_unchanged(self) -> None:
        if self.path and (not self.path.exists() or self._current_signature() != self._signature):
            raise VideoError(f"{self.path} changed after it was opened; open it again")

    def _split(self, wanted: np.ndarray) -> tuple[list[np.ndarray], int]:
        if len(damaged := wanted[self.spoilt()[wanted]]):
            raise self._damage_error(damaged[0])
        if self._index.counted:
            return [wanted], 1
        keyframes = keyframe_before(self._index, wanted)
        runs = np.split(wanted, 1 + np.flatnonzero(np.diff(keyframes)))
        return runs, min(self._threads, len(runs))

    def _decode(self, runs: Sequence[np.ndarray], stop: threading.Event) -> Iterator[DecodedFrame]:
        self._check_unchanged()
        index = self._index
        paint = FrameConverter(index.canvas)
        # Decoding from several keyframes at once is the cheaper way to use threads. With too few
        # keyframes, the codec's internal threads are used.
        few_keyframes = index.counted or len(index.keyframes) < self._threads
        threads = self._threads if few_keyframes and not index.faults else 1
        find = self._count_from_start if index.counted else self._decode_run
        with contextlib.closing(PacketDecoder(self._origin, index.route, threads, stop)) as decoder:
            for run in runs:
                with contextlib.closing(find(decoder, run, stop)) as frames:
                    for frame in frames:
                        self._check_unchanged()
                        full = functools.partial(paint, frame)
                        yield DecodedFrame(full, functools.partial(paint.shrunk, frame))

    def _count_from_start(
        self, decoder: PacketDecoder, run: np.ndarray, stop: threading.Event
    ) -> Generator[Any, None, None]:
        """Yields the frames numbered `run`, by decoding from the start of the file and counting.

        This serves files whose timestamps cannot locate a frame. `run` must ascend. `stop` is not
        used here, because `decoder` itself ends early when it is told to stop.
        """
        wanted = set(run.tolist())
        with contextlib.closing(decoder.decode(0, len(self._index.seconds) - 1)) as decoded:
            frames = (each.frame for each in decoded if each.frame is not None)
            for number, frame in zip(range(run[-1] + 1), frames, strict=False):
                if number in wanted:
                    yield frame

    def _decode_run(
        self, decoder: PacketDecoder, run: np.ndarray, stop: threading.Event
    ) -> Generator[Any, None, None]:
        """Yields the frames with the ascending numbers `run`, which all follow the same keyframe.

        If `decoder` fails to decode them from that keyframe, it tries again from earlier keyframes.
        If those fail too, it records the damage and raises an error. It gives up without an error
        once the event `stop` is set.
        """
        index = self._index
        nearest = int(keyframe_before(index, run[:1])[0])
        start = int(index.keyframes[nearest])
        remaining = collections.deque(run.tolist())
        fault = yield from self._attempt(decoder, start, start, remaining)
        # A keyframe can be a mere recovery point, which needs earlier packets. The retries use one
        # thread, because a threaded codec reports an error at a later packet than the damaged one.
        for earlier in dict.fromkeys(max(nearest - back, 0) for back in (1, 4, 16)):
            if not remaining or stop.is_set():
                return
            with contextlib.closing(
                PacketDecoder(self._origin, index.route, 1, stop)
            ) as single_threaded:
                first = int(index.keyframes[earlier])
                fault = yield from self._attempt(single_threaded, first, start, remaining)
        if remaining and not stop.is_set():
            self._check_unchanged()
            self._faults.add(min(fault, int(index.packets[remaining[0]])))
            self.check_usable()
            raise self._damage_error(remaining[0])

    def _attempt(
        self, decoder: PacketDecoder, first: int, start: int, remaining: collections.deque[int]
    ) -> Generator[Any, None, int]:
        """Tries once to decode some frames, and yields them in order as far as they are intact.

        It yields no frame that may depend on a damaged packet (compressed frame). Returns the
        number of the first damaged packet, or else one past the last packet that was needed.

        Args:
          decoder: an open decoder of the video track.
          first: the number of the packet at which decoding begins.
          start: the packet number of the frames' own keyframe. Damage before it is ignored.
          remaining: the ascending numbers of the frames still wanted. Each one that is yielded is
            removed from it.
        """
        packets, ticks = self._index.packets, self._index.route.ticks
        wanted = set(packets[list(remaining)].tolist())
        last = max(wanted)
        # A frame may refer to any frame that is stored before it, even one that is displayed later.
        # So it is yielded only once all of those have come out of the codec.
        horizon = np.maximum.accumulate(ticks[start : last + 1])
        pending: dict[int, Any] = {}
        fault = last + 1
        latest_tick = -np.inf

        def confirmed() -> Iterator[Any]:
            while remaining and (number := int(packets[remaining[0]])) in pending:
                if number >= fault or horizon[number - start] > latest_tick:
                    return
                remaining.popleft()
                yield pending.pop(number)

        with contextlib.closing(decoder.decode(first, last, wanted)) as decoded:
            for number, frame, intact in decoded:
                if number >= start and ticks[number] >= ticks[start] and not intact:
                    fault = min(fault, number)
                elif intact and number in wanted and number < fault:
                    pending[number] = frame
                latest_tick = ticks[number] if frame is not None else latest_tick
                yield from confirmed()
        latest_tick = np.inf
        yield from confirmed()
        return fault

    def _damage_error(self, index: int) -> DamagedFrame:
        where = f"frame {index} at {self.times[index]:.2f} s"
        return DamagedFrame(f"{self._origin} is damaged: {where} cannot be decoded")
