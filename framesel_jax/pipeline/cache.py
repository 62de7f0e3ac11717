"""The disk cache of per-frame arrays, stored as append-only safetensors files called shards.

A shard is written atomically and named by the hash of its content. So processes need no locks, a
killed run keeps what it had flushed, and damage is always noticed. Failing to write is never an
error.
"""

import collections
import contextlib
import hashlib
import json
import logging
import math
import os
import re
import threading
import time
from collections.abc import Container, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import platformdirs
import safetensors.numpy

from framesel_jax.support import files
from framesel_jax.support.arrays import Arrays
from framesel_jax.support.errors import InputError
from framesel_jax.support.startup_cache import NOTHING_KEPT, StartupCache

# Each folder's name has the version of its format, so that releases with different formats never
# read each other's files.
FRAMES_FOLDER = "frames-v1"
COMPILED_FOLDER = "compiled-v1"
LIBRARY_FOLDER = "library-v1"
DEFAULT_MAX_GB = 10.0
# A full cache is trimmed to this share below its cap, so that the next videos can be written
# without listing the folder again.
SLACK = 0.1
_ENTRY = re.compile(r"[0-9a-f]{32}")
_OUR_FILE = re.compile(r"[\w-]+\.[0-9a-f]{32}\.safetensors|entry\.json|\.[0-9a-f]{32}\.tmp")
_COMPILED_FILE = re.compile(r".+-[0-9a-f]{64}-(cache|atime|kept)|\.lockfile")

_log = logging.getLogger(__name__)
# For each (folder, cap), the bytes that may still be written before the folder is listed again.
_room: dict[tuple[Path, float], float] = collections.defaultdict(float)
_trimming = threading.Lock()


class Listing(NamedTuple):
    """A summary of one cache entry, which holds what one model measured in one video.

    Attributes:
      folder: the entry's folder.
      video: the name of the video.
      scorer: the name of the model or other evidence.
      size: the entry's size in bytes.
      used: when it was last used, in seconds since the epoch.
    """

    folder: Path
    video: str
    scorer: str
    size: int
    used: float


class Cache:
    """A folder that keeps embeddings, scores and other measurements for later runs.

    Args:
      folder: by default $FRAMESEL_CACHE_DIR, or the user's cache folder.
      max_gb: beyond this size the least recently used videos are dropped. By default
        $FRAMESEL_CACHE_GB, or 10.
      tokens: whether to keep the ViT tokens of an image-text matching (ITM) model too, so that a
        new question needs no ViT pass. They take 724 kB a frame for BLIP-2.
      startup: where compiled programs are kept. The commands that run only briefly set it, so
        that they start faster.
    """

    def __init__(
        self,
        folder: files.PathLike | None = None,
        max_gb: float | None = None,
        tokens: bool = False,
        startup: StartupCache = NOTHING_KEPT,
    ) -> None:
        folder = folder or os.environ.get("FRAMESEL_CACHE_DIR")
        self.folder = Path(folder or platformdirs.user_cache_dir("framesel_jax")).expanduser()
        cap = os.environ.get("FRAMESEL_CACHE_GB", DEFAULT_MAX_GB) if max_gb is None else max_gb
        try:
            self.max_bytes = float(cap) * 1e9
        except ValueError:
            self.max_bytes = math.nan
        if not self.max_bytes >= 0:
            raise InputError(f"the cache's size cap must be a number of gigabytes, got {cap!r}")
        self.tokens, self.startup = tokens, startup
        self._warned = False

    def __eq__(self, other: object) -> bool:
        limits = self.max_bytes, self.tokens
        return isinstance(other, Cache) and (self.folder, *limits) == (
            other.folder,
            other.max_bytes,
            other.tokens,
        )

    def __hash__(self) -> int:
        return hash(self.folder)

    def entry(self, key: Sequence[str], video: str, scorer: str) -> "Entry":
        """Returns the cache's folder for one model's measurements of one video, as an `Entry`.

        The strings in `key`, such as the video's content hash and the model's version, decide which
        folder it is. `video` and `scorer` are the names that are shown for it when the cache is
        listed.
        """
        return Entry(self, self.folder / FRAMES_FOLDER / files.fingerprint(*key), video, scorer)

    def listings(self) -> list[Listing]:
        """Returns a summary of every entry, with the most recently used first."""
        found = []
        for folder in _matching(self.folder / FRAMES_FOLDER, _ENTRY):
            names = {}
            with contextlib.suppress(OSError, TypeError, ValueError):
                names = dict(json.loads((folder / "entry.json").read_bytes()))
            video, scorer = (str(names.get(name, "?")) for name in ("video", "scorer"))
            with contextlib.suppress(OSError):  # Another process may be removing it.
                size = _size(_matching(folder, _OUR_FILE))
                found.append(Listing(folder, video, scorer, size, folder.stat().st_mtime))
        return sorted(found, key=lambda listing: -listing.used)

    def compiled_size(self) -> int:
        """Returns the size in bytes of the compiled programs that the command line has stored."""
        return _size(_matching(self.folder / COMPILED_FOLDER, _COMPILED_FILE))

    def library_size(self) -> int:
        """Returns the size in bytes of the search indexes, which do not count towards the cap."""
        return _size(_matching(self.folder / LIBRARY_FOLDER, _OUR_FILE))

    def trim(self, written: int) -> None:
        """Keeps the cache within its size cap, by deleting the least recently used entries.

        `written` is the number of bytes that the caller has just added. The folder's size is
        measured again only when this process has filled the free space that it last found, or has
        written a tenth of the cap, since other processes may be writing too.
        """
        with _trimming:
            _room[self.folder, self.max_bytes] -= written
            if _room[self.folder, self.max_bytes] >= 0:
                return
            listings = self.listings()
            size = sum(listing.size for listing in listings)
            target = size if size <= self.max_bytes else (1 - SLACK) * self.max_bytes
            while listings and size > (target if len(listings) > 1 else self.max_bytes):
                oldest = listings.pop()
                _remove(oldest.folder, _OUR_FILE)
                size -= oldest.size
            _room[self.folder, self.max_bytes] = min(self.max_bytes - size, SLACK * self.max_bytes)

    def clear(self) -> None:
        """Empties the cache: deletes its measurements, compiled programs and search indexes.

        Files in the folder that this package did not write are left alone.
        """
        for listing in self.listings():
            _remove(listing.folder, _OUR_FILE)
        _remove(self.folder / COMPILED_FOLDER, _COMPILED_FILE)
        _remove(self.folder / LIBRARY_FOLDER, _OUR_FILE)

    def warn_unwritable(self, error: OSError) -> None:
        """Logs a warning, the first time only, that the cache cannot be written."""
        if not self._warned:
            _log.warning("cannot write the cache in %s: %s", self.folder, error.strerror)
        self._warned = True


