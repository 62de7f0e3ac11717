"""Selectors as JSON: described in results, and saved in a folder. Reading one imports no code."""

import dataclasses
import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from framesel_jax import plugins
from framesel_jax.core.wavelets import LatticeWavelet, Wavelet
from framesel_jax.errors import InputError
from framesel_jax.selectors.base import Selector
from framesel_jax.selectors.names import METHODS
from framesel_jax.selectors.weighted import with_parameters
from framesel_jax.storage import files

SELECTOR_FILE = "selector.json"
FORMAT, VERSION = "framesel-selector", 1
# A larger array is described by its hash.
MAX_LISTED = 1024


def describe(selector: Selector) -> dict[str, Any]:
    """The `method` and `parameters` as JSON values. Own code is given as NAME@HASH."""
    method = selector.label if selector.built_in else plugins.identify(selector.code)
    return {"method": method, "parameters": plain(dict(sorted(selector.parameters().items())))}


def plain(value: Any) -> Any:
    """Any setting as JSON values, which differ whenever the setting does."""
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
    return plugins.identify(value) if callable(value) else repr(value)


def from_description(method: str, parameters: Mapping[str, Any]) -> Selector:
    """The built-in selector that `describe` described."""
    if method not in METHODS:
        raise InputError(f"{method!r} is not a built-in method")
    parameters = dict(parameters)
    if isinstance(wavelet := parameters.get("wavelet"), dict):
        kind = LatticeWavelet if "angles" in wavelet else Wavelet
        parameters["wavelet"] = kind(**wavelet)
    return with_parameters(METHODS[method](), parameters)


def save_selector(selector: Selector, folder: files.PathLike) -> None:
    """Writes a built-in selector's parameters to `folder`/selector.json."""
    own_stage = any(map(callable, selector.parameters().values()))
    if not selector.built_in or own_stage:
        raise InputError("only built-in selectors with named stages can be saved")
    folder, description = Path(folder).expanduser(), describe(selector)
    folder.mkdir(parents=True, exist_ok=True)
    flat = {"method": description["method"], **description["parameters"]}
    content = {"format": FORMAT, "version": VERSION, "selector": flat}
    files.write_json(folder / SELECTOR_FILE, content, indent=2)


def load_selector(folder: files.PathLike) -> Selector:
    """Reads the selector that `framesel learn --out=folder` or `save_selector` wrote."""
    path = Path(folder).expanduser() / SELECTOR_FILE
    content = files.read_versioned(path, FORMAT, VERSION)
    try:
        parameters = dict(content["selector"])
        return from_description(parameters.pop("method"), parameters)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} does not describe a selector: {error}") from None
