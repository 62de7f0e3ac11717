"""A disk cache that lets commands start quickly: compiled programs, text weights, video indexes.

JAX's own compilation cache still traces a function in order to find its program, which takes longer
than a whole question about a cached video should. The cache's folder holds executable code, so no
other user may be able to write to it. A damaged file is made again.
"""

import contextlib
import dataclasses
import functools
import hashlib
import json
import os
import pickle
import threading
import uuid
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar, cast

import jax
import numpy as np

from framesel_jax.support import files, hardware
from framesel_jax.support.arrays import Arrays, is_traced

MAX_BYTES = 600_000_000
# A CPU uses arrays that are aligned like this without copying them.
ALIGNMENT = 64
Value = TypeVar("Value")


@dataclasses.dataclass(frozen=True)
class StartupCache:
    """A disk cache of arrays, objects and compiled programs, which lets commands start quickly.

    Each is stored in `folder` under a key. If `folder` is None, nothing is stored and everything is
    made anew.
    """

    folder: Path | None = None

    def has(self, *key: object) -> bool:
        """Returns whether something is stored under `key`."""
        return self.folder is not None and _path(self.folder, key).exists()

    def arrays(self, make: Callable[[], Arrays], *key: object) -> Arrays:
        """Returns the dict of arrays that is cached on disk under `key`, memory-mapped.

        If there is none, or it is damaged, this calls `make`, and stores and returns its result.
        """
        if self.folder is None:
            return make()
        with contextlib.suppress(OSError, ValueError, TypeError):
            return _read(_path(self.folder, key))
        _write(_path(self.folder, key), arrays := make())
        return arrays

    def value(self, make: Callable[[], Value], *key: object) -> Value:
        """Returns the pickled object under `key`, or else calls `make` and stores its result."""
        if self.folder is None:
            return make()
        found = self.arrays(lambda: {"": np.frombuffer(pickle.dumps(make()), np.uint8)}, *key)
        return cast(Value, pickle.loads(found[""].data))

    @functools.cache  # noqa: B019
    def jit(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Returns `function` compiled by JAX, with its program cached on disk for later processes.

        Those then skip both tracing and compiling. `function` must return one array and run only
        this package's code, since a change to other code would go unnoticed. Without a cache
        folder, with several devices, or under a JAX trace, plain `jax.jit` is used.
        """
        jitted = jax.jit(function)
        loaded: dict[object, Any] = {}
        loading = threading.Lock()

        def call(*arguments: Any) -> Any:
            if self.folder is None or jax.device_count() > 1 or is_traced(arguments):
                return jitted(*arguments)
            leaves, structure = jax.tree.flatten(arguments)
            key = (structure, tuple(map(jax.typeof, leaves)), hardware.current())
            with loading:
                if key not in loaded:
                    loaded[key] = self._program(function, arguments, key)
            return loaded[key](*leaves)

        return call

    def _program(self, function: Callable[..., Any], arguments: Any, key: object) -> Any:
        """Returns `function` compiled for `arguments`, from the disk cache if it is there.

        Otherwise it is compiled and stored. The program is called with the arguments' pytree
        leaves. `key` describes their structure and types and the hardware, and tells cached
        programs apart.
        """
        from jax.experimental.serialize_executable import deserialize_and_load, serialize

        leaves, structure = jax.tree.flatten(arguments)

        def flat(*leaves: Any) -> Any:
            return function(*jax.tree.unflatten(structure, leaves))

        # A program from JAX's compilation cache cannot be serialised. A unique name avoids a hit.
        flat.__name__ = f"kept_{uuid.uuid4().hex}"
        key = (function.__name__, key, jax.enable_x64.value, jax.default_matmul_precision.value)
        code = self.value(lambda: serialize(jax.jit(flat).lower(*leaves).compile())[0], key)
        inputs = jax.tree.structure((tuple(leaves), {}))
        return deserialize_and_load(code, inputs, jax.tree.structure(0))


NOTHING_KEPT = StartupCache()


def _path(folder: Path, key: object) -> Path:
    digest = hashlib.sha256(repr((key, _environment())).encode()).hexdigest()
    return folder / f"startup-{digest}-kept"


@functools.cache
def _environment() -> tuple[Any, ...]:
    """Returns what a stored program depends on apart from its arguments.

    That is the state of the source files that the programs are traced from, the versions of JAX
    and its back end, the kind of device, and XLA's flags.
    """
    package = Path(__file__).parents[1]
    parts = (package / part for part in ("support", "core", "selectors", "encoders", "video"))
    code = [files.state(path) for part in parts for path in sorted(part.rglob("*.py"))]
    device = jax.local_devices()[0]
    versions = (jax.__version__, jax.lib.__version__, device.client.platform_version)
    return code, versions, device.device_kind, hardware.cpu_features(), os.environ.get("XLA_FLAGS")


def _read(path: Path) -> Arrays:
    """Returns the named arrays in the cache file at `path`, memory-mapped.

    A wrong checksum raises a `ValueError`. The file's modification time is updated, so that the
    cache evicts it last.
    """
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
    """Writes the named `arrays` to the cache file at `path`, and ignores a failure to write.

    It then deletes the cache's least recently used files until the rest fit in `MAX_BYTES`. Arrays
    that alone exceed that size are not stored. The file has one line of JSON with a checksum and
    the layout, and then the arrays' aligned bytes.
    """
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
