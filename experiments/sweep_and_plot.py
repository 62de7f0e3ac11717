"""Sweeps one parameter of a selector, and plots a metric against it for each budget.

python -m experiments.sweep_and_plot --method=wfs --parameter=mmr_lambda --values=0.1,0.5,0.9
"""

from pathlib import Path

import pandas as pd
from absl import app, flags
from matplotlib.figure import Figure

import framesel_jax as fs

MANIFEST = flags.DEFINE_string("manifest", "examples/gallery.jsonl", "Questions with evidence.")
VIDEO_DIR = flags.DEFINE_string("video_dir", None, "The videos, if not beside the manifest.")
SCORER = flags.DEFINE_string("scorer", "siglip2", "The model that scores frames.")
METHOD = flags.DEFINE_string("method", "wfs", "The selector.")
PARAMETER = flags.DEFINE_string("parameter", "mmr_lambda", "The parameter to vary.")
VALUES = flags.DEFINE_list("values", "0.1,0.3,0.5,0.7,0.9", "Its values, which are numbers.")
BUDGETS = flags.DEFINE_multi_integer("budget", [4, 8, 16], "A number of frames.")
METRIC = flags.DEFINE_string("metric", "ukss", "recall, ukss, precision, coverage or redundancy.")
OUT = flags.DEFINE_string("out", "out/sweep", "The folder for the store, the tables and the plot.")


def main(_: list[str]) -> None:
    out, parameter = Path(OUT.value), PARAMETER.value
    store = fs.extract(MANIFEST.value, out / "store", VIDEO_DIR.value, scorer=SCORER.value)
    grid = {parameter: pd.to_numeric(VALUES.value).tolist()}
    result = fs.sweep(store, METHOD.value, BUDGETS.value, grid)
    result.save(out)

    table = pd.DataFrame(result.table())
    table = table[(table.breakdown == "all") & (table.metric == METRIC.value)]
    print(table.pivot(index=parameter, columns="budget", values="mean"))
    figure = Figure(layout="constrained")
    axes = figure.subplots()
    for budget, rows in table.groupby("budget"):
        axes.plot(rows[parameter], rows["mean"], "o-", label=f"K={budget}")
        axes.fill_between(rows[parameter], rows.low, rows.high, alpha=0.15)
    axes.set(xlabel=parameter, ylabel=METRIC.value)
    axes.legend()
    figure.savefig(out / f"{parameter}.png")


if __name__ == "__main__":
    app.run(main)
