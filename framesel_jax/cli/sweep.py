"""`framesel sweep`: runs many settings and budgets over stores, and tabulates their metrics."""

import collections
import logging
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from absl import flags

from framesel_jax.ablation import migrate, provenance, records, splits, store, typeset
from framesel_jax.ablation.setting import choose_baseline
from framesel_jax.ablation.comparison import without_seed
from framesel_jax.ablation.datasets.manifest import Subset
from framesel_jax.ablation.datasets.rows import Row, write_csv
from framesel_jax.ablation.runs import KEYFRAMES
from framesel_jax.ablation.runs import SETTINGS
from framesel_jax.ablation.runs import Run
from framesel_jax.ablation.runs import read_runs
from framesel_jax.ablation.runs import sweep_files
from framesel_jax.ablation.results import SweepResult
from framesel_jax.ablation.settings import expand, from_config
from framesel_jax.ablation.sweep import sweep_over_hosts
from framesel_jax.cli import options, tables
from framesel_jax.encoders.hub import SHORT_NAMES
from framesel_jax.selectors.base import Selector
from framesel_jax.selectors.saved import describe
from framesel_jax.support import files
from framesel_jax.support.errors import InputError, check_choice
from framesel_jax.support.outputs import OutputFolder

# Recall and UKSS come first: they follow accuracy most closely.
METRICS = ("Recall", "UKSS", "Precision", "Coverage", "Redundancy")
COLUMNS = {
    title: (title.lower().replace(" ", "_"), "all") for title in (*METRICS, "Frames encoded")
}
WRITTEN = ["questions.csv", "metrics.csv", "chosen.csv", records.name("sweep")]
WRITTEN += [*tables.written("metrics"), f"{KEYFRAMES}/{SETTINGS}"]
_log = logging.getLogger(__name__)


def run(values: flags.FlagValues, arguments: list[str]) -> int:
    """Sweeps each store, and prints the overall means. Returns 1 if any question has no scores."""
    out = options.required_path(values, "out")
    subset = options.subset(values)
    stores = _stores([*values.store, *arguments])
    stores = {name: each.only(subset.positions(each.questions)) for name, each in stores.items()}
    options.join_hosts(values)
    options.keep_compiled_programs(values)
    keyframe_files = [
        method for method in values.method if Path(method).suffix in (".json", ".jsonl")
    ]
    settings = _settings(
        values, [method for method in values.method if method not in keyframe_files]
    )
    published = _published(keyframe_files, settings, subset)
    budgets = values.budget or (values.config.budgets if values.config else [])
    budgets = [*budgets, *(run.budget for run in published)] or [16]
    choose_baseline(values.baseline, [*settings, *(run.setting for run in published)])
    names = tables.display_names(values)
    notes = _scorer_mismatches(values.config, stores)
    _check_splits(values, stores)
    folder = OutputFolder(out, "sweep", WRITTEN, migrate.sweep_outputs)
    out.mkdir(parents=True, exist_ok=True)
    if not (swept := sweep_over_hosts([*stores.values()], settings, budgets, out)):
        return 0

    results = dict(zip(stores, swept, strict=True))
    chosen = []
    for name in results:
        for each in published:
            results[name] = results[name].with_published(each)
        if values.choose_on:
            rule = values.choose_on, values.report_on, values.choose_by
            results[name], rows = splits.choose(results[name], *rule)
            chosen += [{"store": name, **row} for row in rows]
    if chosen:
        chosen_how = f"Chosen by {values.choose_by} on {values.choose_on}"
        notes.append(f"{chosen_how}; shown on {values.report_on}.")
    plotted = {title: title.lower() for title in METRICS}
    earlier = _keyframe_digests(out)
    with folder.writing() as staging:
        table = _write_results(results, values.baseline, staging)
        if chosen:
            write_csv(staging / "chosen.csv", chosen)
        layout = typeset.Layout(table, names, notes)
        printed = tables.write(layout, COLUMNS, plotted, staging / "metrics")
        facts = {
            "stores": {name: {"folder": str(s.folder), **s.made} for name, s in stores.items()},
            "settings": {name: describe(selector) for name, selector in settings.items()},
        }
        records.write(staging, "sweep", [records.describe(options.typed(values), **facts)])
    print(printed)
    total = sum(len(result.store) for result in results.values())
    print(f"Wrote keyframes and metrics for {total} questions to {out}", file=sys.stderr)
    is_changed = earlier != _keyframe_digests(out)
    if is_changed and OutputFolder(out, "answer", []).remove(records.name("answer")):
        _log.warning("removed the earlier sweep's accuracies; the replies are kept for `answer`")
    errors = (location.error for each in stores.values() for location in each.locations)
    failures = collections.Counter(filter(None, errors))
    return options.report_failures(failures, "are not in the table")


