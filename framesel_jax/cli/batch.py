"""`framesel batch`."""

from pathlib import Path

from absl import flags

from framesel_jax.ablation.batch import run_batch
from framesel_jax.cli import options


def run(values: flags.FlagValues, arguments: list[str]) -> int:
    """Returns 1 if any video failed."""
    manifest = Path(options.one_argument(arguments, "MANIFEST"))
    out, video_dir = options.required_path(values, "out"), Path(values.video_dir or manifest.parent)
    options.join_hosts(values)
    outcomes = run_batch(
        manifest, video_dir.expanduser(), out, options.recipe(values), options.subset(values)
    )
    return options.summarise(outcomes, out)
