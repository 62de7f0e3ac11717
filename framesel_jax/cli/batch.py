"""`framesel batch`: picks frames for every question of a manifest."""

from pathlib import Path

from absl import flags

from framesel_jax.ablation import migrate, records
from framesel_jax.ablation.batch import estimate_batch, progress_folder, run_batch
from framesel_jax.ablation.resumable import SETTINGS
from framesel_jax.cli import options


def run(values: flags.FlagValues, arguments: list[str]) -> int:
    """Writes the manifest's rows with their keyframes. Returns 1 if any video failed."""
    manifest = Path(options.one_argument(arguments, "MANIFEST"))
    out = options.required_path(values, "out")
    video_dir = Path(values.video_dir or manifest.parent)
    options.join_hosts(values)
    with options.rehearsal(values):
        models = options.models(values, **migrate.resumed_defaults(progress_folder(out) / SETTINGS))
        given = manifest, video_dir.expanduser(), out, models, options.subset(values)
        if values.dry_run:
            return options.report_estimates({out: estimate_batch(*given)})
    outcomes = run_batch(*given)
    if outcomes:
        run = records.describe(options.typed(values), settings=models.describe())
        records.write(progress_folder(out), "batch", [run])
    return options.summarise(outcomes, out)
