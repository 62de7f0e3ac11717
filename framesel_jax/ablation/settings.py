"""Names the selector settings of a sweep, and builds the configs that list them."""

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

# The recipe with which the WFS-SB authors score frames.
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
    """Returns the settings of a sweep, as selectors by name.

    `selectors` is one method, a list of them, or a mapping from names. `grid` gives values for
    parameters. Each selector gets one setting for every combination of the parameters that it has,
    with a name such as "mmr,mmr_lambda=0.3". A parameter that no selector has is refused.
    """
    if not isinstance(selectors, Mapping):
        listed: list[Any] = list(selectors) if isinstance(selectors, list | tuple) else [selectors]
        names = [method_name(method, make_selector(method)) for method in listed]
        unique = [f"{n}_{i}" if names.count(n) > 1 else n for i, n in enumerate(names)]
        selectors = dict(zip(unique, listed, strict=True))
    grid = dict(grid or {})
    used = set()
    settings: dict[str, Selector] = {}
    made = {name: make_selector(method) for name, method in selectors.items()}
    # A field of one method, such as coverage_weight, must not be taken for the fusion weight of a
    # channel in the other methods.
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
    """Returns whether `name` is a field of the selector, or a fusion parameter that affects it."""
    return name in method_fields(selector) or (fusion.takes(name) and reads(selector, "scores"))


def _label(value: object) -> str:
    return str(value) if _is_plain(value) or value is None else plugins.name_of(value)


def _is_plain(value: object) -> bool:
    """Returns whether `value` could be typed as a flag: a text, a number or a list of them."""
    if isinstance(value, tuple | list):
        return all(map(_is_plain, value))
    return isinstance(value, str | numbers.Real)


def experiment(
    settings: Mapping[str, Method | str],
    budgets: Sequence[int] = (16,),
    stores: Mapping[str, Mapping[str, Any]] | None = None,
) -> Any:
    """Returns the `ConfigDict` that describes an experiment, for a file in `configs/` to return.

    Command-line flags can override the numbers and texts in it.

    Args:
      settings: the selectors to compare, under names without dots. Each may be anything that
        `--method` or `method=` takes.
      budgets: the numbers of frames at which each setting is run.
      stores: how `framesel extract` should score frames, as changes to the WFS-SB paper's settings
        (`PAPER_EXTRACTION`). Each entry makes one store with that name.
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
    """Returns the selectors of an `experiment` config by name and in order, with any overrides."""
    settings = config.settings.to_dict()
    return {name: make_selector(config.selectors[name], settings[name]) for name in config.order}
