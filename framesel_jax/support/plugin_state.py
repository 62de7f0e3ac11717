"""Fingerprints what a user's plug-in depends on beyond its own file: helper modules and weights.

A resumed run compares the fingerprint, so that it never mixes old results with new ones.
"""

import ast
import contextlib
import functools
import hashlib
import inspect
import os
import site
import sys
import sysconfig
import weakref
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import jax
import numpy as np

from framesel_jax.support import files, plugins

# A text or path that names such a file, or a folder of them, is taken to name weights.
WEIGHT_SUFFIXES = {
    *(".safetensors", ".npy", ".npz", ".pt", ".pth", ".bin", ".ckpt", ".msgpack"),
    *(".onnx", ".gguf", ".h5", ".pkl", ".joblib"),
}
# Attributes and containers are followed this deep.
MAX_DEPTH = 12
MAX_PATH_LENGTH = 1024
# By an object's id, the attributes that held something when it was first fingerprinted.
_FILLED: dict[int, list[str]] = {}


def fingerprint(code: Iterable[Any]) -> str | None:
    """Returns a hash of the model weights and helper modules that a user's plug-ins depend on.

    `code` holds the plug-ins: functions, classes or objects, such as scorers. A resumed run
    compares the hash, so that it never mixes old results with new ones. Weights are the arrays,
    tensors and floats that the plug-ins' attributes, closures and globals lead to, and the weight
    files that they name. The modules are those that their files import, unless they are installed.
    The result is None if `code` holds nothing that a user wrote.
    """
    walk = _Walk()
    for each in code:
        walk.visit(each, 0, None)
    if not walk.sources:
        return None
    modules = sorted(map(files.digest, _with_imports(walk.sources)))
    return files.fingerprint(walk.digest.hexdigest(), modules)[:16]


class _Walk:
    """Follows the objects that a user's plug-in refers to, so that a change in it can be detected.

    It adds the floats, arrays and model weight files that it finds to the hash `digest`, and
    collects in `sources` the user's Python files that define the objects.
    """

    def __init__(self) -> None:
        self.digest = hashlib.sha256()
        self.sources: set[Path] = set()
        self._seen: dict[int, object] = {}

    def visit(self, value: Any, depth: int, beside: Path | None) -> None:
        """Hashes the floats, arrays and weight files in `value` and the objects it refers to.

        It also notes the user's Python files that define them. `depth` is the number of references
        followed so far, which is limited to `MAX_DEPTH`. A string may name a weight file relative
        to the working directory or to `beside`, the folder of the user's code that led here.
        """
        if isinstance(value, float):
            self.digest.update(repr(value).encode())
        elif isinstance(value, str | os.PathLike):
            for file in _weight_files(os.fspath(value), beside):
                self.digest.update(files.digest(file).encode())
        elif depth <= MAX_DEPTH and id(value) not in self._seen:
            self._seen[id(value)] = value
            if (source := _users_source(value)) is not None:
                self.sources.add(source)
                beside = source.parent
            if (array := _as_array(value)) is not None:
                self.digest.update(array.tobytes())
            else:
                for part in _parts_of(value, is_users=source is not None):
                    self.visit(part, depth + 1, beside)


def _as_array(value: Any) -> np.ndarray | None:
    if isinstance(value, type) or not hasattr(type(value), "__array__"):
        return None
    if hasattr(value, "detach"):  # A PyTorch tensor may be on a GPU, or of a type that NumPy lacks.
        value = value.detach().cpu().float()
    with contextlib.suppress(TypeError):  # A random key of JAX is no plain array.
        array = np.asarray(value)
        return None if array.dtype == object else array
    return None


def _parts_of(value: Any, is_users: bool) -> list[Any]:
    """Returns the objects inside `value` that should be searched next for a plug-in's weights.

    These are, for example, a container's items or a wrapper's function. `is_users` says whether a
    user's own file defines `value` or its class. Only then are its attributes, or a function's
    globals and closure, included.
    """
    if isinstance(value, Mapping):
        return list(value.values())
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if inspect.ismethod(value):
        return [value.__func__, value.__self__]
    if inspect.isfunction(value) and is_users:
        return _referred_to(value)
    if isinstance(value, type):
        return [*vars(value).values(), *value.__bases__] if is_users else []
    if isinstance(value, ModuleType) or plugins.is_ours(type(value)):
        return []
    if hasattr(type(value), "state_dict") and not is_users:
        return [value.state_dict()]
    if is_users:
        return [*_attributes(value), type(value)]
    if not jax.tree_util.all_leaves([value]):  # Such as a module of Flax.
        return list(jax.tree.leaves(value))
    # A function that a library has wrapped, as `jax.jit` does, is found through `__wrapped__`.
    return [getattr(value, "__wrapped__", None), getattr(value, "__func__", None)]


