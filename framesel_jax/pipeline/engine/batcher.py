"""Filling one kind of evidence's batches with frames from any video and any pass."""

import collections
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from framesel_jax.pipeline.evidence.base import Evidence, Record
from framesel_jax.support import hardware

# Full batches that may wait behind those being measured, before decoding is held back.
QUEUED_BATCHES = 2
# A batch of full-size frames is cut short at this size.
MAX_BATCH_BYTES = 1 << 28


class Order:
    """The `count` frames that one pass over a video owes to a `record`.

    Attributes:
      settled: set once all are measured, or one has failed with `error`.
    """

    def __init__(self, record: Record, count: int, report: Callable[[int], None]) -> None:
        self.record, self.settled = record, threading.Event()
        self.error: BaseException | None = None
        self._remaining, self._report, self._lock = count, report, threading.Lock()

    def deliver(self, count: int) -> None:
        """Notes that `count` more frames are in the record."""
        self._report(count)
        with self._lock:
            self._remaining -= count
            if not self._remaining:
                self.settled.set()

    def fail(self, error: BaseException) -> None:
        """Gives up the frames that are still to come."""
        self.error = self.error or error
        self.settled.set()


class _Frame(NamedTuple):
    order: Order
    number: int
    image: np.ndarray


class Batcher:
    """Measures frames in full batches, on the evidence's own threads."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence, self._lock = evidence, threading.Condition()
        self._waiting: dict[tuple[int, ...], list[_Frame]] = collections.defaultdict(list)
        self._in_flight, self._closed = 0, False
        self._pool = ThreadPoolExecutor(evidence.concurrency)
        self._measure = hardware.carried(self._measure_and_release)

    @property
    def idle(self) -> bool:
        """Whether no batch is being measured."""
        return not self._in_flight

    def put(self, order: Order, number: int, image: np.ndarray) -> None:
        """Adds a frame. It blocks while enough batches are queued, which bounds memory."""
        limit = self._evidence.concurrency + QUEUED_BATCHES
        with self._lock:
            self._lock.wait_for(lambda: self._in_flight < limit or self._closed)
            batch = self._waiting[image.shape]
            batch.append(_Frame(order, number, image))
            too_large = len(batch) * image.nbytes >= MAX_BATCH_BYTES
            if len(batch) == self._evidence.batch_size or too_large:
                self._start(self._waiting.pop(image.shape))

    def flush(self) -> None:
        """Measures the batches that are not full."""
        with self._lock:
            while self._waiting:
                self._start(self._waiting.popitem()[1])

    def close(self) -> None:
        """Drops what has not begun."""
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
        parts = [(o.record, np.array([f.number for f in frames])) for o, frames in orders.items()]
        try:
            self._evidence.fill(parts, [f.image for frames in orders.values() for f in frames])
        except BaseException as error:  # Whatever it is, a job is waiting to hear of it.
            for order, frames in orders.items():
                if len(orders) == 1:
                    order.fail(error)
                else:  # One video's frames or questions must not fail the others'.
                    self._fill({order: frames})
            return
        for order, frames in orders.items():
            try:
                order.deliver(len(frames))
            except BaseException as error:  # From the user's progress callback.
                order.fail(error)
