"""Crosses the selectors of a sweep with a grid of parameters, to make its settings."""

import collections
import itertools
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from framesel_jax.ablation.setting_data import Setting
from framesel_jax.ablation.settings import is_plain
from framesel_jax.core import fusion
from framesel_jax.selectors.base import Method, Selector
from framesel_jax.selectors.needs import reads
from framesel_jax.selectors.oracle import wants_labels
from framesel_jax.selectors.parameters import method_fields
from framesel_jax.selectors.registry import make_selector, method_name
from framesel_jax.selectors.saved import describe
from framesel_jax.support import plugins
from framesel_jax.support.errors import InputError
from framesel_jax.support.files import PathLike

# One method, a list of them, or a mapping from names.
Methods = Method | PathLike | Sequence[Method | PathLike] | Mapping[str, Method | PathLike]


def is_keyframe_file(method: object) -> bool:
    """Returns whether a method is a file of published picks, and not a selector."""
    return isinstance(method, str | os.PathLike) and Path(method).suffix in (".json", ".jsonl")


def by_name(methods: Methods) -> dict[str, Any]:
    """Returns the `methods` of a sweep, given as one, a list or a dict, as a dict by name.

    A dict keeps its names. Otherwise a selector gets its method's name and a keyframe file its
    path, and names that repeat get their position in the list appended.
    """
    if isinstance(methods, Mapping):
        return dict(methods)
    listed: list[Any] = list(methods) if isinstance(methods, list | tuple) else [methods]
    names = [
        os.fspath(each) if is_keyframe_file(each) else method_name(each, make_selector(each))
        for each in listed
    ]
    counts = collections.Counter(names)
    unique = [f"{name}_{place}" if counts[name] > 1 else name for place, name in enumerate(names)]
    return dict(zip(unique, listed, strict=True))


def expand(
    methods: Mapping[str, Method | PathLike], grid: Mapping[str, Any] | None = None
) -> list[tuple[Setting, Selector]]:
    """Returns the settings of a sweep, each with its selector.

    `grid` gives values for parameters. Each of the `methods` gets one setting for every combination
    of the parameters that it has. A parameter that no method has is refused.
    """
    grid = {axis: _values_of(values) for axis, values in (grid or {}).items()}
    if empty := [axis for axis, values in grid.items() if not values]:
        raise InputError(f"the grid has no values for {empty[0]!r}")
    made = {name: make_selector(method) for name, method in methods.items()}
    # A field of one method, such as coverage_weight, must not be taken for the fusion weight of a
    # channel in the other methods.
    fields = {field for selector in made.values() for field in method_fields(selector)}
    used = set()
    found: dict[str, tuple[Setting, Selector]] = {}
    for name, start in made.items():
        foreign = fields - method_fields(start).keys()
        axes = [axis for axis in grid if _takes(start, axis) and axis not in foreign]
        used.update(axes)
        for values in itertools.product(*(grid[axis] for axis in axes)):
            point = dict(zip(axes, values, strict=True))
            selector = make_selector(start, point)
            setting = _setting(name, methods[name], selector, point)
            if setting.name in found:
                setting = setting.replace(suffix=f"_{len(found)}")
            found[setting.name] = setting, selector
    if unused := sorted(grid.keys() - used):
        raise InputError(f"no selector in the sweep has the parameter {unused[0]!r}")
    if not found:
        raise InputError("the sweep has no settings; give a config, or a method that is no file")
    return list(found.values())


def _values_of(axis: Any) -> list[Any]:
    if isinstance(axis, np.ndarray):
        axis = axis.tolist()
    values = axis if isinstance(axis, list | tuple | range) else [axis]
    return [value.item() if isinstance(value, np.generic) else value for value in values]


def _setting(name: str, method: object, selector: Selector, point: Mapping[str, Any]) -> Setting:
    described = describe(selector)
    is_folder = isinstance(method, str | os.PathLike) and Path(method).expanduser().is_dir()
    return Setting.named(
        name,
        selector=described["method"],
        point={axis: _label(value) for axis, value in point.items()},
        parameters=described["parameters"],
        is_oracle=wants_labels(selector),
        folder=str(method) if is_folder else "",
    )


def _takes(selector: Selector, name: str) -> bool:
    """Returns whether a sweep's grid can set the parameter `name` on this `selector`.

    It can if `name` is one of the selector's own fields, or if it is a parameter of the fusion and
    the selector reads the scores that the fusion makes.
    """
    return name in method_fields(selector) or (fusion.takes(name) and reads(selector, "scores"))


def _label(value: object) -> object:
    return value if is_plain(value) or value is None else plugins.name_of(value)
