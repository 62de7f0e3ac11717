"""`framesel learn`."""

import dataclasses
import sys
from pathlib import Path

import numpy as np
from absl import flags

from framesel_jax.cli import options
from framesel_jax.learning import data, plot
from framesel_jax.learning.train import Training, train
from framesel_jax.selectors.saved import SELECTOR_FILE, save_selector
from framesel_jax.selectors.wfs import WFS
from framesel_jax.storage import files
from framesel_jax.storage.outputs import OutputFolder

RECORD, PICTURE = "training.json", "kernel.png"
WRITTEN = (SELECTOR_FILE, RECORD, PICTURE)


def run(values: flags.FlagValues, arguments: list[str]) -> None:
    """Trains, saves, and prints the validation figures."""
    source, out = (
        Path(options.one_argument(arguments, "CURVES")),
        options.required_path(values, "out"),
    )
    training = Training(*(getattr(values, field.name) for field in dataclasses.fields(Training)))
    start, budget = training.start(), training.budget
    folder = OutputFolder(out, "learn", WRITTEN, _earlier_training)
    curves, validation = data.load(source).training_and_validation(training.seed)
    print(
        f"Training on {len(curves.spans)} curves, validating on {len(validation.spans)}",
        file=sys.stderr,
    )
    learned = train(curves, validation, training)

    compared = {"paper's WFS": WFS(), "before": start, "after": learned}
    figures = {name: data.evaluate(wfs, validation, budget) for name, wfs in compared.items()}
    record = {"source": source.name, **vars(training), "budget": budget, "validation": figures}
    with folder.writing() as staging:
        save_selector(learned, staging)
        files.write_json(staging / RECORD, record, indent=2)
        plot.draw(
            start,
            start.replace(**{n: v for n, v in learned.parameters().items() if start.takes(n)}),
            int(np.median(curves.timelines.length)),
            staging / PICTURE,
        )
    print(f"validation   recall   UKSS  coverage  boundary F1  (K={budget})")
    for name, row in figures.items():
        print(
            f"{name:12} {row['recall']:6.3f} {row['ukss']:6.3f} "
            f"{row['coverage']:9.3f} {row['f1']:12.3f}"
        )
    print(f"Wrote the selector to {out}; use it with --method={out}", file=sys.stderr)


def _earlier_training(folder: Path) -> list[Path]:
    """What version 0.1.0 wrote, which kept no record."""
    paths = [folder / name for name in WRITTEN]
    ours = all(map(Path.is_file, paths)) and b'"validation"' in (folder / RECORD).read_bytes()
    return paths if ours else []