class Entry:
    """The folder in the cache that keeps one model's measurements of one video.

    It holds named tables, such as the frames' features or the scores for one question. The methods
    call a table's name its `column`. A table is stored as several safetensors files, each with some
    of its rows, so that adding rows never rewrites a file.
    """

    def __init__(self, cache: Cache, folder: Path, video: str, scorer: str) -> None:
        self.cache, self.folder = cache, folder
        self._names = {"video": video, "scorer": scorer}
        self.bytes_written = 0
        self.rescan()
        self._mark_used()

    def rescan(self) -> None:
        """Lists this entry's folder again, to find files that other threads or processes wrote."""
        self.shards: dict[str, list[Path]] = collections.defaultdict(list)
        for path in _matching(self.folder, _OUR_FILE):
            self.shards[path.name.partition(".")[0]].append(path)

    def read(self, column: str, known: Container[Path] = ()) -> Iterator[Arrays]:
        """Yields the named arrays in each cached file of the table whose name is `column`.

        Files whose paths are in `known` are skipped, as the caller has already read them. A file
        whose content does not match the hash in its name is damaged, and is deleted and skipped.
        """
        for path in [path for path in self.shards[column] if path not in known]:
            try:
                data = path.read_bytes()
                if path.name != _shard_name(column, data):
                    path.unlink()
                    continue
            except OSError:
                continue
            yield safetensors.numpy.load(data)

    def write(self, column: str, arrays: Arrays, room: float = 1.0) -> Path:
        """Adds `arrays` to the cached table named `column` as a new file, and returns its path.

        `room` is the share, from 0 to 1, of the cache's size cap that all the writes through this
        object may fill together. If this write would exceed it, nothing is written.
        """
        data = safetensors.numpy.save(arrays)
        path = self.folder / _shard_name(column, data)
        if self.bytes_written + len(data) > room * self.cache.max_bytes:
            return path
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not self.bytes_written:
                files.write_json(self.folder / "entry.json", self._names)
            files.write_bytes(path, data)
            self.shards[column].append(path)
            self.bytes_written += len(data)
        except OSError as error:
            self.cache.warn_unwritable(error)
        self._mark_used()
        return path

    def _mark_used(self) -> None:
        # The file system's own clock ticks in milliseconds, so two uses in a row could tie.
        with contextlib.suppress(OSError):
            os.utime(self.folder, ns=(time.time_ns(),) * 2)


def _shard_name(column: str, data: bytes) -> str:
    return f"{column}.{hashlib.sha256(data).hexdigest()[:32]}.safetensors"


def _matching(folder: Path, pattern: re.Pattern[str]) -> list[Path]:
    """Returns the sorted paths in `folder` whose names match `pattern`, except symbolic links."""
    try:
        return sorted(
            p for p in folder.iterdir() if pattern.fullmatch(p.name) and not p.is_symlink()
        )
    except OSError:
        return []


def _size(paths: list[Path]) -> int:
    return sum(path.stat().st_size for path in paths)


def _remove(folder: Path, pattern: re.Pattern[str]) -> None:
    """Deletes the files in `folder` that match `pattern`, and then the folder if it is empty."""
    with contextlib.suppress(OSError):
        for path in _matching(folder, pattern):
            path.unlink(missing_ok=True)
        folder.rmdir()  # Fails, as it should, if someone else's file is in it.
