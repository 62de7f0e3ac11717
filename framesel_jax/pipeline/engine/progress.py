"""Telling the user how far a run has come."""

import collections
import sys
import threading
import time
from collections.abc import Callable

from tqdm import tqdm

from framesel_jax.support.errors import InputError

MEASURING_SECONDS, LONG_WAIT_SECONDS = 3, 15
# Called with a stage's name, how much of it is done, and how much is known to be needed so far.
Callback = Callable[[str, int, int], object]


class Progress:
    """Counts each stage's work, for a callback or for a bar on stderr. Threads may share it."""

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
        """Adds work that is `done`, or newly `expected`."""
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
        """Says once how long the rest will take, at the rate since the first batch compiled."""
        now, done = time.monotonic(), self._done[stage]
        began, at_first = self._began.setdefault(stage, (now, done))
        if now - began > MEASURING_SECONDS and stage not in self._announced:
            left = self._total[stage] - done
            if (seconds := left * (now - began) / (done - at_first)) > LONG_WAIT_SECONDS:
                self._announced.add(stage)
                wait = f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min"
                self.say(f"{stage} {left} more {unit}: expect about {wait}.")

    def say(self, message: str) -> None:
        """Prints a line on stderr, if bars are what was asked for."""
        if self._shown is True:
            tqdm.write(message, file=sys.stderr)

    def close(self) -> None:
        """Removes the bars. Threads that are still winding down draw no new ones."""
        with self._lock:
            self._shown = False
            for bar in reversed(self._bars.values()):
                bar.close()
