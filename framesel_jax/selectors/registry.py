"""Selectors by name, by reference to a user's code, or by folder."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from framesel_jax import plugins
from framesel_jax.errors import InputError
from framesel_jax.selectors.base import Method, Selector
from framesel_jax.selectors.function import as_selector
from framesel_jax.selectors.names import METHODS
from framesel_jax.selectors.saved import load_selector
from framesel_jax.selectors.weighted import CHANNEL_WEIGHTS, with_parameters
from framesel_jax.storage.files import PathLike

__all__ = ["METHODS", "make_selector", "method_name"]


def make_selector(
    method: PathLike | Method, parameters: Mapping[str, Any] | None = None
) -> Selector:
    """The selector that `method` names, holds (a folder) or is, with `parameters` changed."""
    if callable(method) or plugins.is_reference(method):
        selector = as_selector(plugins.instance(method))
    elif isinstance(method, str) and method.lower() in METHODS:
        selector = METHODS[method.lower()]()
    elif isinstance(method, str | os.PathLike) and method and Path(method).expanduser().is_dir():
        selector = load_selector(method)
    else:
        raise InputError(
            f"unknown method {method!r}; choose from {', '.join(METHODS)}, or give FILE.py:NAME, "
            "MODULE:NAME or a folder written by `framesel learn`"
        )
    if not parameters:
        return selector
    known = selector.parameters()
    if unknown := [
        name for name in parameters if not (selector.takes(name) or name in CHANNEL_WEIGHTS)
    ]:
        has = f"it has {', '.join(known)}" if known else "it has none"
        raise InputError(f"{selector.label} has no parameter {unknown[0]!r}; {has}")
    return with_parameters(
        selector,
        {name: plugins.load(v) if plugins.is_reference(v) else v for name, v in parameters.items()},
    )


def method_name(method: PathLike | Method, selector: Selector) -> str:
    """What to call `selector` in results: as the user named its `method`, or by its own name."""
    return os.fspath(method) if isinstance(method, str | os.PathLike) else selector.label