def _attributes(instance: Any) -> list[Any]:
    """Returns the attributes of a user's object that may hold its weights.

    Those that it fills in while it works, such as a cache or a model that it loads late, are left
    out, so that using it does not change its fingerprint. So is a private float, such as a time.
    """
    held = getattr(instance, "__dict__", {})
    if (names := _FILLED.get(id(instance))) is None:
        empty = [n for n, v in held.items() if v is None or (isinstance(v, list | dict) and not v)]
        names = [name for name in held if name not in empty]
        with contextlib.suppress(TypeError):  # Not every object can be weakly referred to.
            weakref.finalize(instance, _FILLED.pop, id(instance), None)
            _FILLED[id(instance)] = names
    values = ((name, held.get(name)) for name in names)
    return [v for name, v in values if not (name.startswith("_") and isinstance(v, float))]


def _referred_to(function: Any) -> list[Any]:
    """Returns the values that `function` refers to, among which a plug-in's weights may be found.

    They are its closure's values, its default arguments, and the globals and string constants that
    it or its nested functions use.
    """
    blocks = list(_blocks(function.__code__))
    names = list(dict.fromkeys(name for block in blocks for name in block.co_names))
    found = [function.__globals__[name] for name in names if name in function.__globals__]
    for module in [each for each in found if isinstance(each, ModuleType) and _users_source(each)]:
        found += [vars(module)[name] for name in names if name in vars(module)]
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # Its variable is not yet assigned.
            found.append(cell.cell_contents)
    texts = [each for block in blocks for each in block.co_consts if isinstance(each, str)]
    return [*found, *texts, function.__defaults__, function.__kwdefaults__]


def _blocks(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _blocks(constant)


def _weight_files(name: str, beside: Path | None) -> list[Path]:
    """Returns the files of model weights that the string `name` points to, if it is a path.

    It may name one such file or a folder of them, and they are recognised by their suffix. A
    relative path is tried in the working directory, and then in the folder `beside`.
    """
    if not name.strip("./") or len(name) > MAX_PATH_LENGTH:
        return []
    for folder in filter(None, (Path(), beside)):
        with contextlib.suppress(OSError, ValueError, RuntimeError):  # It is no path at all.
            path = folder / Path(name).expanduser()
            listed = sorted(path.iterdir()) if path.is_dir() else [path]
            if found := [f for f in listed if f.suffix in WEIGHT_SUFFIXES and f.is_file()]:
                return found
    return []


def _users_source(value: Any) -> Path | None:
    """Returns the Python file that defines `value` or its class, if a user wrote that file.

    The result is None for code in this package, the standard library or an installed package.
    """
    is_code = isinstance(value, type | ModuleType) or inspect.isfunction(value)
    code = value if is_code else type(value)
    try:
        path = Path(inspect.getfile(code)).resolve()
    except (OSError, TypeError):
        return None
    return path if _is_users(path) else None


@functools.cache
def _is_users(path: Path) -> bool:
    installed = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    folders = [Path(__file__).parents[1], *map(Path, installed)]
    is_installed = any(path.is_relative_to(folder.resolve()) for folder in folders)
    return path.suffix == ".py" and path.is_file() and not is_installed


def _with_imports(sources: Iterable[Path]) -> set[Path]:
    """Returns the `sources` and every file of the user's that they import, even in functions."""
    found, waiting = set(), list(sources)
    while waiting:
        if (source := waiting.pop()) not in found:
            found.add(source)
            waiting += filter(_is_users, _imported_by(source))
    return found


def _imported_by(source: Path) -> Iterator[Path]:
    for node in ast.walk(ast.parse(source.read_bytes())):
        if isinstance(node, ast.Import):
            names, level = [alias.name for alias in node.names], 0
        elif isinstance(node, ast.ImportFrom):
            package = node.module or ""
            names, level = [package, *(f"{package}.{each.name}" for each in node.names)], node.level
        else:
            continue
        roots = [source.parents[level - 1]] if level else [source.parent, *map(Path, sys.path)]
        for name in names:
            modules = (root.joinpath(*name.split(".")) for root in roots)
            paths = (each for m in modules for each in (Path(f"{m}.py"), m / "__init__.py"))
            if path := next(filter(Path.is_file, paths), None):
                yield path.resolve()
