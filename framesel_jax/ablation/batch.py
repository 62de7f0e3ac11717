"""Keyframes for every question of a manifest."""

import functools
import json
from pathlib import Path

from framesel_jax.ablation import hosts, resumable
from framesel_jax.benchmarks.manifest import Subset, read_manifest
from framesel_jax.errors import InputError
from framesel_jax.pipeline.jobs import Job, select_jobs
from framesel_jax.pipeline.keyframes import Keyframes
from framesel_jax.pipeline.recipe import Recipe
from framesel_jax.storage import files
from framesel_jax.storage.manifest import VideoFolder
from framesel_jax.storage.store import Location
from framesel_jax.storage.tables import Row, write_rows


def progress_folder(out: Path) -> Path:
    """Where a batch into `out` keeps each finished video."""
    return out.with_name(f"{out.name}.progress")


def run_batch(
    manifest: Path, video_dir: Path, out: Path, recipe: Recipe, subset: Subset
) -> list[Location]:
    """Writes the manifest's rows to `out` with their keyframes.

    Returns each row's outcome, or nothing on the processes that do not write the result.
    """
    if out.suffix.lower() not in (".json", ".jsonl"):
        raise InputError(f"--out must end in .jsonl or .json, got {out}")
    questions, progress = subset.of(read_manifest(manifest)), progress_folder(out)
    files.protect_inputs([out], [manifest])
    if out.exists() and not progress.exists():
        raise InputError(f"{out} exists and is not from an earlier batch; choose another --out")
    ledger = resumable.Ledger(
        progress, ".json", questions, VideoFolder(video_dir), recipe.subtitles
    )
    resumable.claim(progress, recipe.describe())

    def encode(job: Job, found: list[Keyframes]) -> bytes:
        results = found * len(job.queries) if recipe.joint else found
        return json.dumps(
            [[k.indices.tolist(), k.times.tolist(), k.further_fields()] for k in results]
        ).encode()

    ledger.run(functools.partial(select_jobs, recipe=recipe, progress=True), encode)
    if not hosts.finish():
        return []
    earlier = _earlier_rows(out) if ledger.unfound else {}
    read = functools.cache(lambda part: files.read_json(progress / part))
    locations, rows = ledger.locations(), []
    for position, question in enumerate(questions):
        part, row, error = locations[position]
        indices, times, *more = read(part)[row] if part else ([], [])
        if question.video in ledger.unfound and (
            kept := earlier.get((question.video, question.query))
        ):
            indices, times, error = kept["keyframe_indices"], kept["keyframe_times"], None
            locations[position] = Location(None)
        rows.append(question.with_frames(indices, times, error, **dict(*more)))
    write_rows(out, rows)
    return locations


def _earlier_rows(out: Path) -> dict[tuple[str, str], Row]:
    """Finished rows. For a video that is gone, version 1's progress cannot be matched to them."""
    questions = read_manifest(out) if out.exists() else []
    return {(q.video, q.query): q.row for q in questions if q.field("keyframe_indices")}
