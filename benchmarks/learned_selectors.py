"""Learned selectors on the test split of a file of curves. Learning sees the train split alone."""

import time
from pathlib import Path

import numpy as np
from absl import app, flags

import framesel_jax as fs
from framesel_jax.ablation import training_data
from framesel_jax.learning import data
from framesel_jax.learning.train import Training, train

CURVES = flags.DEFINE_string("curves", None, "Curves with evidence and a split.", required=True)
SELECTORS = {
    "WFS-SB (the paper)": fs.WFS(),
    "`learn`": {},
}


def main(_: list[str]) -> None:
    dataset = training_data.load(Path(CURVES.value))
    test = dataset.curves.take(dataset.splits == "test")
    print("| Selector | Coverage | Boundary F1 | Recall | UKSS | Seconds to train |")
    for name, given in SELECTORS.items():
        start, selectors = time.perf_counter(), [given]
        if isinstance(given, dict):
            selectors = [
                train(*dataset.training_and_validation(seed), Training(seed=seed, **given), False)
                for seed in range(3)
            ]
        seconds = (time.perf_counter() - start) / len(selectors)
        figures = np.array([list(data.evaluate(selector, test).values()) for selector in selectors])
        cells = [
            f"{c.mean():.3f}" + (f" ({c.min():.3f} to {c.max():.3f})" if len(c) > 1 else "")
            for c in figures.T
        ]
        print(f"| {name} | {' | '.join(cells)} | {seconds:.0f} |", flush=True)


if __name__ == "__main__":
    app.run(main)
