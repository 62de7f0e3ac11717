"""Makes a score store by scoring the videos of a manifest."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, overload

import numpy as np

from framesel_jax.ablation import migrate, records, resumable, shards, store
from framesel_jax.ablation.datasets.benchmark import Benchmark
from framesel_jax.ablation.datasets.manifest import Subset
from framesel_jax.ablation.datasets.question import Question
from framesel_jax.ablation.estimate import Estimate
from framesel_jax.ablation.manifest_run import ManifestRun, Task, models_for, warn_of_failures
from framesel_jax.ablation.settings import Config, as_config
from framesel_jax.ablation.shards import Shard
from framesel_jax.chat.content import CHARACTERS_WITH_A_FRAME
from framesel_jax.core.facets import padded_facets
from framesel_jax.pipeline.engine.plan import Plan
from framesel_jax.pipeline.engine.scheduler import Engine
from framesel_jax.pipeline.engine.timeline_builder import stacked
from framesel_jax.pipeline.jobs import Job, assign_representatives, opened, retry_on_damage
from framesel_jax.pipeline.models import Models
from framesel_jax.pipeline.sampling.modes import MODES
from framesel_jax.pipeline.sampling.window import Window
from framesel_jax.support import files
from framesel_jax.support.errors import InputError
from framesel_jax.support.files import PathLike

# A video with fewer candidates than this also stores the times of all its frames, since a sweep's
# budget may exceed its candidates.
SHORT_VIDEO = 512


@overload
def extract(
    manifest: PathLike, out: PathLike, *, dry_run: Literal[True], **arguments: Any
) -> Estimate | dict[str, Estimate]: ...
@overload
def extract(
    manifest: PathLike, out: PathLike, *arguments: Any, **recipe: Any
) -> store.Store | dict[str, store.Store]: ...
def extract(
    manifest: PathLike,
    out: PathLike,
    video_dir: PathLike | None = None,
    *,
    shard: Shard | None = None,
    config: "Config | PathLike | None" = None,
    subset: Mapping[str, Any] | None = None,
    limit: int | None = None,
    benchmark: Benchmark | str | None = None,
    dry_run: bool = False,
    **recipe: Any,
) -> Any:
    """Scores the candidate frames of a manifest's videos into a store, for `sweep` and `learn`.

    Call it again to resume. A video that fails stops no other; `store.missing` says why it did.

    Args:
      manifest: a benchmark's annotations, or your own file of questions.
      out: the store's folder.
      video_dir: the folder of videos, if it is not the manifest's.
      shard: (i, n) does only the i-th of n equal shares of the work, counted from 0. The shards are
        independent, and the store is whole once each of them has finished.
      config: an `experiment` or its file, which says how to score wherever `recipe` does not.
      subset: the values that a row's fields must have, such as {"duration": ["medium", "long"]}.
      limit: the number of questions to take from the beginning.
      benchmark: your own way to read the rows.
      dry_run: only estimate the work, and write nothing.
      recipe: any field of `Recipe` or of `Sampling`, such as `scorer` or `fps`. Unlike in
        `select_frames`, `subtitles` is "none" by default.

    Returns:
      The `Store`, or for a dry run an `Estimate`. If the config names several stores, they are
      folders inside `out`, and the result is a dict by their names.
    """
    scope = {"subset": subset, "limit": limit, "benchmark": benchmark}
    found = extract_stores(manifest, out, video_dir, shard, config, scope, dry_run, recipe)
    results = {}
    for folder, outcome in found.items():
        if not isinstance(outcome, Estimate):
            warn_of_failures(outcome)
        results[folder.name] = outcome if dry_run else store.Store(folder)
    return results if len(results) > 1 else results.popitem()[1]


def extract_stores(
    manifest: PathLike,
    out: PathLike,
    video_dir: PathLike | None,
    shard: Shard | None,
    config: "Config | PathLike | None",
    scope: Mapping[str, Any],
    dry_run: bool,
    recipe: Mapping[str, Any],
) -> dict[Path, Estimate | list[store.Location]]:
    """Scores a manifest's videos into one store in `out`, or into each store that `config` names.

    `video_dir` is the folder of videos, by default the manifest's. `shard` = (i, n) does only the
    i-th of n shares of them. `scope` holds the arguments `subset`, `limit` and `benchmark`, which
    choose and read the questions. `recipe` holds scoring options, which override the config's.

    The result maps each store's folder to a list that says, for each of the shard's questions,
    where its scores are or why it failed. With `dry_run` nothing is written, and each folder maps
    to an `Estimate` of the time and disk space.
    """
    shard, subset = shards.checked(shard), Subset.of(**scope)
    config = None if config is None else as_config(config)
    given = {"manifest": manifest, "out": out, "video_dir": video_dir, "config": config}
    manifest, out = Path(manifest).expanduser(), Path(out).expanduser()
    videos = manifest.parent if video_dir is None else Path(video_dir).expanduser()
    record = records.describe("extract", {**given, **scope, **recipe}, video_dir=str(videos))
    stores = {"main": {}} if config is None else config.stores.to_dict()
    found: dict[Path, Estimate | list[store.Location]] = {}
    for name, defaults in stores.items():
        folder = out / name if len(stores) > 1 else out
        files.protect_inputs([folder / store.INDEX], [manifest])
        _check_is_a_store(folder)
        with models_for(folder / store.VIDEOS, defaults, recipe, dry_run) as models:
            run = ManifestRun(manifest, videos, subset, models, _task(folder, models))
            found[folder] = run.estimate(picks=False) if dry_run else run.run(shard, record)
    if len(stores) > 1 and not dry_run:
        records.add(out, record, replacing=subset.is_everything)
    return found


def _task(out: Path, models: Models) -> Task:
    if MODES[models.recipe.sampling.mode].PER_QUESTION:
        raise InputError("a store serves every question; use --sampling=auto, dense or adaptive")
    if not models.scorers:
        raise InputError("a store holds scores, so `extract` takes no method")
    settings = models.describe(selection=False)
    made = {"scorer": models.scorers[0].name, **settings, "weights": models.fusion.weights}

    def written() -> list[Question]:
        return store.Store(out).questions if (out / store.INDEX).exists() else []

    def write(ledger: resumable.Ledger) -> list[store.Location]:
        locations = ledger.locations()
        lacking = ledger.without_result(locations)
        earlier = migrate.finished_curves(out) if lacking else {}
        for position in lacking:
            asked = migrate.asked(ledger.questions[position])
            locations[position] = earlier.get(asked, locations[position])
        store.write_index(out, made, ledger.questions, locations)
        return locations

    return Task(
        out / store.VIDEOS, ".safetensors", settings, score_job, _encode, written, write, out
    )


def claim_store(out: Path, settings: Mapping[str, Any]) -> None:
    """Records the `settings` of the store that is about to be written in `out`.

    It refuses a folder whose index is not from an extraction, or a store with other settings.
    """
    _check_is_a_store(out)
    resumable.claim(out / store.VIDEOS, settings)


def _check_is_a_store(out: Path) -> None:
    if (out / store.INDEX).exists() and not (out / store.VIDEOS / resumable.SETTINGS).exists():
        raise InputError(f"{out / store.INDEX} exists and is not from an earlier extraction")


def _encode(job: Job, part: store.Part) -> bytes:
    return part.encode()


def score_job(engine: Engine, models: Models, job: Job) -> store.Part:
    """Scores one video's candidates for all its questions, and returns the video's part of a store.

    It must be called inside a run of the `engine`.

    `job` names the video and its questions, `models` holds the scorer and the recipe, and `engine`
    schedules the decoding and encoding of frames.
    """

    def attempt() -> Plan:
        assign_representatives(builder, models)
        sampler = MODES[models.recipe.sampling.mode](
            builder, models.recipe.sampling, models.count, models.count
        )
        (plan,) = builder.state.run([sampler.plan(queries)])
        builder.state.ensure([builder.need(plan.encoded)])
        return plan

    with opened(engine, models, job, everything=True) as (queries, (builder, *_)):
        video = builder.video
        plan = retry_on_damage(video, attempt)
    most_facets = max(len(query.facets) for query in queries)
    asked = stacked([padded_facets(builder.asked(plan, query), most_facets) for query in queries])
    shared = builder.shared(plan)
    window = Window(video, models.recipe.sampling)
    if len(plan.frames) < SHORT_VIDEO:
        shared |= {"every.frame": window.frames.astype(np.int32), "every.time": window.times}
    encoded = len(np.unique(plan.representative))
    words = builder.words(plan.frames, queries, CHARACTERS_WITH_A_FRAME)
    return store.Part(
        plan.frames, video.times[plan.frames], video.duration, shared, asked, words, encoded
    )
