"""Selectors by name, and saved ones by folder."""

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np

from framesel_jax.core.wavelets import LatticeWavelet, Wavelet
from framesel_jax.errors import InputError
from framesel_jax.io import files
from framesel_jax.selectors.base import Method, Selector
from framesel_jax.selectors.baselines import MMR, TopK, Uniform
from framesel_jax.selectors.mec import MEC
from framesel_jax.selectors.peers import AKS, BOLT
from framesel_jax.selectors.wfs import WFS

METHODS: dict[str, Callable[[], Selector]] = {
    "wfs": WFS,
    "wfs-paper": functools.partial(WFS, variant="paper"),
    "mec": MEC,
    "uniform": Uniform,
    "topk": TopK,
    "mmr": MMR,
    "aks": AKS,
    "bolt": BOLT,
}
SELECTOR_FILE = "selector.json"
FORMAT, VERSION = "framesel-selector", 1


def make_selector(method: files.PathLike | Method, **parameters: Any) -> Any:
    """The selector that `method` names, holds (a folder) or is, with `parameters` changed."""
    if callable(method):
        selector = method() if isinstance(method, type) else method
    elif isinstance(method, str) and method.lower() in METHODS:
        selector = METHODS[method.lower()]()
    elif (
        isinstance(method, str | os.PathLike)
        and os.fspath(method)
        and Path(method).expanduser().is_dir()
    ):
        selector = load_selector(method)
    else:
        raise InputError(
            f"unknown method {method!r}; choose from {', '.join(METHODS)}, or give a folder "
            "written by `framesel learn`"
        )
    known = list(vars(selector)) if isinstance(selector, Selector) else []
    if unknown := [name for name in parameters if name not in known]:
        has = f"it has {', '.join(known)}" if known else "it has none"
        raise InputError(f"{method_name(method)} has no parameter {unknown[0]!r}; {has}")
    return selector.replace(**parameters) if isinstance(selector, Selector) else selector


def method_name(method: files.PathLike | Method) -> str:
    """What to call `method` in results."""
    if isinstance(method, str | os.PathLike):
        return os.fspath(method)
    name = getattr(method, "__name__", type(method).__name__)
    return str(name.lower() if name.lower() in METHODS else name)


def describe(selector: Method) -> dict[str, Any]:
    """A selector's name and parameters as JSON values. A function is described by its name."""

    def plain(value: Any) -> Any:
        if isinstance(value, Wavelet | LatticeWavelet):
            return {name: plain(taps) for name, taps in vars(value).items()}
        if isinstance(value, jax.Array | tuple):
            return np.asarray(value).tolist()
        return method_name(value) if callable(value) else value

    fields = vars(selector) if isinstance(selector, Selector) else {}
    return {
        "method": method_name(selector),
        **{name: plain(fields[name]) for name in sorted(fields)},
    }


def save_selector(selector: Selector, folder: files.PathLike) -> None:
    """Writes a built-in selector's parameters to `folder`/selector.json."""
    description = describe(selector)
    if description["method"] not in METHODS or callable(getattr(selector, "signal", None)):
        raise InputError("only built-in selectors with named stages can be saved")
    Path(folder).mkdir(parents=True, exist_ok=True)
    content = {"format": FORMAT, "version": VERSION, "selector": description}
    files.write_json(Path(folder) / SELECTOR_FILE, content, indent=2)


def load_selector(folder: files.PathLike) -> Any:
    """Reads the selector that `framesel learn --out=folder` or `save_selector` wrote."""
    path = Path(folder).expanduser() / SELECTOR_FILE
    content = files.read_versioned(path, FORMAT, VERSION)
    try:
        parameters = dict(content["selector"])
        if isinstance(wavelet := parameters.get("wavelet"), dict):
            kind = LatticeWavelet if "angles" in wavelet else Wavelet
            parameters["wavelet"] = kind(**wavelet)
        return make_selector(METHODS[parameters.pop("method")](), **parameters)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} does not describe a selector: {error}") from None
