"""Builds and reads the configs that describe an experiment, such as a table of a paper."""

import numbers
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from framesel_jax.ablation.paper import Reported, reported_rows
from framesel_jax.selectors.base import Method, Selector
from framesel_jax.selectors.parameters import parameters_of
from framesel_jax.selectors.registry import make_selector
from framesel_jax.support import plugins
from framesel_jax.support.errors import InputError
from framesel_jax.support.files import PathLike

if TYPE_CHECKING:
    from ml_collections import ConfigDict

Config: TypeAlias = "ConfigDict"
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


def experiment(
    settings: Mapping[str, Method | str],
    budgets: Sequence[int] = (16,),
    stores: Mapping[str, Mapping[str, Any]] | None = None,
    paper: Reported | None = None,
) -> Config:
    """Returns the `ConfigDict` that describes an experiment, for a file in `configs/` to return.

    Command-line flags can override the numbers and texts in it.

    Args:
      settings: the selectors to compare, under names without dots. Each may be anything that
        `--method` or `method=` takes.
      budgets: the numbers of frames at which each setting is run.
      stores: how `extract` should score frames, as changes to the WFS-SB paper's settings
        (`PAPER_EXTRACTION`). Each entry makes one store with that name.
      paper: the accuracies in per cent that a paper reports, which tables show beside ours. A key
        is (answering model, budget). Its value gives each setting's accuracy on each benchmark, by
        their names. A store's name stands for every setting on it that has no entry itself.
    """
    from ml_collections import ConfigDict

    if dotted := [name for name in settings if "." in name]:
        raise InputError(f"a setting's name cannot hold a dot, got {dotted[0]!r}")
    selectors = {name: make_selector(method) for name, method in settings.items()}
    stores = stores or {"main": {}}
    extraction = PAPER_EXTRACTION | {"budget": min(budgets)}
    return ConfigDict(
        {
            "budgets": tuple(budgets),
            "settings": {name: _plain_fields(selector) for name, selector in selectors.items()},
            "selectors": selectors,
            "order": tuple(settings),
            "stores": {name: extraction | dict(changes) for name, changes in stores.items()},
            "paper": reported_rows(paper or {}, settings, stores),
            "file": "",
        }
    )


def is_config(value: object) -> bool:
    """Returns whether `value` is an experiment's config, as the function `experiment` builds it.

    It is taken to be one if it has the attributes `budgets`, `selectors`, `order` and `stores`.
    """
    return all(hasattr(value, name) for name in ("budgets", "selectors", "order", "stores"))


def as_config(config: "Config | PathLike") -> Config:
    """Returns `config` itself, or if it is a Python file, what its `get_config` returns."""
    if not isinstance(config, str | os.PathLike):
        if not is_config(config):
            raise InputError(f"a config is an `experiment` or its file, got {config!r}")
        return config
    made = plugins.load(f"{os.fspath(config)}:get_config")()
    if not is_config(made):
        raise InputError(f"get_config() in {config} must return an `experiment`")
    made.file = os.fspath(config)
    return made


def restored_config(file: str, selectors: Mapping[str, Any], **fields: Any) -> Config:
    """Rebuilds an experiment's config from the values that were saved in a run's record.

    If `file` names the config's Python file, that is run to make the selectors again. Otherwise the
    saved `selectors` are used. `fields` are the config's other entries, such as its budgets.
    """
    from ml_collections import ConfigDict

    return ConfigDict(
        {"file": file, "selectors": as_config(file).selectors if file else selectors, **fields}
    )


def selectors_of(config: Config) -> dict[str, Selector]:
    """Returns the selectors that an experiment's `config` compares, by name and in its order.

    Parameters that were changed in `config.settings`, as by command-line flags, are applied.
    """
    settings = config.settings.to_dict()
    return {name: make_selector(config.selectors[name], settings[name]) for name in config.order}


def reported_for(config: Config, name: str) -> list[Mapping[str, Any]]:
    """Returns the accuracies that an experiment's `config` quotes from a paper for setting `name`.

    If it quotes none for that setting, those that it quotes for whole stores are returned. The list
    is empty if the user changed the setting's parameters, since the figures then no longer apply.
    """
    if config.settings[name].to_dict() != _plain_fields(config.selectors[name]):
        return []
    own = [row for row in config.paper if row["setting"] == name]
    return own or [row for row in config.paper if row["setting"] is None]


def is_plain(value: object) -> bool:
    """Returns whether `value` could be typed as a flag: a text, a number or a list of them."""
    if isinstance(value, tuple | list):
        return all(map(is_plain, value))
    return isinstance(value, str | numbers.Real)


def _plain_fields(selector: Selector) -> dict[str, Any]:
    return {name: value for name, value in parameters_of(selector).items() if is_plain(value)}
