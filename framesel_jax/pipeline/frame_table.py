"""`FrameTable`: the arrays measured for the frames of one video, in memory and in the cache."""

import threading
import time
from collections.abc import Collection
from pathlib import Path

import numpy as np

from framesel_jax.pipeline.cache import Entry
from framesel_jax.support.arrays import Arrays

FLUSH_SECONDS = 2.0


class FrameTable:
    """A table of named arrays, with one row for each frame that has been measured.

    Rows are looked up by frame number. If there is a cache entry, earlier rows are loaded from it
    and new rows are appended to it. Threads may share a table.

    Args:
      entry: the cache entry that stores the table, or None to keep it only in memory.
      column: the name under which the entry stores the table.
      names: the arrays to load from the cache. By default, all of them are loaded.
    """

    def __init__(self, entry: Entry | None, column: str, names: Collection[str] = ()) -> None:
        self._entry, self._column = entry, column
        # The buffers double in size when they are full. Their first `_count` rows are in use, and
        # the first `_saved` of those are already in the cache.
        self._buffers: Arrays = {"index": np.zeros(0, np.int64)}
        self._count = 0
        self._last_lookup: tuple[bytes, Arrays] | None = None
        self._lock = threading.RLock()
        self._flushed_at = time.monotonic()
        self._saved = 0
        self._names = names
        self._loaded_shards: set[Path] = set()

    @property
    def is_empty(self) -> bool:
        """Whether the table has no rows, either in memory or in the cache."""
        return not (self._count or (self._entry and self._entry.shards[self._column]))

    def missing(self, frames: np.ndarray) -> np.ndarray:
        """Returns those of the frame numbers `frames` that have no measurements in the table."""
        with self._lock:
            self._read()
            return frames[~np.isin(frames, self._buffers["index"][: self._count])]

    def get(self, frames: np.ndarray) -> Arrays:
        """Returns the measurements of the frame numbers `frames` [n], as named arrays [n, ...].

        The arrays are read-only, because all the questions on a video share them. A frame that has
        not been measured raises a `KeyError`.
        """
        with self._lock:
            self._read()
            if self._last_lookup is None or self._last_lookup[0] != frames.tobytes():
                index = self._buffers["index"][: self._count]
                order = np.argsort(index, kind="stable")
                if len(absent := self.missing(frames)):
                    raise KeyError(f"frame {absent[0]} has not been measured")
                rows = order[np.searchsorted(index, frames, sorter=order)]
                arrays = {name: buffer[rows] for name, buffer in self._buffers.items()}
                del arrays["index"]
                for array in arrays.values():
                    array.setflags(write=False)
                self._last_lookup = frames.tobytes(), arrays
            return dict(self._last_lookup[1])

    def add(self, frames: np.ndarray, **arrays: np.ndarray) -> None:
        """Stores new measurements of the frame numbers `frames` [n], skipping any already stored.

        Each of the named `arrays` [n, ...] has one row for each frame.
        """
        with self._lock:
            if (new := np.isin(frames, self.missing(frames))).any():
                arrays["index"] = frames
                self._append({name: rows[new] for name, rows in arrays.items()})
            if time.monotonic() - self._flushed_at > FLUSH_SECONDS:
                self.flush()

    def flush(self) -> None:
        """Saves the frames' measurements that are not yet on disk, if a cache is in use."""
        with self._lock:
            unsaved = slice(self._saved, self._count)
            if self._entry and self._saved < self._count:
                rows = {name: buffer[unsaved] for name, buffer in self._buffers.items()}
                self._loaded_shards.add(self._entry.write(self._column, rows))
            self._saved, self._flushed_at = self._count, time.monotonic()

    def _read(self) -> None:
        """Loads from the disk cache the frames' measurements that are not yet in memory.

        Loading waits until a table is used, because a later question on the same video needs only a
        few of the video's tables.
        """
        if self._entry and not self._loaded_shards.issuperset(self._entry.shards[self._column]):
            self.flush()
            known = self._loaded_shards
            self._loaded_shards = known | set(self._entry.shards[self._column])
            for shard in self._entry.read(self._column, known):
                self._append({name: shard[name] for name in ("index", *(self._names or shard))})
            self._saved = self._count

    def _append(self, arrays: Arrays) -> None:
        start = self._count
        self._count = start + len(arrays["index"])
        for name, rows in arrays.items():
            buffer = self._buffers.get(name, rows[:0])
            if len(buffer) < self._count:  # Pages that are never written cost no memory.
                grown = np.empty((2 * self._count, *rows.shape[1:]), buffer.dtype)
                grown[:start] = buffer[:start]
                buffer = self._buffers[name] = grown
            buffer[start : self._count] = rows
