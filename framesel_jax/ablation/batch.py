"""Picks the keyframes for every question of a manifest, as `framesel batch` does."""

import dataclasses
import functools
import glob
import json
from pathlib import Path

from framesel_jax.ablation import hosts, migrate, resumable
from framesel_jax.ablation.datasets.manifest import Subset
from framesel_jax.ablation.datasets.question import Question, VideoFolder
from framesel_jax.ablation.datasets.rows import write_rows
from framesel_jax.ablation.estimate import Estimate
from framesel_jax.ablation.store import Location
from framesel_jax.pipeline.jobs import Job, select_job
from framesel_jax.pipeline.keyframes import Keyframes
from framesel_jax.pipeline.models import Models
from framesel_jax.support import files
from framesel_jax.support.errors import InputError
from framesel_jax.support.outputs import OutputFolder


def progress_folder(out: Path) -> Path:
    """Returns the folder in which a batch with the output file `out` keeps each video's result."""
    return out.with_name(f"{out.name}.progress")


def estimate_batch(
    manifest: Path, video_dir: Path, out: Path, models: Models, subset: Subset
) -> Estimate:
    """Estimates the time and disk space that `run_batch` would take, without writing any result."""
    questions, ledger = _prepare(manifest, video_dir, out, models, subset)
    resumable.check_settings(progress_folder(out), models.describe())
    found = ledger.estimate(select_job, functools.partial(_encode, models), picks=True)
    # The picks are written twice: in the progress folder, and with the manifest's rows in `out`.
    rows = sum(len(json.dumps(question.row, default=str)) for question in questions)
    disk = {**found.disk, "the output": 2 * found.disk.get("the output", 0) + rows}
    return dataclasses.replace(found, disk=disk)


def _prepare(
    manifest: Path, video_dir: Path, out: Path, models: Models, subset: Subset
) -> tuple[list[Question], resumable.Ledger]:
    """Checks the output path, and returns the questions and the ledger of the batch's progress."""
    if out.suffix.lower() not in (".json", ".jsonl"):
        raise InputError(f"--out must end in .jsonl or .json, got {out}")
    questions = subset.read(manifest)
    progress = progress_folder(out)
    files.protect_inputs([out], [manifest])
    _output(out)  # Refuses a file that must not be overwritten, before any work is done.
    return questions, resumable.Ledger(progress, ".json", questions, VideoFolder(video_dir), models)


def _output(out: Path) -> OutputFolder:
    progress = progress_folder(out)
    earlier = functools.partial(migrate.batch_outputs, out, progress)
    return OutputFolder(out.parent, "batch", [glob.escape(out.name)], earlier, progress)


def _encode(models: Models, job: Job, found: list[Keyframes]) -> bytes:
    """Returns one video's picks as JSON, with [indices, times, further fields] for each query."""
    results = found * len(job.queries) if models.recipe.joint else found
    rows = [[k.indices.tolist(), k.times.tolist(), k.further_fields()] for k in results]
    return json.dumps(rows).encode()


def run_batch(
    manifest: Path, video_dir: Path, out: Path, models: Models, subset: Subset
) -> list[Location]:
    """Picks the keyframes for the manifest's questions, and writes the rows with them to `out`.

    Returns a `Location` for each row, whose `error` says whether it failed. In a job of several
    processes, only the first writes the output, and the others return an empty list.
    """
    questions, ledger = _prepare(manifest, video_dir, out, models, subset)
    progress = progress_folder(out)
    resumable.claim(progress, models.describe())
    ledger.run(select_job, functools.partial(_encode, models))
    if not hosts.finish():
        return []
    earlier = migrate.finished_rows(out) if ledger.unfound else {}
    read = functools.cache(lambda part: files.read_json(progress / part))
    locations = ledger.locations()
    rows = []
    for position, question in enumerate(questions):
        part, row, error = locations[position]
        indices, times, *more = read(part)[row] if part else ([], [])
        if position in ledger.unfound and (kept := earlier.get((question.video, question.query))):
            indices, times, error = kept["keyframe_indices"], kept["keyframe_times"], None
            locations[position] = Location(None)
        rows.append(question.with_frames(indices, times, error, **dict(*more)))
    output = _output(out)
    migrate.keep_unchecked_batch(out, progress)
    with output.writing() as staging:
        write_rows(staging / out.name, rows)
    return locations
