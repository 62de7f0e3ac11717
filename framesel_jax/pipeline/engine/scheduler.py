"""The engine, which opens and decodes the next videos while the device encodes the current one.

Each job runs on its own thread, and hands decoded frames to batchers that all jobs share. When a
job has nothing left to do but wait for its batches, the next job starts, and its frames fill them.
"""

import concurrent.futures
import contextlib
import enum
import queue
import threading
import weakref
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import Generic, NamedTuple, TypeVar, cast

from framesel_jax.pipeline.engine.batcher import Batcher, Order
from framesel_jax.pipeline.engine.progress import Callback, Progress
from framesel_jax.pipeline.evidence.base import Evidence
from framesel_jax.support import hardware
from framesel_jax.support.threads import cores

MAX_OPEN_JOBS = 32
# The most bytes of resized frames that all jobs together may keep in memory after a scan, so that
# those frames need not be decoded twice.
HELD_BYTES = 1 << 29
# An idle device waits this long for other videos to fill its batch.
PATIENCE_SECONDS = 0.25
# An interrupted run waits this long for its jobs to save what they have measured.
SHUTDOWN_SECONDS = 1.0

_claims: weakref.WeakValueDictionary[Hashable, threading.Semaphore] = weakref.WeakValueDictionary()
_claiming = threading.Lock()

Item = TypeVar("Item")
Value = TypeVar("Value")


class Finished(NamedTuple, Generic[Item, Value]):
    """A finished `job`, with either its `result` or the `error` that ended it."""

    job: Item
    result: Value | None
    error: Exception | None


def only_result(finished: Iterable[Finished[Item, Value]]) -> Value:
    """Returns the result of a run that had a single job, or raises that job's error."""
    ((_, result, error),) = finished
    if error:
        raise error
    return cast(Value, result)


class Stopped(Exception):
    """The exception that ends a job whose result is no longer wanted."""


class _Event(enum.IntEnum):
    """A change in the number of busy jobs, which are those that are not waiting for a batch."""

    WAITING = -1
    RESUMED = 1


class Engine:
    """The scheduler of one run, which runs its jobs on threads and batches their frames together.

    Attributes:
      progress: where the jobs report their progress.
      turn: a lock that is held while a selector runs or a model loads, so that neither needs to be
        thread-safe.
    """

    def __init__(self, progress: bool | Callback = False) -> None:
        hardware.current()  # In a forked process, this refuses before anything can hang.
        self.progress = Progress(progress)
        self.turn = threading.Lock()
        self._batchers: dict[int, Batcher] = {}
        self._events: queue.SimpleQueue[_Event | concurrent.futures.Future] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._stopped = False
        self._held_bytes = 0

    def run(
        self, jobs: Iterable[Item], work: Callable[[Item], Value]
    ) -> Iterator[Finished[Item, Value]]:
        """Calls `work` on each job, and yields each with its result or error as it finishes.

        A job is taken from `jobs` only when there is room to start it.
        """
        waiting = iter(jobs)
        running: dict[concurrent.futures.Future[Value], Item] = {}
        busy, most_busy = 0, max(2, cores() // 3)
        pool = concurrent.futures.ThreadPoolExecutor(MAX_OPEN_JOBS)
        try:
            while True:
                room = min(most_busy - busy, MAX_OPEN_JOBS - len(running))
                for _, job in zip(range(room), waiting, strict=False):
                    future = pool.submit(hardware.with_assumed_hardware(work), job)
                    running[future] = job
                    busy += 1
                    future.add_done_callback(self._events.put)
                if not running:
                    return
                if not busy:  # All jobs are waiting, so no more frames will fill the batches.
                    for batcher in list(self._batchers.values()):
                        batcher.flush()
                event = self._events.get()
                if isinstance(event, _Event):
                    busy += event
                    continue
                busy -= 1
                if isinstance(error := event.exception(), Exception):
                    yield Finished(running.pop(event), None, error)
                else:
                    yield Finished(running.pop(event), event.result(), None)
        finally:
            with self._lock:
                self._stopped = True
            for batcher in self._batchers.values():
                batcher.close()
            pool.shutdown(wait=False)
            concurrent.futures.wait(running, SHUTDOWN_SECONDS)
            self.progress.close()

    def batcher(self, evidence: Evidence) -> Batcher:
        """Returns the batcher for `evidence`, which all the jobs of this run share."""
        with self._lock:
            self.check_running()
            if id(evidence) not in self._batchers:
                self._batchers[id(evidence)] = Batcher(evidence)
            return self._batchers[id(evidence)]

    def wait(self, orders: Mapping[Order, Batcher]) -> None:
        """Blocks a job until its `orders` are measured, and lets another start meanwhile."""
        self._events.put(_Event.WAITING)
        try:
            for order in orders:
                while not order.settled.wait(PATIENCE_SECONDS):
                    self.check_running()
                    for other, batcher in orders.items():
                        if batcher.idle and not other.settled.is_set():
                            batcher.flush()
                if order.error:
                    raise order.error
        finally:
            self._events.put(_Event.RESUMED)

    @contextlib.contextmanager
    def alone_with(self, key: Hashable) -> Iterator[None]:
        """Holds an exclusive lock on `key`, which applies to all jobs and runs in this process."""
        with _claiming:
            claim = _claims.setdefault(key, threading.Semaphore())
        while not claim.acquire(timeout=PATIENCE_SECONDS):
            self.check_running()
        try:
            yield
        finally:
            claim.release()

    def check_running(self) -> None:
        """Raises `Stopped` if the run has been abandoned, which ends the calling job."""
        if self._stopped:
            raise Stopped

    def hold(self, size: int) -> bool:
        """Reserves `size` bytes for keeping frames in memory, and returns whether there was room.

        A negative size releases that many bytes.
        """
        with self._lock:
            fits = size < 0 or self._held_bytes + size <= HELD_BYTES
            if fits:
                self._held_bytes += size
            return fits
