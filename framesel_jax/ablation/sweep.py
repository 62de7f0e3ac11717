"""`sweep`: runs many selector settings and budgets over score stores."""

import collections
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from framesel_jax.ablation import records, shards, splits
from framesel_jax.ablation.datasets.benchmark import Benchmark
from framesel_jax.ablation.datasets.manifest import Subset
from framesel_jax.ablation.grid import Methods, by_name, expand, is_keyframe_file
from framesel_jax.ablation.picking import pick_all
from framesel_jax.ablation.runs import Run, read_runs
from framesel_jax.ablation.setting_data import Setting, choose_baseline
from framesel_jax.ablation.settings import Config, as_config, is_config, reported_for, selectors_of
from framesel_jax.ablation.shards import Shard
from framesel_jax.ablation.store import INDEX, Store
from framesel_jax.ablation.sweep_result import Presentation, SweepResult
from framesel_jax.encoders.hub import SHORT_NAMES
from framesel_jax.selectors.base import Selector
from framesel_jax.support.errors import InputError, check_budget
from framesel_jax.support.files import PathLike

DEFAULT_BUDGET = 16
Stores = Store | PathLike | Sequence[Store | PathLike] | Mapping[str, Store | PathLike]
_log = logging.getLogger(__name__)


def sweep(
    store: Stores,
    selectors: "Methods | Config" = (),
    budgets: int | Sequence[int] | None = None,
    grid: Mapping[str, Sequence[Any]] | None = None,
    *,
    config: "Config | PathLike | None" = None,
    choose_on: str | None = None,
    report_on: str | None = None,
    choose_by: str = "recall",
    baseline: str | None = None,
    names: Mapping[str, str] | None = None,
    subset: Mapping[str, Any] | None = None,
    limit: int | None = None,
    benchmark: Benchmark | str | None = None,
    shard: Shard | None = None,
    progress: bool = False,
) -> SweepResult:
    """Runs every setting at every budget on every question of a store. It needs no video or model.

    Args:
      store: what `extract` returns or its folder, a folder of stores, or several stores.
      selectors: a method, a list of them, or a mapping from names to them. A method is a selector,
        a function, a name, a saved selector's folder, or a file of published keyframes.
      budgets: the number of frames to pick, or several. By default the config's, or else 16.
      grid: values for parameters, such as {"mmr_lambda": [0.3, 0.5]}. Each selector is run at every
        combination of the parameters that it has.
      config: an `experiment` or its file, whose settings come before the `selectors`.
      choose_on: the split on which each method's best point of the grid is chosen.
      report_on: the split on which only those points are then reported.
      choose_by: the metric for that choice: "recall", "ukss", "precision" or "coverage".
      baseline: the setting to compare with, if not `centred`, `uniform` or the first.
      names: what the printed tables call a setting, a method or a store, such as {"wfs": "Ours"}.
      subset: the values that a row's fields must have, such as {"duration": ["medium", "long"]}.
      limit: the number of questions to take from the beginning.
      benchmark: your own way to read the rows of a file of keyframes.
      shard: (i, n) does only the i-th of n shares of the videos, counted from 0. Once all shares
        are saved in one folder, that holds the whole result.
      progress: whether to report progress on stderr.
    """
    if is_config(selectors) or (
        isinstance(selectors, str | Path) and Path(selectors).suffix == ".py"
    ):
        selectors, config = (), selectors
    config = None if config is None else as_config(config)
    shard, part = shards.checked(shard), Subset.of(subset, limit, benchmark)
    stores = {name: _within(each, part) for name, each in _opened(store).items()}
    methods = by_name(selectors)
    keyframe_files = {name: each for name, each in methods.items() if is_keyframe_file(each)}
    settings = _settings(
        config, {n: m for n, m in methods.items() if n not in keyframe_files}, grid
    )
    published = _published(keyframe_files, [setting for setting, _ in settings], part)
    every_budget = _budgets(budgets, config, published)
    choose_baseline(baseline, [each for each, _ in settings] + [run.setting for run in published])
    choice = splits.Choice.of(choose_on, report_on, choose_by, stores.values())

    given: dict[str, Any] = {"store": store, "selectors": methods, "budgets": budgets, "grid": grid}
    given |= {"config": config, "baseline": baseline, "names": names}
    given |= {"subset": subset, "limit": limit, "benchmark": benchmark}
    given |= {"choose_on": choose_on, "report_on": report_on, "choose_by": choice and choose_by}
    record = records.describe(
        "sweep",
        given,
        stores={name: {"folder": str(each.folder), **each.made} for name, each in stores.items()},
        settings={setting.name: setting.as_record() for setting, _ in settings},
    )
    results = {}
    for name, each in stores.items():
        here = [(setting.on_store(name), selector) for setting, selector in settings]
        results[name] = pick_all(each, here, every_budget, shard, progress)
    notes = _other_scorers(config, stores) if config else []
    shown = Presentation(published, choice, baseline, dict(names or {}), notes)
    return SweepResult(results, shown, record, shard)


