"""Decodes frames on background threads, ahead of the code that consumes them."""

import contextlib
import itertools
import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from framesel_jax.support.errors import VideoError

# A function that decodes one thread's runs of ascending frame numbers, and yields a uint8 image
# [H, W, 3] or a `DecodedFrame` for each frame.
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
    """Decodes frames on background threads, and yields (frame number, result) in the order given.

    Each thread fills a queue of its own, and reading the queues in rotation restores the order.

    Args:
      decode: a function that takes one thread's share of `runs` and an event that tells it to stop,
        and yields their frames.
      runs: arrays of ascending frame numbers, each of which can be decoded independently.
      workers: the number of threads. Thread w decodes the runs w, w + workers, and so on.
      transform: a function that makes the result from a frame's number and the decoded frame.
    """
    stop = threading.Event()
    queues: list[queue.SimpleQueue[Any]] = [queue.SimpleQueue() for _ in range(workers)]
    free_slots = [threading.Semaphore(0) for _ in range(workers)]

    def work(worker: int) -> None:
        try:
            worker_runs = runs[worker::workers]
            with contextlib.closing(decode(worker_runs, stop)) as frames:  # type: ignore[type-var]
                for number, index in enumerate(
                    itertools.chain(*map(np.ndarray.tolist, worker_runs))
                ):
                    if (frame := next(frames, None)) is None:
                        raise VideoError(f"the source ran out of frames before frame {index}")
                    result = transform(index, frame)
                    if number == 0:
                        fitting = 1 + LOOKAHEAD_BYTES // _size(result)
                        free_slots[worker].release(min(LOOKAHEAD_FRAMES, fitting))
                    free_slots[worker].acquire()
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
                free_slots[number % workers].release()
                yield index, result
    finally:
        stop.set()
        for thread, semaphore in zip(threads, free_slots, strict=True):
            semaphore.release()
            # The garbage collector may close this generator on that very thread, which cannot join
            # itself.
            with contextlib.suppress(RuntimeError):
                thread.join()


def _size(result: Any) -> int:
    """Returns the number of bytes in an array or a dictionary of arrays, and at least 1."""
    parts = result.values() if isinstance(result, dict) else [result]
    return max(1, sum(getattr(part, "nbytes", 0) for part in parts))
