"""The threads that decode ahead of a video's consumer."""

import contextlib
import itertools
import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from framesel_jax.support.errors import VideoError

# Decodes runs of ascending frame numbers to uint8 [H, W, 3] images, one thread's share of a video.
Decode = Callable[[Sequence[np.ndarray], threading.Event], Iterator[Any]]

# Each decoding thread may run this many frames ahead, or this many bytes if that is less.
LOOKAHEAD_FRAMES = 64
LOOKAHEAD_BYTES = 1 << 25


def decode_ahead(
    decode: Decode,
    runs: list[np.ndarray],
    workers: int,
    transform: Callable[[int, Any], Any],
) -> Iterator[tuple[int, Any]]:
    """Thread w decodes runs w, w + workers, ...; reading their queues in turn restores order."""
    stop = threading.Event()
    queues: list[queue.SimpleQueue[Any]] = [queue.SimpleQueue() for _ in range(workers)]
    room = [threading.Semaphore(0) for _ in range(workers)]

    def work(worker: int) -> None:
        try:
            share = runs[worker::workers]
            with contextlib.closing(decode(share, stop)) as frames:  # type: ignore[type-var]
                for number, index in enumerate(itertools.chain(*map(np.ndarray.tolist, share))):
                    if (frame := next(frames, None)) is None:
                        raise VideoError(f"the source ran out of frames before frame {index}")
                    result = transform(index, frame)
                    if number == 0:
                        fitting = 1 + LOOKAHEAD_BYTES // _size(result)
                        room[worker].release(min(LOOKAHEAD_FRAMES, fitting))
                    room[worker].acquire()
                    if stop.is_set():
                        return
                    queues[worker].put(result)
        except BaseException as error:  # Whatever ends this thread must reach the consumer.
            queues[worker].put(error)

    threads = [threading.Thread(target=work, args=(w,), daemon=True) for w in range(workers)]
    for thread in threads:
        thread.start()
    try:
        for number, run in enumerate(runs):
            for index in run.tolist():
                result = queues[number % workers].get()
                if isinstance(result, BaseException):
                    raise result
                room[number % workers].release()
                yield index, result
    finally:
        stop.set()
        for thread, semaphore in zip(threads, room, strict=True):
            semaphore.release()
            with contextlib.suppress(RuntimeError):  # The collector may close us on that thread.
                thread.join()


def _size(result: Any) -> int:
    """Bytes in an array, or in a dictionary of them."""
    parts = result.values() if isinstance(result, dict) else [result]
    return max(1, sum(getattr(part, "nbytes", 0) for part in parts))
