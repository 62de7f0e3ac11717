"""Keyframes for every question of a manifest."""

import dataclasses
import functools
import json
import shutil
from pathlib import Path

from framesel_jax import files
from framesel_jax.ablation import hosts, resumable
from framesel_jax.ablation.estimate import Estimate
from framesel_jax.api.jobs import Job, select_job
from framesel_jax.api.keyframes import Keyframes
from framesel_jax.api.recipe import Recipe
from framesel_jax.datasets.manifest import Subset
from framesel_jax.datasets.question import Question, VideoFolder
from framesel_jax.datasets.rows import write_rows
from framesel_jax.errors import InputError
from framesel_jax.storage import migrate
from framesel_jax.storage.store import Location

# The hash of the output, as it was written.
WRITTEN = "written.hash"


def progress_folder(out: Path) -> Path:
    """Where a batch into `out` keeps each finished video."""
    return out.with_name(f"{out.name}.progress")


def estimate_batch(
    manifest: Path, video_dir: Path, out: Path, recipe: Recipe, subset: Subset
) -> Estimate:
    """Says what `run_batch` would take, and writes nothing."""
    questions, ledger = _prepare(manifest, video_dir, out, recipe, subset)
    resumable.check_settings(progress_folder(out), recipe.describe())
    found = ledger.estimate(select_job, functools.partial(_encode, recipe), picks=True)
    # The picks are written twice: for each video, and beside the manifest's own rows.
    rows = sum(len(json.dumps(question.row, default=str)) for question in questions)
    disk = {**found.disk, "the output": 2 * found.disk.get("the output", 0) + rows}
    return dataclasses.replace(found, disk=disk)


def _prepare(
    manifest: Path, video_dir: Path, out: Path, recipe: Recipe, subset: Subset
) -> tuple[list[Question], resumable.Ledger]:
    if out.suffix.lower() not in (".json", ".jsonl"):
        raise InputError(f"--out must end in .jsonl or .json, got {out}")
    questions, progress = subset.read(manifest), progress_folder(out)
    files.protect_inputs([out], [manifest])
    if out.exists() and not progress.exists():
        raise InputError(f"{out} exists and is not from an earlier batch; choose another --out")
    _check_unedited(out, progress)
    return questions, resumable.Ledger(progress, ".json", questions, VideoFolder(video_dir), recipe)


def _encode(recipe: Recipe, job: Job, found: list[Keyframes]) -> bytes:
    results = found * len(job.queries) if recipe.joint else found
    rows = [[k.indices.tolist(), k.times.tolist(), k.further_fields()] for k in results]
    return json.dumps(rows).encode()


def run_batch(
    manifest: Path, video_dir: Path, out: Path, recipe: Recipe, subset: Subset
) -> list[Location]:
    """Writes the manifest's rows to `out` with their keyframes.

    Returns each row's outcome, or nothing on the processes that do not write the result.
    """
    questions, ledger = _prepare(manifest, video_dir, out, recipe, subset)
    resumable.claim(progress := progress_folder(out), recipe.describe())
    ledger.run(select_job, functools.partial(_encode, recipe))
    if not hosts.finish():
        return []
    earlier = migrate.finished_rows(out) if ledger.unfound else {}
    read = functools.cache(lambda part: files.read_json(progress / part))
    locations, rows = ledger.locations(), []
    for position, question in enumerate(questions):
        part, row, error = locations[position]
        indices, times, *more = read(part)[row] if part else ([], [])
        if position in ledger.unfound and (kept := earlier.get((question.video, question.query))):
            indices, times, error = kept["keyframe_indices"], kept["keyframe_times"], None
            locations[position] = Location(None)
        rows.append(question.with_frames(indices, times, error, **dict(*more)))
    _check_unedited(out, progress)
    if out.exists() and not (progress / WRITTEN).exists():  # Whether it was edited is unknown.
        files.write_bytes(progress / f"earlier{out.suffix}", out.read_bytes())
    with files.atomic(out) as temporary:
        write_rows(new := progress / f"new{out.suffix}", rows)
        # Both versions are on record while they are swapped, in case this run is killed.
        files.write_json(progress / WRITTEN, [files.digest(p) for p in (new, out) if p.exists()])
        shutil.move(new, temporary)
    return locations


def _check_unedited(out: Path, progress: Path) -> None:
    known = out.exists() and (progress / WRITTEN).exists()
    if known and files.digest(out) not in files.read_json(progress / WRITTEN):
        raise InputError(f"{out} was edited since the batch wrote it; move it, and run this again")
