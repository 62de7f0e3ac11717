"""The command `framesel batch`, which picks frames for every question of a manifest."""

from absl import flags

from framesel_jax.ablation.batch import batch
from framesel_jax.ablation.estimate import Estimate
from framesel_jax.cli import options


def run(values: flags.FlagValues, arguments: list[str]) -> int:
    """Runs `framesel batch`, which picks frames for every question of a manifest.

    `values` are the parsed flags, and `arguments` holds the manifest's path. It writes a keyframe
    file to --out. Returns 1 if any video failed, or else 0.
    """
    manifest, out = (
        options.one_argument(arguments, "MANIFEST"),
        options.required_path(values, "out"),
    )
    given = {"shard": options.shard(values), **options.scope(values), **options.recipe(values)}
    outcome = batch(manifest, out, values.video_dir, dry_run=values.dry_run, **given)
    if isinstance(outcome, Estimate):
        return options.report_estimates({out: outcome})
    return options.summarise(outcome, out)
