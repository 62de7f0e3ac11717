"""Compiled programs and converted weights, kept on disk so that a later command starts at once.

JAX's own cache still traces a function in order to find its program, which takes longer than a
whole later question should. Nothing is kept unless `keep_in` names a folder, as the command line
does. That folder holds code, so it must be private. A file that is damaged is made again.
"""

import contextlib
import functools
import hashlib
import json
import os
import pickle
import sys
import uuid
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar, cast

import jax
import numpy as np

from framesel_jax.core import hardware
from framesel_jax.core.pytree import is_traced
from framesel_jax.storage import files

MAX_BYTES = 600_000_000
# A CPU uses arrays that are aligned like this without copying them.
ALIGNMENT = 64
Value = TypeVar("Value")
_folder: Path | None = None
_videos = False


def keep_in(folder: Path | None, videos: bool = False) -> None:
    """Turns keeping on or off for this process; with `videos`, also of what opening one finds."""
    global _folder, _videos
    _folder, _videos = folder, videos


def about(path: Path, name: str, make: Callable[[], Value]) -> Value:
    """`make()`, kept for as long as the file at `path` is untouched."""
    if not _videos:
        return make()
    found = Arrays(name, str(path), files.state(path), sys.modules["av"].__version__).get(
        lambda: {"value": np.frombuffer(pickle.dumps(make()), np.uint8)}
    )
    return cast(Value, pickle.loads(found["value"].data))


class Arrays:
    """Named arrays that are slow to make, under a `name` and whatever else decides them."""

    def __init__(self, name: str, *key: object) -> None:
        self._name, self._key = name, key

    def exists(self) -> bool:
        """Whether they were made and kept before."""
        return _folder is not None and self._path().exists()

    def get(self, make: Callable[[], Mapping[str, np.ndarray]]) -> Mapping[str, np.ndarray]:
        """The kept arrays, mapped into memory; or else those from `make`."""
        if _folder is None:
            return make()
        with contextlib.suppress(OSError, ValueError, TypeError):
            return _read(self._path())
        _write(self._path(), arrays := make())
        return arrays

    def _path(self) -> Path:
        assert _folder is not None
        digest = hashlib.sha256(repr((self._key, _environment())).encode()).hexdigest()
        return _folder / f"{self._name}-{digest}-kept"


def program(function: Callable[..., Any]) -> Callable[..., Any]:
    """`jax.jit`, for a function that has only this package's code and returns plain containers."""
    jitted, loaded = jax.jit(function), {}

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        if _folder is None or jax.device_count() > 1 or is_traced(arguments):
            return jitted(*arguments)
        leaves, structure = jax.tree.flatten(arguments)
        key = (structure, tuple(map(jax.typeof, leaves)), hardware.current())
        if key not in loaded:
            loaded[key] = _load(function, arguments, key)
        return loaded[key](*leaves)

    return call


def _load(
    function: Callable[..., Any], arguments: tuple[Any, ...], key: tuple[Any, ...]
) -> Callable[..., Any]:
    from jax.experimental import serialize_executable

    (leaves, structure), fresh = jax.tree.flatten(arguments), []

    def make() -> dict[str, np.ndarray]:
        def flat(*leaves: Any) -> Any:
            return function(*jax.tree.unflatten(structure, leaves))

        # What comes from JAX's own cache cannot be written out again; a new name misses it.
        flat.__name__ = f"kept_{uuid.uuid4().hex}"
        fresh.append(jax.jit(flat).lower(*leaves).compile())
        code, _, results = serialize_executable.serialize(fresh[0])
        parts = {"code": code, "results": results.serialize_using_proto()}
        return {name: np.frombuffer(data, np.uint8) for name, data in parts.items()}

    settings = [
        jax.config.values[name] for name in ("jax_enable_x64", "jax_default_matmul_precision")
    ]
    found = Arrays(function.__name__.strip("_"), key, settings).get(make)
    if fresh:
        return fresh[0]
    registry, inputs = jax.tree_util.default_registry, jax.tree.structure((tuple(leaves), {}))
    results = jax.tree_util.PyTreeDef.deserialize_using_proto(registry, found["results"].tobytes())
    return serialize_executable.deserialize_and_load(found["code"].tobytes(), inputs, results)


@functools.cache
def _environment() -> tuple[Any, ...]:
    """Everything outside a program's arguments that it depends on, this package's code included."""
    package = Path(__file__).parents[1]
    parts = (package / part for part in ("core", "selectors", "encoders", "evidence", "video"))
    code = [files.state(path) for part in parts for path in sorted(part.glob("*.py"))]
    device = jax.local_devices()[0]
    versions = (jax.__version__, jax.lib.__version__, device.client.platform_version)
    return code, versions, device.device_kind, hardware.cpu_features(), os.environ.get("XLA_FLAGS")


def _read(path: Path) -> dict[str, np.ndarray]:
    with path.open("rb") as file:
        checksum, layout = json.loads(file.readline())
        data = np.asarray(np.memmap(file, np.uint8, "r", offset=file.tell()))
    if zlib.crc32(data.data) != checksum:
        raise ValueError(f"{path} is damaged")
    os.utime(path)
    return {
        name: data[start:end].view(dtype).reshape(shape)
        for name, dtype, shape, start, end in layout
    }


def _write(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    blocks, layout, size, checksum = [], [], 0, 0
    for name, array in arrays.items():
        layout.append((name, array.dtype.name, array.shape, size, size + array.nbytes))
        for block in (np.ravel(array).view(np.uint8).data, bytes(-array.nbytes % ALIGNMENT)):
            blocks.append(block)
            size, checksum = size + len(block), zlib.crc32(block, checksum)
    header = json.dumps([checksum, layout]).encode()
    if size > MAX_BYTES:
        return
    with contextlib.suppress(OSError):
        with files.atomic(path) as temporary, temporary.open("wb") as file:
            file.writelines([header, b" " * (-(len(header) + 1) % ALIGNMENT), b"\n", *blocks])
        size = 0
        for other in sorted(path.parent.glob("*-kept"), key=lambda each: -each.stat().st_mtime):
            if (size := size + other.stat().st_size) > MAX_BYTES:
                other.unlink()
