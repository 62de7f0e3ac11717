"""Writing files so that a reader never sees half of one."""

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
# A file's `state` and `digest` at one time.
Stamp = tuple[Sequence[int], str]


@contextlib.contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yields a temporary name, and moves it to `path` if the block succeeds."""
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_bytes(path: Path, data: bytes) -> None:
    """Writes `data` atomically."""
    with atomic(path) as temporary:
        temporary.write_bytes(data)


def write_json(path: Path, value: Any, indent: int | None = None) -> None:
    """Writes `value` atomically, as ASCII JSON that opens under any locale."""
    write_bytes(path, (json.dumps(value, indent=indent) + "\n").encode())


def read_json(path: Path) -> Any:
    """Reads a JSON file, or says why it cannot."""
    try:
        return json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None


def read_versioned(path: Path, kind: str, version: int) -> dict[str, Any]:
    """Reads one of our own JSON files, checking its `format`, and that it is not past `version`."""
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
    """32 hexadecimal digits that identify JSON-like `parts`."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def check_writable(folder: Path) -> None:
    """Refuses a folder that could not be made or written to. Nothing is made."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"cannot write to {folder}: {existing} is not a writable folder")


def protect_inputs(outputs: list[Path], inputs: list[Path]) -> None:
    """Refuses to go on if any output is an input, under whatever name."""
    for output in filter(Path.exists, outputs):
        for source in filter(Path.exists, inputs):
            if output.samefile(source):
                raise InputError(f"writing {output} would overwrite the input {source}")


def state(path: Path) -> tuple[int, ...]:
    """What the file system changes whenever a file, or one in a folder, is written or replaced."""
    if path.is_dir():
        return tuple(map(sum, zip(*map(state, _files_in(path)), strict=True)))
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def digest(path: Path) -> str:
    """The SHA-256 of a file or of a folder's files, remembered while they are untouched."""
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
    """What `matches` later compares `path` with."""
    return state(path), digest(path)


def matches(path: Path, earlier: Stamp) -> bool:
    """Whether `path` has the content that it had. Only a touched or copied file is read again."""
    return state(path) == tuple(earlier[0]) or digest(path) == earlier[1]


def is_private(folder: Path) -> bool:
    """Whether no other user can change what is in `folder`, or put another in its place."""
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
    """A .npy file, mapped into memory. Pickled objects are refused."""
    try:
        return np.lib.format.open_memmap(path, "r")
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"cannot read {path} as a .npy array: {first_line(error)}") from None


def lies_below(path: Path, root: Path) -> bool:
    """Whether `path` is inside `root`, after following every link."""
    return Path(os.path.realpath(path)).is_relative_to(root.resolve())
