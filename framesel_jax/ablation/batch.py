"""Picks the keyframes for every question of a manifest, as `framesel batch` does."""

import contextlib
import dataclasses
import functools
import glob
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from filelock import FileLock

from framesel_jax.ablation import migrate, records, resumable, shards
from framesel_jax.ablation.datasets.benchmark import Benchmark
from framesel_jax.ablation.datasets.manifest import Subset, read_manifest
from framesel_jax.ablation.datasets.question import Question
from framesel_jax.ablation.datasets.rows import write_rows
from framesel_jax.ablation.estimate import Estimate
from framesel_jax.ablation.manifest_run import LOCK, ManifestRun, Task, models_for
from framesel_jax.ablation.runs import progress_folder
from framesel_jax.ablation.shards import Shard
from framesel_jax.ablation.store import Location
from framesel_jax.pipeline.jobs import Job, select_job
from framesel_jax.pipeline.keyframes import Keyframes
from framesel_jax.pipeline.models import Models
from framesel_jax.support import files
from framesel_jax.support.errors import InputError
from framesel_jax.support.files import PathLike
from framesel_jax.support.outputs import OutputFolder


def batch(
    manifest: PathLike,
    out: PathLike,
    video_dir: PathLike | None = None,
    *,
    shard: Shard | None = None,
    subset: Mapping[str, Any] | None = None,
    limit: int | None = None,
    benchmark: Benchmark | str | None = None,
    dry_run: bool = False,
    **recipe: Any,
) -> Estimate | list[Location]:
    """Picks the keyframes for a manifest's questions, and writes its rows with them to `out`.

    `out` is a .json or .jsonl file, and calling again resumes an interrupted run. `video_dir` is
    the folder of videos, by default the manifest's. `shard` = (i, n) does only the i-th of n shares
    of the videos, counted from 0. `subset` gives the values that a row's fields must have, and
    `limit` is the most questions to take. `benchmark` is the user's own way to read the rows.
    `recipe` takes any field of `Recipe` or `Sampling`, such as `budget` or `fps`.

    It returns, for each of this shard's questions, where its result is saved or why it failed. With
    `dry_run` it writes nothing, and returns an `Estimate` of the time and disk space.
    """
    shard, part = shards.checked(shard), Subset.of(subset, limit, benchmark)
    given: dict[str, Any] = {"manifest": manifest, "out": out, "video_dir": video_dir}
    given |= {"subset": subset, "limit": limit, "benchmark": benchmark, **recipe}
    manifest, out = Path(manifest).expanduser(), Path(out).expanduser()
    videos = manifest.parent if video_dir is None else Path(video_dir).expanduser()
    if out.suffix.lower() not in (".json", ".jsonl"):
        raise InputError(f"--out must end in .jsonl or .json, got {out}")
    files.protect_inputs([out], [manifest])
    # This refuses a file that must not be overwritten, before any work is done. Other shards may
    # be replacing the output just now, which they do under the lock.
    lock = progress_folder(out) / LOCK
    with FileLock(lock) if lock.parent.exists() and not dry_run else contextlib.nullcontext():
        _output(out)
    with models_for(progress_folder(out), {}, recipe, dry_run) as models:
        task = _task(out, models, part.benchmark)
        run = ManifestRun(manifest, videos, part, models, task)
        if not dry_run:
            return run.run(shard, records.describe("batch", given, settings=task.settings))
        found = run.estimate(picks=True)
    # The picks are written twice: in the progress folder, and with the manifest's rows in `out`.
    rows = manifest.stat().st_size
    disk = {**found.disk, "the output": 2 * found.disk.get("the output", 0) + rows}
    return dataclasses.replace(found, disk=disk)


def _task(out: Path, models: Models, benchmark: Benchmark | None) -> Task:
    def written() -> list[Question]:
        return read_manifest(out, benchmark) if out.exists() else []

    progress, encode = progress_folder(out), functools.partial(_encode, models)
    write = functools.partial(_write, out)
    return Task(progress, ".json", models.describe(), select_job, encode, written, write, progress)


def _output(out: Path) -> OutputFolder:
    progress = progress_folder(out)
    earlier = functools.partial(migrate.batch_outputs, out, progress)
    return OutputFolder(out.parent, "batch", [glob.escape(out.name)], earlier, progress)


def _encode(models: Models, job: Job, found: list[Keyframes]) -> bytes:
    """Returns the keyframes `found` for one video as the JSON bytes of its progress file.

    There is one list [frame numbers, times, further output fields] for each question of the `job`.
    If the recipe in `models` picks jointly for all questions, that one selection is repeated.
    """
    results = found * len(job.queries) if models.recipe.joint else found
    rows = [[k.indices.tolist(), k.times.tolist(), k.further_fields()] for k in results]
    return json.dumps(rows).encode()


def _write(out: Path, ledger: resumable.Ledger) -> list[Location]:
    """Writes a batch's keyframe file `out`, with each question's keyframes or its error.

    `ledger` tracks the batch's questions and their saved results. The function returns, for each
    question, where its result is saved or why it has none.
    """
    progress = progress_folder(out)
    read = functools.cache(lambda part: files.read_json(progress / part))
    locations = ledger.locations()
    lacking = set(ledger.without_result(locations))
    earlier = migrate.finished_rows(out) if lacking else {}
    rows = []
    for position, question in enumerate(ledger.questions):
        part, row, error = locations[position]
        indices, times, *more = read(part)[row] if part else ([], [])
        if position in lacking and (kept := earlier.get(migrate.asked(question))):
            indices, times, error = kept["keyframe_indices"], kept["keyframe_times"], None
            further = (name for name in kept if name.startswith("keyframe_"))
            more = [{name: kept[name] for name in further}]
            locations[position] = Location(None)
        rows.append(question.with_frames(indices, times, error, **dict(*more)))
    output = _output(out)
    migrate.keep_unchecked_batch(out, progress)
    with output.writing() as staging:
        write_rows(staging / out.name, rows)
    return locations
