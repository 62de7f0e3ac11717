"""Imports the code that a user names as a plug-in, and detects when that code has changed.

`load` runs code, so only flags, arguments and config files may reach it. Nothing that is read from
a data file may.
"""

import functools
import hashlib
import importlib
import importlib.util
import inspect
import marshal
import re
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

from framesel_jax.support.errors import InputError, explain

_REFERENCE = re.compile(r"(.+\.py|[^\W\d][\w.]*):([^\W\d][\w.]*)")


def is_reference(text: object) -> bool:
    """Returns whether `text` has the form FILE.py:NAME or MODULE:NAME, and is no existing path."""
    return isinstance(text, str) and bool(_REFERENCE.fullmatch(text)) and not Path(text).exists()


def load(reference: str) -> Any:
    """Imports and returns the object that FILE.py:NAME or MODULE:NAME names."""
    where, _, name = reference.rpartition(":")
    file = Path(where).expanduser().resolve() if where.endswith(".py") else None
    if file and not file.is_file():
        raise InputError(f"cannot load {reference}: the file {where} does not exist")
    # As for a script or `python -m`, modules that lie beside it can be imported.
    if (folder := str(file.parent if file else Path.cwd())) not in sys.path:
        sys.path.append(folder)
    try:
        module = _run_file(file, file.read_bytes()) if file else importlib.import_module(where)
    except Exception as error:  # It is the user's code, and may raise anything.
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(file)]
        place = f"line {lines[-1]}: " if lines else ""
        raise InputError(f"cannot load {reference}: {place}{explain(error)}") from error
    try:
        return functools.reduce(getattr, name.split("."), module)
    except AttributeError:
        raise InputError(f"cannot load {reference}: {where} defines no {name}") from None


def instance(given: Any) -> Any:
    """Returns the object, such as a selector or scorer, that a user specified as `given`.

    A FILE.py:NAME or MODULE:NAME reference is imported first. A class is then instantiated without
    arguments, and anything else is returned as it is.
    """
    found = load(given) if is_reference(given) else given
    if not isinstance(found, type):
        return found
    try:
        inspect.signature(found).bind()
    except TypeError as error:
        raise InputError(f"cannot make a {found.__name__} without arguments: {error}") from None
    return found()


def extra(module: str, name: str) -> Any:
    """Imports and returns the optional dependency `module`.

    If it is missing, an `InputError` tells the user to install this package's pip extra `name`.
    """
    try:
        return importlib.import_module(module)
    except ImportError:
        install = f'pip install ".[{name}]" in a clone'
        raise InputError(f"{module} is needed, from the `{name}` extra: {install}") from None


def name_of(code: Any) -> str:
    """Returns the name of a function, of a class, or of an instance's class."""
    code = code.func if isinstance(code, functools.partial) else code
    return str(getattr(code, "__name__", type(code).__name__))


def is_ours(code: Any) -> bool:
    """Returns whether a function or class is defined in this package."""
    return str(getattr(code, "__module__", "")).startswith("framesel_jax.")


def identify(code: Any) -> str:
    """Returns NAME@HASH for a function, class or instance, for use in cache keys.

    The hash covers the source files of the code and of its base classes, other than this package's,
    and the arguments of a `functools.partial`.
    """
    digest = hashlib.sha256()
    if isinstance(code, functools.partial):
        digest.update(repr((code.args, code.keywords)).encode())
        code = code.func
    code = inspect.unwrap(code) if hasattr(code, "__name__") else type(code)
    for part in code.__mro__[:-1] if isinstance(code, type) else [code]:
        if not is_ours(part):
            digest.update(_source(part))
    return f"{name_of(code)}@{digest.hexdigest()[:12]}"


def describe(thing: Any) -> str:
    """Returns a text that identifies a plug-in object's code and settings, as NAME@HASH/HASH.

    The first hash covers its source files. The second covers its likely settings, which are its
    public attributes that are numbers, strings or paths.
    """
    settings = sorted(
        (name, value)
        for name, value in getattr(thing, "__dict__", {}).items()
        if isinstance(value, str | int | float | Path) and not name.startswith("_")
    )
    return f"{identify(thing)}/{hashlib.sha256(repr(settings).encode()).hexdigest()[:12]}"


def _source(code: Any) -> bytes:
    """Returns the content of the file that defines `code`, or its bytecode if it has no file."""
    try:
        return Path(inspect.getfile(code)).read_bytes()
    except (OSError, TypeError):  # Typed into an interpreter, or built in.
        members = vars(code).values() if isinstance(code, type) else [code]
        return marshal.dumps([each.__code__ for each in members if inspect.isfunction(each)])


@functools.cache
def _run_file(path: Path, source: bytes) -> ModuleType:
    """Executes `source`, the content of a user's Python file at `path`, and returns it as a module.

    The module is cached, so the file runs again only if its content changes. The module's name
    includes a hash, so that it shadows no installed module.
    """
    name = f"{path.stem}_{hashlib.sha256(bytes(path) + source).hexdigest()[:8]}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    exec(compile(source, str(path), "exec", dont_inherit=True), vars(module))
    return module
