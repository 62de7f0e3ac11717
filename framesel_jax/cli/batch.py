"""usage: framesel batch MANIFEST --video_dir=DIR --out=FILE [flags]

Picks frames for every question of Video-MME, LongVideoBench, MLVU or your own list. Run it
again to resume.
"""

from pathlib import Path

from absl import flags

from framesel_jax.ablation.batch import run_batch
from framesel_jax.cli import options


def define_flags(values: flags.FlagValues, arguments: list[str]) -> None:
    """Adds this command's flags."""
    flags.DEFINE_string("video_dir", None, "The folder of videos, if not the manifest's.", values)
    flags.DEFINE_string(
        "out", None, "A .jsonl or .json file: the input's rows with their keyframes.", values
    )
    options.define_selection(values)
    options.define_subset(values)
    options.define_hosts(values)


def run(values: flags.FlagValues, arguments: list[str]) -> int:
    """Returns 1 if any video failed."""
    manifest = Path(options.one_argument(arguments, "MANIFEST"))
    out, video_dir = options.required_path(values, "out"), Path(values.video_dir or manifest.parent)
    options.join_hosts(values)
    outcomes = run_batch(
        manifest, video_dir.expanduser(), out, options.recipe(values), options.subset(values)
    )
    return options.summarise(outcomes, out)
