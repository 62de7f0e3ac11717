"""`framesel extract`: scores a manifest's videos into a store, or imports scores into one."""

from collections.abc import Iterator
from pathlib import Path

from absl import flags

from framesel_jax.ablation import hosts, migrate, records, store
from framesel_jax.ablation.datasets import score_files
from framesel_jax.ablation.datasets.curves import read_curves
from framesel_jax.ablation.datasets.manifest import read_manifest
from framesel_jax.ablation.extract import Extraction
from framesel_jax.ablation.importing import import_curves
from framesel_jax.ablation.resumable import SETTINGS
from framesel_jax.cli import options
from framesel_jax.pipeline.sampling.options import Sampling
from framesel_jax.support import files
from framesel_jax.support.errors import InputError


def run(values: flags.FlagValues, arguments: list[str]) -> int:
    """Writes the stores, and a record of the command in each. Returns 1 if any video failed."""
    if values.dry_run:
        if values.curves or values.scores:
            raise InputError("--dry_run is for scoring videos; an import runs no model")
        with options.rehearsal(values):
            extractions = _extractions(values, Path(options.one_argument(arguments, "MANIFEST")))
            return options.report_estimates({at: each.estimate() for at, each in extractions})
    if not (stored := _extract(values, arguments)):
        return 0
    videos = values.video_dir or str(Path(arguments[0] if arguments else values.curves).parent)
    run = records.describe(options.typed(values), video_dir=videos)
    for folder in {*stored, options.required_path(values, "out")}:
        records.write(folder, "extract", [run])
    return max(options.summarise(locations, folder) for folder, locations in stored.items())


def _extract(values: flags.FlagValues, arguments: list[str]) -> dict[Path, list[store.Location]]:
    """Scores or imports, and returns where each question's scores lie, by the store's folder.

    In a job on several hosts, the result is empty on all processes but the first.
    """
    out = options.required_path(values, "out")
    fps = Sampling(fps=values.fps).fps
    video_dir = options.required_path(values, "video_dir") if values.video_dir else None
    if (values.curves or values.scores) and (values.subset or values.limit):
        raise InputError("scores are imported whole; give --subset or --limit to `sweep`")
    if values.curves:
        if arguments:
            raise InputError("--curves takes no MANIFEST")
        source = options.required_path(values, "curves")
        files.protect_inputs([out / store.INDEX], [source])
        stored = import_curves(read_curves(source), out, source.name, None, video_dir)
        return {out: stored}
    manifest = Path(options.one_argument(arguments, "MANIFEST"))
    if values.scores:
        source = options.required_path(values, "scores")
        files.protect_inputs([out / store.INDEX], [manifest])
        curves = score_files.read_scores(source, read_manifest(manifest), values.scores_model)
        return {out: import_curves(curves, out, manifest.name, fps, video_dir)}

    options.join_hosts(values)
    extractions = {}
    for folder, extraction in _extractions(values, manifest):
        extraction.run()
        extractions[folder] = extraction
    if not hosts.finish():
        return {}
    return {folder: each.finish() for folder, each in extractions.items()}


def _extractions(values: flags.FlagValues, manifest: Path) -> Iterator[tuple[Path, Extraction]]:
    """Yields the folder and the extraction of each store that the config asks for."""
    out = options.required_path(values, "out")
    subset = options.subset(values)
    video_dir = options.required_path(values, "video_dir") if values.video_dir else manifest.parent
    stores = values.config.stores.to_dict() if values.config else {"main": {}}
    for name, defaults in stores.items():
        folder = out / name if len(stores) > 1 else out
        resumed = migrate.resumed_defaults(folder / store.VIDEOS / SETTINGS)
        models = options.models(values, **resumed | defaults)
        yield folder, Extraction(manifest, video_dir, folder, models, subset)
