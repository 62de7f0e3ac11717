"""`framesel sweep`."""

import collections
import sys
from pathlib import Path

from absl import flags

from framesel_jax.ablation import plot, typeset
from framesel_jax.ablation.comparison import choose_baseline
from framesel_jax.ablation.settings import expand, from_config
from framesel_jax.ablation.sweep import sweep_over_hosts
from framesel_jax.cli import options
from framesel_jax.datasets.rows import Row, write_csv
from framesel_jax.datasets.runs import KEYFRAMES, SETTINGS
from framesel_jax.errors import InputError
from framesel_jax.storage import migrate, store
from framesel_jax.storage.outputs import OutputFolder

# Recall and UKSS come first: they follow accuracy most closely.
METRICS = {name: name.lower() for name in ("Recall", "UKSS", "Precision", "Coverage", "Redundancy")}
WRITTEN = ["questions.csv", *(f"metrics.{end}" for end in ("csv", "md", "tex", "png"))]


def run(values: flags.FlagValues, arguments: list[str]) -> int:
    """Sweeps each store, and prints the overall means. Returns 1 if any question has no scores."""
    out, stores = options.required_path(values, "out"), _stores([*values.store, *arguments])
    if not (values.config or values.method):
        raise InputError("give --config or --method")
    options.join_hosts(values)
    options.keep_compiled_programs(values)
    selectors = from_config(values.config) if values.config else {}
    axes = options.assignments(values.grid, "grid")
    axes = {name: each if isinstance(each, tuple | list) else [each] for name, each in axes.items()}
    settings = expand(selectors | {method: method for method in values.method}, axes)
    budgets = values.budget or (values.config.budgets if values.config else [16])
    choose_baseline(values.baseline, list(settings))
    subset = options.subset(values)
    stores = {name: each.only(subset.positions(each.questions)) for name, each in stores.items()}
    folder = OutputFolder(
        out, "sweep", [*WRITTEN, f"{KEYFRAMES}/{SETTINGS}"], migrate.sweep_outputs
    )
    out.mkdir(parents=True, exist_ok=True)
    if not (results := sweep_over_hosts([*stores.values()], settings, budgets, out)):
        return 0
    table: list[Row] = []
    questions: list[Row] = []
    with folder.writing() as staging:
        for name, result in zip(stores, results, strict=True):
            result.save_selections(staging / KEYFRAMES / (name if len(stores) > 1 else ""))
            comparison = result.comparison(values.baseline)
            table += [{"store": name, **row} for row in comparison.table()]
            questions += [{"store": name, **row} for row in comparison.per_question()]
        write_csv(staging / "metrics.csv", table)
        write_csv(staging / "questions.csv", questions)
        grid = typeset.grid(table, {title: (name, "all") for title, name in METRICS.items()}, 1)
        typeset.write(grid, staging / "metrics")
        plot.draw(table, list(METRICS.values()), staging / "metrics.png")
    print(typeset.text(grid))
    total = sum(map(len, stores.values()))
    print(f"Wrote keyframes and metrics for {total} questions to {out}", file=sys.stderr)
    errors = (location.error for each in stores.values() for location in each.locations)
    failures = collections.Counter(filter(None, errors))
    return options.report_failures(failures, "are not in the table")


def _stores(paths: list[str]) -> dict[str, store.Store]:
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
