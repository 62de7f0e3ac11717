"""usage: framesel learn CURVES --out=DIR [flags]

Learns WFS-SB's wavelet, depth and peak thresholds from a file of curves with evidence spans, or
from a store. Rows whose split is "test" are never used. Use the result with --method=DIR.
"""

import dataclasses
import sys
from pathlib import Path

import numpy as np
from absl import flags

from framesel_jax.cli import options
from framesel_jax.errors import check_budget
from framesel_jax.learning import data, plot
from framesel_jax.learning.train import Training, train
from framesel_jax.selectors.saved import SELECTOR_FILE, save_selector
from framesel_jax.selectors.wfs import WFS
from framesel_jax.storage import files
from framesel_jax.storage.outputs import OutputFolder

RECORD, PICTURE = "training.json", "kernel.png"
WRITTEN = (SELECTOR_FILE, RECORD, PICTURE)


def define_flags(values: flags.FlagValues, arguments: list[str]) -> None:
    """Adds this command's flags."""
    default = Training()
    flags.DEFINE_string(
        "out", None, "The folder for the selector, its figures and its plot.", values
    )
    flags.DEFINE_string("wavelet", default.wavelet, "The family to start from.", values)
    flags.DEFINE_string(
        "kernel", default.kernel, "lattice (stays orthogonal), free or fixed.", values
    )
    flags.DEFINE_string("signal", default.signal, "undecimated (shift-invariant) or dwt.", values)
    flags.DEFINE_float(
        "drift", None, "Fixes the depth, which is otherwise learned.", flag_values=values
    )
    flags.DEFINE_bool(
        "contrast", default.contrast, "Also learn how much high scores are stretched.", values
    )
    flags.DEFINE_integer(
        "min_distance",
        default.min_distance,
        "The least distance between boundaries.",
        flag_values=values,
    )
    flags.DEFINE_integer(
        "steps", default.steps, "Steps from each starting depth.", flag_values=values
    )
    flags.DEFINE_integer("batch_size", default.batch_size, "Curves in a step.", flag_values=values)
    flags.DEFINE_float(
        "learning_rate", default.learning_rate, "Adam's, at its peak.", flag_values=values
    )
    flags.DEFINE_integer(
        "seed", default.seed, "Of the validation split and the batches.", flag_values=values
    )
    flags.DEFINE_integer(
        "budget", 8, "At which recall and coverage are reported.", flag_values=values
    )


def run(values: flags.FlagValues, arguments: list[str]) -> None:
    """Trains, saves, and prints the validation figures."""
    source, out = (
        Path(options.one_argument(arguments, "CURVES")),
        options.required_path(values, "out"),
    )
    training = Training(*(getattr(values, field.name) for field in dataclasses.fields(Training)))
    start, budget = training.start(), check_budget(values.budget)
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
        plot.draw(start, learned, int(np.median(curves.timelines.length)), staging / PICTURE)
    print(f"validation   boundary F1  recall  coverage  (K={budget})")
    for name, row in figures.items():
        print(f"{name:12} {row['f1']:11.3f} {row['recall']:7.3f} {row['coverage']:9.3f}")
    print(f"Wrote the selector to {out}; use it with --method={out}", file=sys.stderr)


def _earlier_training(folder: Path) -> list[Path]:
    """What version 0.1.0 wrote, which kept no record."""
    paths = [folder / name for name in WRITTEN]
    ours = all(map(Path.is_file, paths)) and b'"validation"' in (folder / RECORD).read_bytes()
    return paths if ours else []
