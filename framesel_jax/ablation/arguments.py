"""Turns the arguments of a call into JSON values for its record, and those back into arguments."""

import dataclasses
import inspect
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from framesel_jax.ablation import settings
from framesel_jax.ablation.store import Store
from framesel_jax.pipeline.sampling.options import Sampling
from framesel_jax.selectors import saved
from framesel_jax.selectors.base import Selector
from framesel_jax.selectors.origin import code_of, has_user_code, label
from framesel_jax.selectors.parameters import parameters_of
from framesel_jax.selectors.registry import make_selector
from framesel_jax.support import plugins
from framesel_jax.support.errors import InputError

# Marks a JSON object that stands for something other than a mapping.
KIND = "@"


def as_json(value: Any) -> Any:
    """Converts a function's argument to JSON values, so that it can be saved in a run's record.

    A user's function or class becomes the text FILE.py:NAME, which says where it is defined.
    """
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, str):  # A server's URL may hold a password.
        return re.sub(r"(?<=://)[^/\s]*@", "", value)
    if value is None or isinstance(value, int | float):
        return value
    if isinstance(value, os.PathLike | Store):
        return os.fspath(value.folder if isinstance(value, Store) else value)
    if isinstance(value, list | tuple | range):
        return [as_json(item) for item in value]
    if isinstance(value, Mapping):
        return {str(name): as_json(item) for name, item in value.items()}
    return _object_as_json(value)


def _object_as_json(value: Any) -> Any:
    if isinstance(value, Sampling):
        return {KIND: "sampling", "fields": as_json(dataclasses.asdict(value))}
    if isinstance(value, Selector) and not has_user_code(value):
        return {KIND: "built-in", **saved.describe(value)}
    if isinstance(value, Selector):
        code = code_of(value)
        method = label(value) if plugins.is_ours(code) else as_json(code)
        return {KIND: "selector", "method": method, "parameters": as_json(parameters_of(value))}
    if settings.is_config(value):
        fields = {name: as_json(value[name]) for name in ("file", "budgets", "order", "paper")}
        fields |= {name: as_json(value[name].to_dict()) for name in ("settings", "stores")}
        # A file can make its selectors again, whatever code they hold.
        selectors = {} if value.file else as_json(value.selectors.to_dict())
        return {KIND: "config", **fields, "selectors": selectors}
    # An instance is made again by calling its class, which is right only if it has no state.
    is_code = inspect.isroutine(value) or inspect.isclass(value)
    if is_code or getattr(value, "__dict__", None) == {}:
        code = value if is_code else type(value)
        file = getattr(inspect.getmodule(code), "__file__", None)
        if file and file.endswith(".py") and "<" not in code.__qualname__:
            return f"{file}:{code.__qualname__}"
    return {KIND: "object", "name": plugins.name_of(value)}


def from_json(value: Any) -> Any:
    """Returns the argument that `as_json` described. This imports any code that it names."""
    if isinstance(value, list):
        return tuple(map(from_json, value))
    if not isinstance(value, dict):
        return value
    if value.get(KIND) == "built-in":
        return saved.from_description(value["method"], value["parameters"])
    fields = {name: from_json(item) for name, item in value.items()}
    match fields.pop(KIND, None):
        case None:
            return fields
        case "sampling":
            return Sampling(**fields["fields"])
        case "selector":
            return make_selector(fields["method"], fields["parameters"])
        case "config":
            return settings.restored_config(**fields)
    raise InputError(
        f"the run was given the Python object {fields.get('name')}, which a record cannot hold; "
        "run its script again"
    )


def texts_in(value: Any) -> Iterator[str]:
    """Yields every string in the JSON `value`, searching nested lists and the values of dicts."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item)


def python_files(value: Any) -> list[str]:
    """Returns the existing Python files that JSON values name, as FILE.py or FILE.py:NAME."""
    named = (re.match(r"(?:-[^=]*=)?(.+?\.py)(?::|$)", text) for text in texts_in(value))
    return [match[1] for match in named if match and Path(match[1]).expanduser().is_file()]
