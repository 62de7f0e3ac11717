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
    """How the processing of one video ended, as `select_jobs` and `Engine.run` yield it.

    `job` is the item that was submitted. If it succeeded, `result` is its result and `error` is
    None. Otherwise `error` is the exception that it raised, and `result` is None.
    """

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
    """Raised in a thread that processes a video, to end it when its result is no longer wanted.

    That happens when the run is interrupted or abandoned.
    """


class _Event(enum.IntEnum):
    """A message from a video's thread to the scheduler, that it starts or stops waiting.

    The thread waits while its decoded frames are measured. The value is the change in the number of
    busy threads, from which the scheduler decides when to start on another video.
    """

    WAITING = -1
    RESUMED = 1


class Engine:
    """Processes many videos at once, each on its own thread, and batches their frames together.

    The next videos are thus decoded while the models measure the current one. One engine serves one
    run.

    Attributes:
      progress: where the threads report their progress.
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
        """Calls the function `work` on each of the `jobs`, usually videos, on concurrent threads.

        It yields (job, result, error) as each call ends. Only a limited number run at once, and a
        job is taken from `jobs` only when it can start.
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
        """Returns the `Batcher` that collects frames into batches for `evidence` to measure.

        It is made on first use, and all the videos of this run share it.
        """
        with self._lock:
            self.check_running()
            if id(evidence) not in self._batchers:
                self._batchers[id(evidence)] = Batcher(evidence)
            return self._batchers[id(evidence)]

    def wait(self, orders: Mapping[Order, Batcher]) -> None:
        """Blocks one video's thread until the frames that it queued have been measured.

        `orders` maps each of its requests for measurements to the `Batcher` that has the frames.
        Another video may start meanwhile. If a request fails, its error is raised.
        """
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
        """Returns a context that only one thread of this process at a time can be in for `key`.

        `key` names a shared resource, such as a cache folder or the Whisper model.
        """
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
