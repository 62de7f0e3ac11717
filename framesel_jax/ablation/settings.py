"""The named selector settings of a sweep, and the config files that list them."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from framesel_jax.errors import InputError
from framesel_jax.selectors.base import Method
from framesel_jax.selectors.registry import describe, make_selector, method_name

# How the WFS-SB authors score frames.
PAPER_EXTRACTION = {
    "scorer": "blip2",
    "sampling": "dense",
    "fps": 1.0,
    "rates": (1.0, 0.5, 0.25),
    "stride": True,
    "truncate": True,
    "calibration": "paper",
}


def expand(selectors: Any, grid: Mapping[str, Sequence[Any]] | None = None) -> dict[str, Method]:
    """Names one selector, a list or a mapping of them, crossing each with the `grid` it can use."""
    if not isinstance(selectors, Mapping):
        listed = list(selectors) if isinstance(selectors, list | tuple) else [selectors]
        names = [method_name(selector) for selector in listed]
        unique = [f"{n}_{i}" if names.count(n) > 1 else n for i, n in enumerate(names)]
        selectors = dict(zip(unique, listed, strict=True))
    grid, settings, used = dict(grid or {}), {}, set()
    for name, method in selectors.items():
        selector = make_selector(method)
        axes = [axis for axis in grid if axis in describe(selector)]
        used.update(axes)
        for values in itertools.product(*(grid[axis] for axis in axes)):
            point = dict(zip(axes, values, strict=True))
            label = ",".join([name, *(f"{axis}={value}" for axis, value in point.items())])
            settings[label] = make_selector(selector, **point)
    if unused := sorted(grid.keys() - used):
        raise InputError(f"no selector in the sweep has the parameter {unused[0]!r}")
    if not settings:
        raise InputError("the sweep has no settings")
    return settings


def experiment(
    settings: Mapping[str, Method],
    budgets: Sequence[int] = (16,),
    stores: Mapping[str, Mapping[str, Any]] | None = None,
) -> Any:
    """The `ConfigDict` that a file in `configs/` returns. Every field can be set by a flag.

    Args:
      settings: the selectors to compare, by names without dots.
      budgets: run each setting at each of these.
      stores: how `framesel extract` should score frames, as changes to the paper's way. Several
        entries make several stores.
    """
    from ml_collections import ConfigDict

    def fields(selector: Method) -> dict[str, Any]:
        return {k: tuple(v) if isinstance(v, list) else v for k, v in describe(selector).items()}

    paper = PAPER_EXTRACTION | {"budget": min(budgets)}
    return ConfigDict(
        {
            "budgets": tuple(budgets),
            "settings": {name: fields(selector) for name, selector in settings.items()},
            "order": tuple(settings),
            "stores": {
                name: paper | dict(changes) for name, changes in (stores or {"main": {}}).items()
            },
        }
    )


def from_config(config: Any) -> dict[str, Method]:
    """The selectors of an `experiment`, in its order."""
    settings = config.settings.to_dict()
    return {
        name: make_selector(settings[name].pop("method"), **settings[name]) for name in config.order
    }
