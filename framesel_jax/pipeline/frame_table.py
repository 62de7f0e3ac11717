"""Per-frame arrays of one video, in memory and in the cache."""

import threading
import time
from collections.abc import Collection
from pathlib import Path

import numpy as np

from framesel_jax.pipeline.cache import Entry
from framesel_jax.support.arrays import Arrays

FLUSH_SECONDS = 2.0


class FrameTable:
    """Arrays by frame number, appended to a cache entry if there is one. Threads may share it.

    Args:
      entry: where it is cached, or None.
      column: its name there.
      names: the arrays to load, if not all that the column holds.
    """

    def __init__(self, entry: Entry | None, column: str, names: Collection[str] = ()) -> None:
        self._entry, self._column = entry, column
        # Buffers that double, of which the first `_count` rows are used and `_saved` are on disk.
        self._buffers: Arrays = {"index": np.zeros(0, np.int64)}
        self._count = 0
        self._gathered: tuple[bytes, Arrays] | None = None
        self._lock, self._flushed = threading.RLock(), time.monotonic()
        self._saved, self._names = 0, names
        self._known: set[Path] = set()

    @property
    def is_empty(self) -> bool:
        """Whether it has no row, in memory or in the cache."""
        return not (self._count or (self._entry and self._entry.shards[self._column]))

    def missing(self, frames: np.ndarray) -> np.ndarray:
        """Those of `frames` that have no row."""
        with self._lock:
            self._read()
            return frames[~np.isin(frames, self._buffers["index"][: self._count])]

    def get(self, frames: np.ndarray) -> Arrays:
        """Each array's rows [n, ...] at `frames`, read-only: a video's questions share them."""
        with self._lock:
            self._read()
            if self._gathered is None or self._gathered[0] != frames.tobytes():
                index = self._buffers["index"][: self._count]
                order = np.argsort(index, kind="stable")
                if len(absent := self.missing(frames)):
                    raise KeyError(f"frame {absent[0]} has not been measured")
                rows = order[np.searchsorted(index, frames, sorter=order)]
                arrays = {name: buffer[rows] for name, buffer in self._buffers.items()}
                del arrays["index"]
                for array in arrays.values():
                    array.setflags(write=False)
                self._gathered = frames.tobytes(), arrays
            return dict(self._gathered[1])

    def add(self, frames: np.ndarray, **arrays: np.ndarray) -> None:
        """Adds rows [n, ...] for those of `frames` [n] that are new."""
        with self._lock:
            if (new := np.isin(frames, self.missing(frames))).any():
                arrays["index"] = frames
                self._append({name: rows[new] for name, rows in arrays.items()})
            if time.monotonic() - self._flushed > FLUSH_SECONDS:
                self.flush()

    def flush(self) -> None:
        """Writes the rows added since the last flush."""
        with self._lock:
            unsaved = slice(self._saved, self._count)
            if self._entry and self._saved < self._count:
                rows = {name: buffer[unsaved] for name, buffer in self._buffers.items()}
                self._known.add(self._entry.write(self._column, rows))
            self._saved, self._flushed = self._count, time.monotonic()

    def _read(self) -> None:
        """Loads the cached rows on first use, since a later question needs few of its tables."""
        if self._entry and not self._known.issuperset(self._entry.shards[self._column]):
            self.flush()
            known, self._known = self._known, self._known | set(self._entry.shards[self._column])
            for shard in self._entry.read(self._column, known):
                self._append({name: shard[name] for name in ("index", *(self._names or shard))})
            self._saved = self._count

    def _append(self, arrays: Arrays) -> None:
        start, self._count = self._count, self._count + len(arrays["index"])
        for name, rows in arrays.items():
            buffer = self._buffers.get(name, rows[:0])
            if len(buffer) < self._count:  # Pages that are never written cost no memory.
                grown = np.empty((2 * self._count, *rows.shape[1:]), buffer.dtype)
                grown[:start] = buffer[:start]
                buffer = self._buffers[name] = grown
            buffer[start : self._count] = rows
