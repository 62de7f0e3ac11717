"""Writing files so that a reader never sees half of one."""

import contextlib
import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from framesel_jax.errors import InputError, first_line

PathLike = str | os.PathLike[str]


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


def protect_inputs(outputs: list[Path], inputs: list[Path]) -> None:
    """Refuses to go on if any output is an input, under whatever name."""
    for output in filter(Path.exists, outputs):
        for source in filter(Path.exists, inputs):
            if output.samefile(source):
                raise InputError(f"writing {output} would overwrite the input {source}")


def state(path: Path) -> tuple[int, ...]:
    """What the file system changes whenever a file is written or replaced."""
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def read_array(path: Path) -> np.ndarray:
    """A .npy file, mapped into memory. Pickled objects are refused."""
    try:
        return np.lib.format.open_memmap(path, "r")
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"cannot read {path} as a .npy array: {first_line(error)}") from None
