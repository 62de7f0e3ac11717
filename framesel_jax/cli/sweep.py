"""usage: framesel sweep --config=configs/NAME.py --store=STORE --out=DIR [flags]

Runs many settings over a store, and writes each one's keyframes, a table of metrics and a plot.
Any field of the config can be set, as in --config.budgets="(8,16)".
"""

import sys
from collections.abc import Sequence
from pathlib import Path

from absl import flags

from framesel_jax.ablation import plot
from framesel_jax.ablation.results import METRICS
from framesel_jax.ablation.settings import expand, from_config
from framesel_jax.ablation.sweep import sweep_over_hosts
from framesel_jax.cli import config, options
from framesel_jax.errors import InputError
from framesel_jax.storage import store
from framesel_jax.storage.tables import Row, write_csv


def define_flags(values: flags.FlagValues, arguments: list[str]) -> None:
    """Adds this command's flags."""
    config.define(values, arguments, "A file like those in configs/.")
    flags.DEFINE_multi_string("store", [], "A store, or a folder of stores. Repeatable.", values)
    flags.DEFINE_string("out", None, "The folder for the results.", values)
    flags.DEFINE_multi_string(
        "method", [], "A name, FILE.py:NAME or folder, to add to the config's.", values
    )
    flags.DEFINE_multi_string(
        "grid", [], "Values to cross, such as mmr_lambda=0.3,0.5,0.7. Repeatable.", values
    )
    flags.DEFINE_multi_integer(
        "budget", [], "A budget, in place of the config's. Repeatable.", flag_values=values
    )
    options.define_cache(values)
    options.define_hosts(values)


def run(values: flags.FlagValues, arguments: list[str]) -> None:
    """Sweeps each store, and prints the overall means."""
    out, stores = options.required_path(values, "out"), _stores([*values.store, *arguments])
    if not (values.config or values.method):
        raise InputError("give --config or --method")
    options.join_hosts(values)
    options.keep_compiled_programs(values)
    selectors = (from_config(values.config) if values.config else {}) | {
        m: m for m in values.method
    }
    axes = options.assignments(values.grid, "grid")
    settings = expand(
        selectors, {k: v if isinstance(v, tuple | list) else [v] for k, v in axes.items()}
    )
    budgets = values.budget or (values.config.budgets if values.config else [16])
    out.mkdir(parents=True, exist_ok=True)
    table: list[Row] = []
    for name, result in zip(
        stores, sweep_over_hosts([*stores.values()], settings, budgets, out), strict=False
    ):
        result.save_selections(out / "keyframes" / name if len(stores) > 1 else out / "keyframes")
        table += [{"store": name, **row} for row in result.table()]
    if table:
        write_csv(out / "metrics.csv", table)
        plot.draw(table, out / "metrics.png")
        print(_summary(table, len(stores) > 1))
        print(f"Wrote keyframes/, metrics.csv and metrics.png to {out}", file=sys.stderr)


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


def _summary(table: list[Row], name_stores: bool) -> str:
    means: dict[tuple[str, int], dict[str, str]] = {}
    for row in table:
        if row["breakdown"] == "all":
            name = f"{row['store']}: {row['setting']}" if name_stores else row["setting"]
            means.setdefault((name, row["budget"]), {})[row["metric"]] = f"{row['mean']:.3f}"
    width = max(len("setting"), *(len(name) for name, _ in means))
    rows: list[tuple[str, object, Sequence[str]]] = [("setting", "K", METRICS)]
    rows += [(name, k, [found.get(m, "-") for m in METRICS]) for (name, k), found in means.items()]
    return "\n".join(
        f"{n:{width}} {k:>4}" + "".join(f"{c:>12}" for c in cells) for n, k, cells in rows
    )
