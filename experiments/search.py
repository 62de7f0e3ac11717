"""Searches a thousand settings of WFS-SB, and shows the best and what each parameter does.

    python -m experiments.search

The best of a thousand flatters itself. If the manifest has a `split` column, give --choose_on and
--report_on: the winner is then judged on other questions than those that chose it.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from absl import app, flags

import framesel_jax as fs

MANIFEST = flags.DEFINE_string("manifest", "examples/gallery.jsonl", "Questions with evidence.")
VIDEO_DIR = flags.DEFINE_string("video_dir", None, "The videos, if not beside the manifest.")
SCORER = flags.DEFINE_string("scorer", "siglip2", "The model that scores frames.")
BUDGET = flags.DEFINE_integer("budget", 8, "The number of frames.")
METRIC = flags.DEFINE_string("metric", "ukss", "recall, ukss, precision or coverage.")
CHOOSE_ON = flags.DEFINE_string("choose_on", None, "The split that chooses the best setting.")
REPORT_ON = flags.DEFINE_string("report_on", None, "The split on which it is reported.")
OUT = flags.DEFINE_string("out", "out/search", "The folder for the store and the table.")

# Settings that differ only in numbers share one compiled program.
GRID = {
    "height_factor": np.linspace(0, 1.8, 10).round(2),
    "strictness": np.linspace(0, 1.8, 10).round(2),
    "mmr_lambda": np.linspace(0.1, 1, 10).round(2),
}


def main(_: list[str]) -> None:
    out, metric = Path(OUT.value), METRIC.value
    store = fs.extract(MANIFEST.value, out / "store", VIDEO_DIR.value, scorer=SCORER.value)
    splits = {"choose_on": CHOOSE_ON.value, "report_on": REPORT_ON.value, "choose_by": metric}
    result = fs.sweep(store, ["wfs", "centred"], BUDGET.value, GRID, progress=True, **splits)

    if result.chosen:
        print(result)
        table = pd.DataFrame(result.chosen)
    else:
        table = pd.DataFrame(result.table())
        table = table[(table.breakdown == "all") & (table.metric == metric)]
        table = table.rename(columns={"mean": metric})
    table.to_csv(out / "settings.csv", index=False)
    print(table.nlargest(10, metric)[["method", *GRID, metric]].to_string(index=False))
    for parameter in GRID:
        print(table.groupby(parameter)[metric].mean().round(3).to_string())


if __name__ == "__main__":
    app.run(main)
