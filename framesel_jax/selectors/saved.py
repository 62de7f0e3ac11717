"""Describes selectors as JSON for results, and saves them to folders and loads them again.

Loading a selector never imports code.
"""

import dataclasses
import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from framesel_jax.core.pytree import PyTree, fields_of
from framesel_jax.core.wavelets import LatticeWavelet, Wavelet
from framesel_jax.selectors import migrate
from framesel_jax.selectors.base import Selector
from framesel_jax.selectors.names import METHODS
from framesel_jax.selectors.origin import code_of, has_user_code, label
from framesel_jax.selectors.parameters import parameters_of, with_parameters
from framesel_jax.support import files, leaves, plugins
from framesel_jax.support.errors import InputError

SELECTOR_FILE = "selector.json"
LEAVES_FILE = "selector.safetensors"
# A selector that contains no user code is written as version 1, whatever VERSION is.
FORMAT, VERSION = "framesel-selector", 4
# An array with more elements than this is described by its hash.
MAX_LISTED = 1024


def describe(selector: Selector) -> dict[str, Any]:
    """Returns a JSON-ready dict of the selector's name ("method") and its "parameters".

    Results and saved selectors record it. A user's code is given as NAME@HASH, where the hash
    changes with its source file.
    """
    method = (
        label(selector)
        if plugins.is_ours(code_of(selector))
        else plugins.identify(code_of(selector))
    )
    return {"method": method, "parameters": plain(dict(sorted(parameters_of(selector).items())))}


def plain(value: Any) -> Any:
    """Converts a selector's parameter `value` to plain JSON values, for recording it in results.

    Different values give different results. A large array is given as its hash, and a function as
    its name with a hash of its source file.
    """
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {str(name): plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        small = array.size <= MAX_LISTED
        return array.tolist() if small else hashlib.sha256(array.tobytes()).hexdigest()
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return plain(fields) | ({"code": plugins.identify(value)} if callable(value) else {})
    if not callable(value):
        return repr(value)
    # A callable pytree from another library may hold numbers, which also belong in the description.
    numbers = [] if jax.tree_util.all_leaves([value]) else plain(jax.tree.leaves(value))
    return [plugins.identify(value), *numbers] if numbers else plugins.identify(value)


def from_description(method: str, parameters: Mapping[str, Any]) -> Selector:
    """Rebuilds a built-in selector from its saved name `method`, such as "wfs", and `parameters`.

    `parameters` maps each parameter's name to its value as it was written to JSON.
    """
    if method not in METHODS:
        raise InputError(f"{method!r} is not a built-in method")
    parameters = dict(parameters)
    if isinstance(wavelet := parameters.get("wavelet"), dict):
        kind = LatticeWavelet if "angles" in wavelet else Wavelet
        if not all(np.isfinite(taps).all() for taps in wavelet.values()):
            raise InputError("the wavelet holds NaN or infinity")
        parameters["wavelet"] = kind(**wavelet)
    return with_parameters(METHODS[method](), parameters)


def save_selector(selector: Selector, folder: files.PathLike) -> None:
    """Writes a selector's parameters to `folder`. It refuses one that would not load again."""
    if not isinstance(selector, Selector):
        raise InputError(f"only a Selector can be saved, got {type(selector).__name__}")
    folder = Path(folder).expanduser()
    content: dict[str, Any] = {"format": FORMAT, "version": VERSION}
    try:
        if has_user_code(selector):
            _checked(selector)
            content["own"] = _outline(selector)
        else:
            description = describe(selector)
            from_description(**description)
            fields = {"method": description["method"], **description["parameters"]}
            content |= {"version": 1, "selector": fields}
    except InputError as error:
        raise InputError(
            f"cannot save this selector: {error}; `fs.trainable` keeps fields in range"
        ) from None
    folder.mkdir(parents=True, exist_ok=True)
    if "own" in content:
        leaves.save(selector, folder / LEAVES_FILE)
    files.write_json(folder / SELECTOR_FILE, content, indent=2)


def load_selector(folder: files.PathLike, like: Selector | None = None) -> Selector:
    """Reads the selector that `framesel learn --out=folder` or `save_selector` wrote.

    The folder holds no code. If the selector contains code of yours, pass an untrained selector of
    the same structure as `like`.
    """
    path = Path(folder).expanduser() / SELECTOR_FILE
    content = files.read_versioned(path, FORMAT, VERSION)
    if "own" in content:
        outline, migrated = migrate.selector_outline(content["own"])
        if like is None or _outline(like) != outline:
            raise InputError(
                f"{folder} holds the numbers of a selector with your own code; load it with "
                f"load_selector(folder, like=...) and one of this form: {outline}"
            )
        return leaves.load(
            like,
            path.with_name(LEAVES_FILE),
            lambda saved: migrate.leaves_for(like, migrated(saved), content["version"]),
        )
    try:
        parameters = dict(content["selector"])
        return from_description(parameters.pop("method"), parameters)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} does not describe a selector: {error}") from None


def _checked(selector: Selector) -> Selector:
    """Rebuilds the selector through its constructor, which refuses parameters that are invalid.

    This is needed before saving, because an optimiser's update bypasses the constructor.
    """
    numbers = leaves.on_host(selector)
    return with_parameters(numbers, parameters_of(numbers))


def _outline(value: Any) -> Any:
    """Returns a selector's class names and static fields as JSON values, without floats or arrays.

    `value` is the selector or, in recursive calls, one of its fields. Loading compares this outline
    to check that saved numbers fit a selector. Code is given by its name and not by its hash, so
    that a saved selector still loads after the code is edited.
    """
    if isinstance(value, PyTree):
        fields = {field.name: _outline(getattr(value, field.name)) for field in fields_of(value)}
        static = {name: each for name, each in fields.items() if each is not None}
        return {"kind": type(value).__name__} | static
    if callable(value):
        return plugins.name_of(value)
    return value if isinstance(value, str | int) else None
