"""The command `framesel learn`, which trains a selector on curves with labelled evidence."""

import dataclasses
import sys

from absl import flags

from framesel_jax.ablation.learn import learn
from framesel_jax.ablation.provenance import RECORD
from framesel_jax.cli import options
from framesel_jax.learning.options import Training
from framesel_jax.support import files


def run(values: flags.FlagValues, arguments: list[str]) -> None:
    """Runs `framesel learn`, which trains a selector on curves with labelled evidence.

    `values` are the parsed flags, and `arguments` holds the file of curves or the store. It saves
    the selector in --out, and prints its metrics on the validation curves.
    """
    source, out = options.one_argument(arguments, "CURVES"), options.required_path(values, "out")
    names = (field.name for field in dataclasses.fields(Training))
    learn(
        source, out=out, **{name: getattr(values, name) for name in names if values[name].present}
    )
    record = files.read_json(out / RECORD)
    print(f"validation   recall   UKSS  coverage  boundary F1  (K={record['budget']})")
    for name, row in record["validation"].items():
        f1 = f"{row['f1']:.3f}" if "f1" in row else "-"
        print(f"{name:12} {row['recall']:6.3f} {row['ukss']:6.3f} {row['coverage']:9.3f} {f1:>12}")
    print(f"Wrote the selector to {out}; use it with --method={out}", file=sys.stderr)
