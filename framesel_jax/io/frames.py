"""What every video reader offers, and the threads that decode ahead of its consumer."""

import contextlib
import queue
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from framesel_jax.errors import InputError

Transform = Callable[[np.ndarray], np.ndarray]
# Decodes runs of ascending frame numbers to uint8 [H, W, 3] images, one thread's share of a video.
Decode = Callable[[Sequence[np.ndarray], threading.Event], Iterator[np.ndarray]]

# Each decoding thread may run this many frames ahead, or this many bytes if that is less.
LOOKAHEAD_FRAMES = 64
LOOKAHEAD_BYTES = 1 << 25


class VideoSource:
    """A video whose frame i is the i-th frame displayed.

    Attributes:
      path: the file, if there is one.
      times: [N] float64 seconds since the first frame.
      width: of a decoded frame, after rotation.
      height: of a decoded frame, after rotation.
      pixel_aspect: the width of a pixel over its height.
    """

    path: Path | None = None
    times: np.ndarray
    width: int
    height: int
    pixel_aspect: float = 1.0

    def __len__(self) -> int:
        return len(self.times)

    def __repr__(self) -> str:
        size = f"{len(self)} frames, {self.duration:.1f} s, {self.width}x{self.height}"
        return f"<{type(self).__name__} {self.path or ''}: {size}>"

    @property
    def fps(self) -> float:
        """The mean frame rate."""
        return float((len(self) - 1) / self.times[-1]) if self.times[-1] > 0 else 1.0

    @property
    def duration(self) -> float:
        """Seconds until the last frame ends."""
        return len(self) / self.fps

    def content_key(self) -> str | None:
        """Identifies the pixels that this reader gives, or None if nothing does."""
        return None

    def on_screen(self, seconds: np.ndarray) -> np.ndarray:
        """The frame being displayed at each of `seconds`."""
        return np.maximum(np.searchsorted(self.times, seconds + 1e-6, side="right") - 1, 0)

    def read(self, indices: Iterable[int]) -> np.ndarray:
        """uint8 [n, H, W, 3] RGB frames, in the order asked for."""
        wanted = self._checked(indices)
        images = np.empty((len(wanted), self.height, self.width, 3), np.uint8)
        for index, image in self.stream(wanted):
            images[wanted == index] = image
        return images

    def stream(
        self, indices: Iterable[int], transform: Transform = np.asarray
    ) -> Generator[tuple[int, np.ndarray], None, None]:
        """Yields (index, `transform`(image)) for the distinct `indices`, in ascending order.

        Decoding and `transform` run on background threads, a bounded way ahead.
        """
        wanted = np.unique(self._checked(indices))
        if len(wanted):
            yield from _decode_ahead(self._decode, *self._split(wanted), transform)

    def _checked(self, indices: Iterable[int]) -> np.ndarray:
        wanted = np.asarray(indices if hasattr(indices, "__array__") else list(indices))
        if wanted.ndim != 1 or (len(wanted) and wanted.dtype.kind not in "iu"):
            raise InputError("frame numbers must be a list of whole numbers")
        if len(outside := wanted[(wanted < 0) | (wanted >= len(self))]):
            raise InputError(f"there is no frame {outside[0]}: the video has {len(self)} frames")
        return wanted.astype(np.int64)

    def _split(self, wanted: np.ndarray) -> tuple[list[np.ndarray], int]:
        """Runs of `wanted` that decode independently, and how many threads to use."""
        return [wanted], 1

    def _decode(self, runs: Sequence[np.ndarray], stop: threading.Event) -> Iterator[np.ndarray]:
        raise NotImplementedError


def _decode_ahead(
    decode: Decode, runs: list[np.ndarray], workers: int, transform: Transform
) -> Iterator[tuple[int, np.ndarray]]:
    """Thread w decodes runs w, w + workers, ...; reading their queues in turn restores order."""
    stop = threading.Event()
    queues: list[queue.SimpleQueue[Any]] = [queue.SimpleQueue() for _ in range(workers)]
    room = [threading.Semaphore(0) for _ in range(workers)]

    def work(worker: int) -> None:
        try:
            for number, frame in enumerate(decode(runs[worker::workers], stop)):
                image = transform(frame)
                if number == 0:
                    room[worker].release(min(LOOKAHEAD_FRAMES, 1 + LOOKAHEAD_BYTES // image.nbytes))
                room[worker].acquire()
                if stop.is_set():
                    return
                queues[worker].put(image)
        except Exception as error:
            queues[worker].put(error)

    threads = [threading.Thread(target=work, args=(w,), daemon=True) for w in range(workers)]
    for thread in threads:
        thread.start()
    try:
        for number, run in enumerate(runs):
            for index in run.tolist():
                image = queues[number % workers].get()
                if isinstance(image, Exception):
                    raise image
                room[number % workers].release()
                yield index, image
    finally:
        stop.set()
        for thread, semaphore in zip(threads, room, strict=True):
            semaphore.release()
            with contextlib.suppress(RuntimeError):  # The collector may close us on that thread.
                thread.join()
