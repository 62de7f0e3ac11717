"""Batching of frames for one kind of evidence. A batch may mix frames from several videos."""

import collections
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from framesel_jax.pipeline.evidence.base import Evidence, Record
from framesel_jax.support import hardware

# The number of batches that may queue behind those being measured before decoding is paused.
QUEUED_BATCHES = 2
# A batch is started early once it holds this many bytes, which full-size frames can reach.
MAX_BATCH_BYTES = 1 << 28


class Order:
    """One video's request to have `count` frames measured by one kind of evidence.

    The frames are measured in batches on other threads. This object counts how many remain, so that
    the video's own thread can wait for the last.

    Attributes:
      record: where the measurements are stored.
      settled: an event that is set once all the frames are measured, or the request has failed.
      error: the exception that made the request fail, or None.
    """

    def __init__(self, record: Record, count: int, report: Callable[[int], None]) -> None:
        self.record = record
        self.settled = threading.Event()
        self.error: BaseException | None = None
        self._remaining = count
        self._report = report
        self._lock = threading.Lock()

    def deliver(self, count: int) -> None:
        """Notes that `count` more of the requested frames have been measured, and reports progress.

        After the last frame, it wakes the thread that is waiting for them.
        """
        self._report(count)
        with self._lock:
            self._remaining -= count
            if not self._remaining:
                self.settled.set()

    def fail(self, error: BaseException) -> None:
        """Ends this request to measure frames with `error`, and wakes the thread that waits for it.

        Its frames that are still queued are then not measured.
        """
        self.error = self.error or error
        self.settled.set()


class _Frame(NamedTuple):
    order: Order
    number: int
    image: np.ndarray


class Batcher:
    """Collects frames into batches for one kind of evidence, and measures them on a thread pool."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self._lock = threading.Condition()
        self._waiting: dict[tuple[int, ...], list[_Frame]] = collections.defaultdict(list)
        self._in_flight = 0
        self._closed = False
        self._pool = ThreadPoolExecutor(evidence.concurrency)
        self._measure = hardware.with_assumed_hardware(self._measure_and_release)

    @property
    def idle(self) -> bool:
        """Whether no batch is being measured."""
        return not self._in_flight

    def put(self, order: Order, number: int, image: np.ndarray) -> None:
        """Queues the decoded `image` of frame `number`, and starts measuring once a batch is full.

        `order` is the video's request that the frame belongs to, which receives the result. To
        bound memory, the call blocks while too many batches are queued.
        """
        limit = self._evidence.concurrency + QUEUED_BATCHES
        with self._lock:
            self._lock.wait_for(lambda: self._in_flight < limit or self._closed)
            batch = self._waiting[image.shape]
            batch.append(_Frame(order, number, image))
            too_large = len(batch) * image.nbytes >= MAX_BATCH_BYTES
            if len(batch) == self._evidence.batch_size or too_large:
                self._start(self._waiting.pop(image.shape))

    def flush(self) -> None:
        """Starts measuring all the queued frames now, without waiting for their batches to fill."""
        with self._lock:
            while self._waiting:
                self._start(self._waiting.popitem()[1])

    def close(self) -> None:
        """Stops the batcher, and discards the batches that have not started."""
        with self._lock:
            self._closed = True
            self._lock.notify_all()
        self._pool.shutdown(wait=False, cancel_futures=True)

    def _start(self, batch: list[_Frame]) -> None:
        if not self._closed:
            self._in_flight += 1
            self._pool.submit(self._measure, batch)

    def _measure_and_release(self, batch: list[_Frame]) -> None:
        orders: dict[Order, list[_Frame]] = collections.defaultdict(list)
        for frame in batch:
            if frame.order.error is None:
                orders[frame.order].append(frame)
        if orders:
            self._fill(orders)
        with self._lock:
            self._in_flight -= 1
            self._lock.notify_all()

    def _fill(self, orders: dict[Order, list[_Frame]]) -> None:
        """Measures one batch of frames, and stores the results in the records of their videos.

        `orders` maps each video's request to its frames in the batch. If measuring fails, each
        request's frames are retried separately, so that one video's error does not fail the others.
        """
        parts = [(o.record, np.array([f.number for f in frames])) for o, frames in orders.items()]
        try:
            self._evidence.fill(parts, [f.image for frames in orders.values() for f in frames])
        except BaseException as error:  # A job is waiting, so every error must reach it.
            for order, frames in orders.items():
                if len(orders) == 1:
                    order.fail(error)
                else:  # One video's frames or questions must not fail the others'.
                    self._fill({order: frames})
            return
        for order, frames in orders.items():
            try:
                order.deliver(len(frames))
            except BaseException as error:  # The user's progress callback may raise.
                order.fail(error)
