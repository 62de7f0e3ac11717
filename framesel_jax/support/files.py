"""File helpers: atomic writes, checked reads, content hashes and checks on paths."""

import contextlib
import functools
import hashlib
import json
import os
import stat
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from framesel_jax.support.errors import InputError, first_line

PathLike = str | os.PathLike[str]
# A record of a file's `state` and `digest`, from which a later change can be detected.
Stamp = tuple[Sequence[int], str]


@contextlib.contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A context manager that writes the file `path` so that no reader sees it half-written.

    It yields a temporary path to write to. If the `with` statement ends without an error, that file
    is moved to `path`, and otherwise it is deleted.
    """
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_bytes(path: Path, data: bytes) -> None:
    """Writes `data` to `path` through a temporary file, so that no reader sees it half-written."""
    with atomic(path) as temporary:
        temporary.write_bytes(data)


def write_json(path: Path, value: Any, indent: int | None = None) -> None:
    """Writes `value` atomically, as ASCII JSON that opens under any locale."""
    write_bytes(path, (json.dumps(value, indent=indent) + "\n").encode())


def read_json(path: Path) -> Any:
    """Reads a JSON file, or raises an `InputError` that says why it cannot."""
    try:
        return json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None


def read_versioned(path: Path, kind: str, version: int) -> dict[str, Any]:
    """Reads a JSON file that this package wrote.

    It is refused unless its "format" is `kind` and its "version" is from 1 to `version`.
    """
    content = read_json(path)
    if not isinstance(content, dict) or content.get("format") != kind:
        raise InputError(f"{path} is not a {kind} file")
    if content.get("version") not in range(1, version + 1):
        raise InputError(
            f"{path} has format version {content.get('version')}, and this release reads up to "
            f"{version}; upgrade framesel_jax"
        )
    return content


def fingerprint(*parts: Any) -> str:
    """Returns a hash of JSON-serialisable `parts`, as 32 hexadecimal digits."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def check_writable(folder: Path) -> None:
    """Refuses a folder that could not be made or written to. Nothing is made."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"cannot write to {folder}: {existing} is not a writable folder")


def protect_inputs(outputs: list[Path], inputs: list[Path]) -> None:
    """Refuses any output path that is the same file as an input, even through a link."""
    for output in filter(Path.exists, outputs):
        for source in filter(Path.exists, inputs):
            if output.samefile(source):
                raise InputError(f"writing {output} would overwrite the input {source}")


def state(path: Path) -> tuple[int, ...]:
    """Returns a file's inode number, size and timestamps, which change whenever it is written.

    For a folder, each of these numbers is summed over the files directly inside it.
    """
    if path.is_dir():
        return tuple(map(sum, zip(*map(state, _files_in(path)), strict=True)))
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def digest(path: Path) -> str:
    """Returns a SHA-256 hash of a file, or of the names and contents of a folder's files.

    The hash is remembered for as long as the `state` of `path` stays the same.
    """
    return _digest(path.absolute(), state(path))


@functools.lru_cache(maxsize=4096)
def _digest(path: Path, state: tuple[int, ...]) -> str:
    if path.is_dir():
        return fingerprint([(file.name, digest(file)) for file in _files_in(path)])
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _files_in(folder: Path) -> list[Path]:
    return sorted(filter(Path.is_file, folder.iterdir()))


def stamp(path: Path) -> Stamp:
    """Returns the file metadata and content hash of `path`, so a later change can be detected."""
    return state(path), digest(path)


def matches(path: Path, earlier: Stamp) -> bool:
    """Returns whether the file or folder at `path` still has the content that it had `earlier`.

    `earlier` is the pair of file metadata and content hash that `stamp` returned then. The content
    is read only if the inode, size or timestamps differ, as after the file is touched or copied.
    """
    return state(path) == tuple(earlier[0]) or digest(path) == earlier[1]


def is_private(folder: Path) -> bool:
    """Returns whether no other user can change what is in `folder`, or replace the folder."""
    if not hasattr(os, "getuid"):
        return True
    for path in (folder := folder.resolve(), *folder.parents):
        status = path.stat()
        # Many systems give each user a group of their own, under the user's number.
        shared_group = stat.S_IWGRP if path == folder or status.st_gid != os.getuid() else 0
        sticky = path != folder and status.st_mode & stat.S_ISVTX
        open_to_others = status.st_mode & (stat.S_IWOTH | shared_group) and not sticky
        if open_to_others or status.st_uid not in (0, os.getuid()):
            return False
    return True


def read_array(path: Path) -> np.ndarray:
    """Opens a .npy file as a read-only memory map. Pickled objects are refused."""
    try:
        return np.lib.format.open_memmap(path, "r")
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"cannot read {path} as a .npy array: {first_line(error)}") from None


def lies_below(path: Path, root: Path) -> bool:
    """Returns whether `path` is inside `root`, after following every symbolic link."""
    return Path(os.path.realpath(path)).is_relative_to(root.resolve())
