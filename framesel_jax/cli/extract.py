"""usage: framesel extract MANIFEST --video_dir=DIR --out=STORE [--config=FILE] [flags]
       framesel extract MANIFEST --scores=DIR --out=STORE
       framesel extract --curves=FILE --out=STORE

Scores every candidate frame once, for `framesel sweep` and `framesel learn`; run it again to
resume. Or imports the score files of WFS-SB or AKS, or a file of curves.
"""

from pathlib import Path

from absl import flags

from framesel_jax.ablation import hosts
from framesel_jax.ablation.extract import Extraction
from framesel_jax.ablation.importing import import_curves
from framesel_jax.benchmarks.manifest import read_manifest
from framesel_jax.cli import config, options
from framesel_jax.errors import InputError
from framesel_jax.pipeline.sampling import Sampling
from framesel_jax.storage import files, importers, store
from framesel_jax.storage.curves import read_curves


def define_flags(values: flags.FlagValues, arguments: list[str]) -> None:
    """Adds this command's flags."""
    flags.DEFINE_string("video_dir", None, "The folder of videos, if not the manifest's.", values)
    flags.DEFINE_string("out", None, "The store's folder.", values)
    config.define(values, arguments, "Score as this file of configs/ says, where no flag differs.")
    flags.DEFINE_string("scores", None, "Import this folder of WFS-SB or AKS score files.", values)
    flags.DEFINE_string(
        "scores_model", "blip2", "Whose scores to take from WFS-SB's files.", values
    )
    flags.DEFINE_string("curves", None, "Import this file of curves.", values)
    options.define_scoring(values)
    options.define_subset(values)
    options.define_hosts(values)


def run(values: flags.FlagValues, arguments: list[str]) -> int:
    """Returns 1 if any video failed."""
    out, fps = options.required_path(values, "out"), Sampling(fps=values.fps).fps
    video_dir = options.required_path(values, "video_dir") if values.video_dir else None
    if (values.curves or values.scores) and (values.subset or values.limit):
        raise InputError("scores are imported whole; give --subset or --limit to `sweep`")
    if values.curves:
        if arguments:
            raise InputError("--curves takes no MANIFEST")
        source = options.required_path(values, "curves")
        files.protect_inputs([out / store.INDEX], [source])
        stored = import_curves(read_curves(source), out, source.name, None, video_dir)
        return options.summarise(stored, out)
    manifest = Path(options.one_argument(arguments, "MANIFEST"))
    if values.scores:
        source = options.required_path(values, "scores")
        files.protect_inputs([out / store.INDEX], [manifest])
        curves = importers.read_scores(source, read_manifest(manifest), values.scores_model)
        return options.summarise(import_curves(curves, out, manifest.name, fps, video_dir), out)

    options.join_hosts(values)
    stores = values.config.stores.to_dict() if values.config else {"main": {}}
    extractions = {}
    for name, defaults in stores.items():
        folder = out / name if len(stores) > 1 else out
        recipe = options.recipe(values, **defaults)
        extractions[folder] = Extraction(
            manifest, video_dir or manifest.parent, folder, recipe, options.subset(values)
        )
    if not hosts.finish():
        return 0
    return max(options.summarise(each.finish(), folder) for folder, each in extractions.items())
