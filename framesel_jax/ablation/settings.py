"""The named selector settings of a sweep, and the config files that list them."""

import itertools
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

from framesel_jax.core import fusion
from framesel_jax.selectors.base import Method, Selector
from framesel_jax.selectors.needs import reads
from framesel_jax.selectors.parameters import method_fields, parameters_of
from framesel_jax.selectors.registry import make_selector, method_name
from framesel_jax.support import plugins
from framesel_jax.support.errors import InputError

# How the WFS-SB authors score frames.
PAPER_EXTRACTION = {
    "scorer": "blip2",
    "sampling": "dense",
    "fps": 1.0,
    "rates": (1.0, 0.5, 0.25),
    "stride": True,
    "truncate": True,
    "dtype": "unquantised",
    "calibration": "paper",
    "planner": "none",
}
# One method, a list of them, or a mapping from names.
Methods = Method | str | Sequence[Method | str] | Mapping[str, Method | str]


def expand(
    selectors: Methods, grid: Mapping[str, Sequence[Any]] | None = None
) -> dict[str, Selector]:
    """Names one selector, a list or a mapping of them, crossing each with the `grid` it can use."""
    if not isinstance(selectors, Mapping):
        listed: list[Any] = list(selectors) if isinstance(selectors, list | tuple) else [selectors]
        names = [method_name(method, make_selector(method)) for method in listed]
        unique = [f"{n}_{i}" if names.count(n) > 1 else n for i, n in enumerate(names)]
        selectors = dict(zip(unique, listed, strict=True))
    grid, used = dict(grid or {}), set()
    settings: dict[str, Selector] = {}
    made = {name: make_selector(method) for name, method in selectors.items()}
    # One method's field, such as coverage_weight, is not a channel's weight for the others.
    fields = {field for selector in made.values() for field in method_fields(selector)}
    for name, selector in made.items():
        foreign = fields - method_fields(selector).keys()
        axes = [axis for axis in grid if _takes(selector, axis) and axis not in foreign]
        used.update(axes)
        for values in itertools.product(*(grid[axis] for axis in axes)):
            point = dict(zip(axes, values, strict=True))
            label = ",".join([name, *(f"{axis}={_label(value)}" for axis, value in point.items())])
            label += f"_{len(settings)}" if label in settings else ""
            settings[label] = make_selector(selector, point)
    if unused := sorted(grid.keys() - used):
        raise InputError(f"no selector in the sweep has the parameter {unused[0]!r}")
    if not settings:
        raise InputError("the sweep has no settings")
    return settings


def _takes(selector: Selector, name: str) -> bool:
    """Returns whether `name` is one of its fields, or a parameter of a fusion that it would use."""
    return name in method_fields(selector) or (fusion.takes(name) and reads(selector, "scores"))


def _label(value: object) -> str:
    return str(value) if _is_plain(value) or value is None else plugins.name_of(value)


def _is_plain(value: object) -> bool:
    """Whether a flag could spell `value`."""
    if isinstance(value, tuple | list):
        return all(map(_is_plain, value))
    return isinstance(value, str | numbers.Real)


def experiment(
    settings: Mapping[str, Method | str],
    budgets: Sequence[int] = (16,),
    stores: Mapping[str, Mapping[str, Any]] | None = None,
) -> Any:
    """The `ConfigDict` that a file in `configs/` returns. Flags can set its numbers and names.

    Args:
      settings: the selectors to compare, by names without dots: anything that `--method` or
        `method=` takes.
      budgets: run each setting at each of these.
      stores: how `framesel extract` should score frames, as changes to the paper's way. Several
        entries make several stores.
    """
    from ml_collections import ConfigDict

    def fields(selector: Selector) -> dict[str, Any]:
        return {name: value for name, value in parameters_of(selector).items() if _is_plain(value)}

    if dotted := [name for name in settings if "." in name]:
        raise InputError(f"a setting's name cannot hold a dot, got {dotted[0]!r}")
    selectors = {name: make_selector(method) for name, method in settings.items()}
    paper = PAPER_EXTRACTION | {"budget": min(budgets)}
    return ConfigDict(
        {
            "budgets": tuple(budgets),
            "settings": {name: fields(selector) for name, selector in selectors.items()},
            "selectors": selectors,
            "order": tuple(settings),
            "stores": {
                name: paper | dict(changes) for name, changes in (stores or {"main": {}}).items()
            },
        }
    )


def from_config(config: Any) -> dict[str, Selector]:
    """The selectors of an `experiment`, in its order."""
    settings = config.settings.to_dict()
    return {name: make_selector(config.selectors[name], settings[name]) for name in config.order}
