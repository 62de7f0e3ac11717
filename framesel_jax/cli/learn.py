"""`framesel learn`: trains a selector on relevance curves with labelled evidence spans."""

import sys
from pathlib import Path

import numpy as np
from absl import flags

from framesel_jax.ablation import migrate, records, training_data
from framesel_jax.ablation.provenance import RECORD, fingerprint
from framesel_jax.cli import options
from framesel_jax.learning import data, plot
from framesel_jax.learning.options import Training
from framesel_jax.learning.train import train, untrained
from framesel_jax.selectors.saved import SELECTOR_FILE, save_selector
from framesel_jax.selectors.wfs import WFS
from framesel_jax.support import files
from framesel_jax.support.outputs import OutputFolder

PICTURE = "kernel.png"
WRITTEN = (SELECTOR_FILE, RECORD, PICTURE, records.name("learn"))


def run(values: flags.FlagValues, arguments: list[str]) -> None:
    """Trains and saves the selector, and prints its validation metrics before and after."""
    source = Path(options.one_argument(arguments, "CURVES"))
    out = options.required_path(values, "out")
    training = options.from_flags(Training, values.flag_values_dict())
    start = untrained(training)
    budget = training.budget
    folder = OutputFolder(out, "learn", WRITTEN, migrate.training_outputs)
    dataset = training_data.load(source, start.READS or ())
    curves, validation = dataset.training_and_validation(training.seed)
    sizes = f"{len(curves.spans)} curves, validating on {len(validation.spans)}"
    print(f"Training on {sizes}", file=sys.stderr)
    learned = train(curves, validation, training, weights=dataset.weights)

    compared = {"paper's WFS": WFS(), "before": start, "after": learned}
    figures = {name: data.evaluate(wfs, validation, budget) for name, wfs in compared.items()}
    record = {"source": source.name, **vars(training), "budget": budget, "validation": figures}
    used_splits = training_data.TRAINING_SPLITS + training_data.VALIDATION_SPLITS
    used = (question for question in dataset.questions if question.split in used_splits)
    record["questions"] = sorted(set(map(fingerprint, used)))
    with folder.writing() as staging:
        records.write(staging, "learn", [records.describe(options.typed(values))])
        save_selector(learned, staging)
        files.write_json(staging / RECORD, record, indent=2)
        if isinstance(start, WFS) and isinstance(learned, WFS):
            plot.draw(start, learned, int(np.median(curves.timelines.length)), staging / PICTURE)
    print(f"validation   recall   UKSS  coverage  boundary F1  (K={budget})")
    for name, row in figures.items():
        f1 = f"{row['f1']:.3f}" if "f1" in row else "-"
        print(f"{name:12} {row['recall']:6.3f} {row['ukss']:6.3f} {row['coverage']:9.3f} {f1:>12}")
    print(f"Wrote the selector to {out}; use it with --method={out}", file=sys.stderr)