def _settings(values: flags.FlagValues, methods: list[str]) -> dict[str, Selector]:
    if not (values.config or methods):
        raise InputError("give --config, or a --method that is not a keyframe file")
    selectors = from_config(values.config) if values.config else {}
    axes = options.assignments(values.grid, "grid")
    axes = {name: each if isinstance(each, tuple | list) else [each] for name, each in axes.items()}
    return expand(selectors | {method: method for method in methods}, axes)


def _published(paths: list[str], settings: Mapping[str, Selector], subset: Subset) -> list[Run]:
    """Reads the keyframe files that were given as --method, such as a paper's published picks.

    Each run is named after its file's stem, or after its path if another setting has that name too.
    """
    runs = {path: read_runs(Path(path).expanduser(), subset)[0] for path in paths}
    names = [without_seed(name).partition(",")[0] for name in settings]
    names += [*settings, *(run.setting for run in runs.values())]
    return [
        run._replace(setting=path) if names.count(run.setting) > 1 else run
        for path, run in runs.items()
    ]


def _check_splits(values: flags.FlagValues, stores: Mapping[str, store.Store]) -> None:
    if not (values.choose_on or values.report_on):
        return
    named = {name.lower() for name in (values.choose_on, values.report_on) if name}
    if len(named) != 2:
        raise InputError("--choose_on and --report_on go together, and name two different splits")
    check_choice("--choose_by", values.choose_by, [title.lower() for title in METRICS[:4]])
    for each in stores.values():
        splits.in_split(each, values.choose_on)
        splits.in_split(each, values.report_on)


def _scorer_mismatches(config: Any, stores: Mapping[str, store.Store]) -> list[str]:
    """Warns of each store that was made by another scorer than the config names.

    Returns the warnings, as notes for the table.
    """
    notes = []
    for name, each in stores.items() if config else ():
        configured = config.stores.to_dict()
        meant = [configured[name]] if name in configured else configured.values()
        wanted = [made["scorer"] for made in meant]
        found = each.made.get("scorer", "imported scores")
        if SHORT_NAMES.get(found, found) not in [SHORT_NAMES.get(one, one) for one in wanted]:
            notes.append(f"The config is for {wanted[0]}, but the store {name} has {found}.")
            _log.warning("%s", notes[-1])
    return notes


def _write_results(
    results: Mapping[str, SweepResult], baseline: str | None, folder: Path
) -> list[Row]:
    table: list[Row] = []
    questions: list[Row] = []
    for name, result in results.items():
        result.save_selections(folder / KEYFRAMES / (name if len(results) > 1 else ""))
        comparison = result.comparison(baseline)
        trained = provenance.trained_on(list(result.settings), result.store)
        # A row that averages over seeds reports the most questions that any seed was trained on.
        means = collections.Counter[str]()
        for setting, count in trained.items():
            means |= collections.Counter({without_seed(setting): count})
        for row in comparison.table():
            seen = (means if row["seeds"] > 1 else trained).get(row["setting"], 0)
            table.append({"store": name, **row, "trained_on": seen})
        questions += [{"store": name, **row} for row in comparison.per_question()]
    write_csv(folder / "metrics.csv", table)
    write_csv(folder / "questions.csv", questions)
    return table


def _keyframe_digests(out: Path) -> dict[Path, str]:
    return {path: files.digest(path) for path in sweep_files(out)}


def _stores(paths: list[str]) -> dict[str, store.Store]:
    """Opens the stores at `paths`, each a store or a folder of stores, and returns them by name."""
    if not paths:
        raise InputError("--store is required")
    found: dict[str, store.Store] = {}
    for path in (Path(path).expanduser().absolute() for path in paths):
        inner = [] if (path / store.INDEX).exists() else sorted(path.glob(f"*/{store.INDEX}"))
        for folder in [index.parent for index in inner] or [path]:
            opened = store.Store(folder)
            if not any(location.part for location in opened.locations):
                raise InputError(f"every video in the store {folder} failed")
            found[f"{folder.name}_{len(found)}" if folder.name in found else folder.name] = opened
    return found
