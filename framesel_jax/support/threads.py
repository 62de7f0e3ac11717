"""Counts the available cores, and runs calls on several threads."""

import collections
import functools
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def cores() -> int:
    """Returns how many cores this process may use, which a scheduler or `taskset` can limit."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def in_parallel(
    function: Callable[[Item], Result], items: Iterable[Item], workers: int
) -> Iterator[Result]:
    """Yields `function(item)` for each of `items` in order, computed on `workers` threads.

    Unlike `Executor.map`, it reads `items` only a little way ahead of the results.
    """
    pending: collections.deque[Future[Result]] = collections.deque()
    pool = ThreadPoolExecutor(workers)
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def once(make: Callable[[], Result]) -> Callable[[], Result]:
    """Returns a function that calls `make` once, and returns that result from then on.

    Unlike with `functools.cache`, a second thread waits for the first instead of also calling
    `make`.
    """
    cached, lock = functools.cache(make), threading.Lock()

    @functools.wraps(make)
    def get() -> Result:
        with lock:
            return cached()

    return get
