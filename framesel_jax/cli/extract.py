"""The command `framesel extract`, which makes a score store from videos or from imported scores."""

from pathlib import Path

from absl import flags

from framesel_jax.ablation.estimate import Estimate
from framesel_jax.ablation.extract import extract_stores
from framesel_jax.ablation.importing import import_scores
from framesel_jax.cli import options
from framesel_jax.support.errors import InputError


def run(values: flags.FlagValues, arguments: list[str]) -> int:
    """Runs `framesel extract`, which scores a manifest's videos, or imports scores, into a store.

    `values` are the parsed flags, and `arguments` holds the manifest's path. With --config, it
    writes each store that the config lists. Returns 1 if any video failed, or else 0.
    """
    out = options.required_path(values, "out")
    if values.curves or values.scores:
        return _import(values, arguments, out)
    manifest, shard = options.one_argument(arguments, "MANIFEST"), options.shard(values)
    how = values.config, options.scope(values), values.dry_run, options.recipe(values)
    outcomes = extract_stores(manifest, out, values.video_dir, shard, *how)
    estimates = {at: each for at, each in outcomes.items() if isinstance(each, Estimate)}
    if estimates:
        return options.report_estimates(estimates)
    return max(
        options.summarise(each, at) for at, each in outcomes.items() if isinstance(each, list)
    )


def _import(values: flags.FlagValues, arguments: list[str], out: Path) -> int:
    if values.dry_run:
        raise InputError("--dry_run is for scoring videos; an import runs no model")
    if values.subset or values.limit or values.shard:
        raise InputError("scores are imported whole; give --subset or --limit to `sweep`")
    if values.curves and arguments:
        raise InputError("--curves takes no MANIFEST")
    source = values.curves or options.one_argument(arguments, "MANIFEST")
    of_files = {"scores": values.scores, "scores_model": values.scores_model, "fps": values.fps}
    locations = import_scores(source, out, values.video_dir, **({} if values.curves else of_files))
    return options.summarise(locations, out)
