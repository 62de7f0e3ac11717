"""Progress reports for a run, as bars on stderr or as calls to the user's function."""

import collections
import sys
import threading
import time
from collections.abc import Callable

from tqdm import tqdm

from framesel_jax.support.errors import InputError

MEASURING_SECONDS, LONG_WAIT_SECONDS = 3, 15
# A callback is given a stage's name, the amount of work done, and the total known so far.
Callback = Callable[[str, int, int], object]


class Progress:
    """Tells the user how far each stage of a run, such as "Scanning" or "Encoding", has got.

    Threads may share it.

    Args:
      shown: True for bars on stderr, False for no report, or a function to call at each update with
        the stage's name, the amount done and the total.
    """

    def __init__(self, shown: bool | Callback) -> None:
        if not (isinstance(shown, bool) or callable(shown)):
            raise InputError(f"progress must be True, False or a function, got {shown!r}")
        self._shown, self._lock = shown, threading.Lock()
        self._done: collections.Counter[str] = collections.Counter()
        self._total: collections.Counter[str] = collections.Counter()
        self._bars: dict[str, tqdm] = {}
        self._began: dict[str, tuple[float, int]] = {}
        self._announced: set[str] = set()

    def update(self, stage: str, done: int = 0, expected: int = 0, unit: str = "frames") -> None:
        """Advances the progress report of the `stage` with that name, such as "Encoding".

        `done` is added to the amount finished and `expected` to the total. Both are counted in
        `unit`.
        """
        with self._lock:
            self._done[stage] += done
            self._total[stage] += expected
            if callable(self._shown):
                self._shown(stage, self._done[stage], self._total[stage])
            elif self._shown:
                if stage not in self._bars:
                    # Given None, tqdm draws only on a terminal or in a notebook.
                    self._bars[stage] = tqdm(desc=stage, unit=f" {unit}", leave=False, disable=None)
                self._bars[stage].total = self._total[stage]
                self._bars[stage].update(done)
                if done:
                    self._announce(stage, unit)

    def _announce(self, stage: str, unit: str) -> None:
        """Prints an estimate of a stage's remaining time, once, if the wait will be long.

        The rate is measured from the end of the first batch, so that compiling does not count.
        """
        now, done = time.monotonic(), self._done[stage]
        began, done_at_start = self._began.setdefault(stage, (now, done))
        if now - began > MEASURING_SECONDS and stage not in self._announced:
            left = self._total[stage] - done
            if (seconds := left * (now - began) / (done - done_at_start)) > LONG_WAIT_SECONDS:
                self._announced.add(stage)
                wait = f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min"
                self.say(f"{stage} {left} more {unit}: expect about {wait}.")

    def say(self, message: str) -> None:
        """Prints a line on stderr, but only if progress is being shown as bars."""
        if self._shown is True:
            tqdm.write(message, file=sys.stderr)

    def close(self) -> None:
        """Removes the bars. Threads that are still winding down draw no new ones."""
        with self._lock:
            self._shown = False
            for bar in reversed(self._bars.values()):
                bar.close()
