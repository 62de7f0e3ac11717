"""Makes a selector from a built-in name, a reference to a user's code, or a saved folder."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from framesel_jax.core import fusion
from framesel_jax.selectors.base import Method, Selector
from framesel_jax.selectors.function import as_selector
from framesel_jax.selectors.names import METHODS
from framesel_jax.selectors.origin import label
from framesel_jax.selectors.parameters import method_fields, no_parameter, with_parameters
from framesel_jax.selectors.saved import load_selector
from framesel_jax.support import plugins
from framesel_jax.support.errors import InputError
from framesel_jax.support.files import PathLike


def make_selector(
    method: PathLike | Method, parameters: Mapping[str, Any] | None = None
) -> Selector:
    """Returns the selector that `method` specifies, with the given `parameters` changed.

    `method` is a built-in name such as "wfs", a reference FILE.py:NAME or MODULE:NAME, a folder
    with a saved selector, or a selector or function itself.
    """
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
    changes = {}
    for name, value in (parameters or {}).items():
        if name not in method_fields(selector) and not fusion.takes(name):
            raise _no_parameter(selector, name)
        changes[name] = plugins.load(value) if plugins.is_reference(value) else value
    return with_parameters(selector, changes) if changes else selector


def Weighted(
    selector: PathLike | Method,
    pictures_weight: float | None = None,
    speech_weight: float | None = None,
    text_weight: float | None = None,
    **others: float,
) -> Selector:
    """Returns `selector` with these weights for fusing the channels into its scores.

    A weight that is not given stays as the selector has it. To weight a channel of your own, pass
    its weight as the keyword NAME_weight.
    """
    weights = {
        "pictures_weight": pictures_weight,
        "speech_weight": speech_weight,
        "text_weight": text_weight,
        **others,
    }
    given = {name: weight for name, weight in weights.items() if weight is not None}
    made = make_selector(selector)
    return made.with_fusion((made.fusion or fusion.Fusion()).with_parameters(given))


def _no_parameter(selector: Selector, name: str) -> InputError:
    owners = [method for method, make in METHODS.items() if name in method_fields(make())]
    advice = f"; for that one, give --method={owners[0]}" if owners else ""
    return InputError(f"{no_parameter(selector, name)}{advice}")


def method_name(method: PathLike | Method, selector: Selector) -> str:
    """Returns the name under which results list `selector`, which was made from `method`.

    If the user gave `method` as a name or path, that text is returned. Otherwise it is the name of
    the selector's class or function, in lower case for a built-in one.
    """
    return os.fspath(method) if isinstance(method, str | os.PathLike) else label(selector)