def _opened(given: Stores) -> dict[str, Store]:
    """Opens the stores `given` to a sweep, and returns them by name.

    `given` is a store, its folder, a folder of stores, a list of these, or a mapping from names to
    stores. Unless a mapping names it, a store is named after its folder.
    """
    if isinstance(given, Mapping):
        return {name: _open(each) for name, each in given.items()}
    found: dict[str, Store] = {}
    listed: Any = given if isinstance(given, list | tuple) else [given]
    for each in listed:
        inner = []
        if not isinstance(each, Store) and not Path(each, INDEX).expanduser().exists():
            inner = [index.parent for index in sorted(Path(each).expanduser().glob(f"*/{INDEX}"))]
        for store in map(_open, inner or [each]):
            name = store.folder.resolve().name
            found[f"{name}_{len(found)}" if name in found else name] = store
    if not found:
        raise InputError("a sweep needs a store")
    return found


def _open(store: Store | PathLike) -> Store:
    return store if isinstance(store, Store) else Store(store)


def _within(store: Store, subset: Subset) -> Store:
    """Returns a view of `store` with only the questions in `subset`.

    It logs a warning that says which of their videos have no scores, and why. If none has scores,
    it raises an error.
    """
    store = store if subset.is_everything else store.only(subset.positions(store.questions))
    videos = collections.defaultdict(list)
    for video, reason in store.missing.items():
        videos[reason].append(video)
    listed = [f"{_some_of(names)}: {reason}" for reason, names in videos.items()]
    if not any(location.part for location in store.locations):
        raise InputError(f"no video in the store {store.folder} has scores; {_some_of(listed)}")
    if listed:
        count = sum(location.part is None for location in store.locations)
        lacking = f"{count} of the {len(store)} questions in {store.folder} have no scores"
        _log.warning("%s: %s", lacking, _some_of(listed, "; "))
    return store


def _some_of(names: Sequence[str], separator: str = ", ", most: int = 5) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return separator.join(names[:most]) + more


def _settings(
    config: "Config | None", methods: Mapping[str, Any], grid: Mapping[str, Any] | None
) -> list[tuple[Setting, Selector]]:
    """Returns every (setting, selector) that a sweep runs.

    They are the selectors of the experiment's `config` and the named `methods`, each at every
    combination of the parameter values in `grid` that apply to it. A setting of the config that the
    grid leaves unchanged also carries the accuracies that the config quotes from a paper.
    """
    settings = expand({**(selectors_of(config) if config else {}), **methods}, grid)
    for place, (setting, selector) in enumerate(settings):
        if config and setting.method not in methods and not setting.point:
            paper = reported_for(config, setting.method)
            settings[place] = setting.replace(paper=paper), selector
    return settings


def _published(
    files: Mapping[str, PathLike], settings: Sequence[Setting], subset: Subset
) -> list[Run]:
    """Reads the keyframe `files` that a sweep compares with its own `settings`, as one run each.

    Only the questions in `subset` are kept. Each run is named by its key in `files`. If that key is
    just the file's path, the file's stem is used instead, unless another file or setting has that
    name.
    """
    runs = {name: read_runs(Path(file).expanduser(), subset)[0] for name, file in files.items()}
    names = collections.Counter(run.setting.name for run in runs.values())
    names.update({name for each in settings for name in (each.name, each.over_seeds.method)})
    named = []
    for name, run in runs.items():
        keeps_stem = name == str(files[name]) and names[run.setting.name] == 1
        setting = run.setting if keeps_stem else run.setting.renamed(name)
        named.append(run._replace(setting=setting))
    return named


def _budgets(
    given: int | Sequence[int] | None, config: "Config | None", published: Sequence[Run]
) -> list[int]:
    if given is None:
        given = config.budgets if config else [] if published else DEFAULT_BUDGET
    budgets = [*np.atleast_1d(given).tolist(), *(run.budget for run in published)]
    if not budgets:
        raise InputError("the sweep has no budget")
    return list(dict.fromkeys(map(check_budget, budgets)))


def _other_scorers(config: Config, stores: Mapping[str, Store]) -> list[str]:
    """Returns a warning for each store that was made with another scorer than `config` specifies.

    The warnings are also logged, and become footnotes of the sweep's tables.
    """
    notes = []
    wished = config.stores.to_dict()
    for name, store in stores.items():
        wanted = [
            made["scorer"] for made in ([wished[name]] if name in wished else wished.values())
        ]
        found = store.made.get("scorer", "imported scores")
        if SHORT_NAMES.get(found, found) not in [SHORT_NAMES.get(one, one) for one in wanted]:
            notes.append(f"The config is for {wanted[0]}, but the store {name} has {found}.")
            _log.warning("%s", notes[-1])
    return notes
