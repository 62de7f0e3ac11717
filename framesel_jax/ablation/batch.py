"""Keyframes for every question of a manifest."""

import functools
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from framesel_jax.ablation import hosts, resumable
from framesel_jax.errors import InputError
from framesel_jax.io import files
from framesel_jax.io.manifest import VideoFolder, read_manifest
from framesel_jax.io.store import Location
from framesel_jax.io.tables import write_rows
from framesel_jax.pipeline.select import as_scorer, select_frames
from framesel_jax.selectors.baselines import Uniform
from framesel_jax.selectors.registry import describe


def run_batch(
    manifest: Path, video_dir: Path, out: Path, options: Mapping[str, Any]
) -> list[Location]:
    """Writes the manifest's rows to `out` with their keyframes. Progress lives in `out`.progress.

    `options` are all of `select_frames`' selection arguments. Returns each row's outcome, or
    nothing on the processes that do not write the result.
    """
    if out.suffix.lower() not in (".json", ".jsonl"):
        raise InputError(f"--out must end in .jsonl or .json, got {out}")
    questions, progress = read_manifest(manifest), out.with_name(f"{out.name}.progress")
    files.protect_inputs([out], [manifest])
    if out.exists() and not progress.exists():
        raise InputError(f"{out} exists and is not from an earlier batch; choose another --out")
    job = resumable.Job(progress, ".json", questions, VideoFolder(video_dir))

    settings = {name: options[name] for name in ("budget", "joint", "calibration", "decoder")}
    settings |= describe(options["method"]) | vars(options["sampling"])
    for role in () if isinstance(options["method"], Uniform) else ("scorer", "rerank"):
        if options[role] is not None:
            scorer = as_scorer(options[role])
            settings |= {role: scorer.identity, "truncate": scorer.truncate}
    if options["rerank"] is not None:
        settings["shortlist"] = options["shortlist"]
    resumable.claim(progress, settings)

    def work(video: Path, queries: list[str]) -> bytes:
        found = select_frames(video, queries, **options)
        results = [found] * len(queries) if options["joint"] else found
        return json.dumps(
            [[each.indices.tolist(), each.times.tolist()] for each in results]
        ).encode()

    job.run(work)
    if not hosts.finish():
        return []
    read = functools.cache(lambda part: files.read_json(progress / part))
    locations, rows = job.locations(), []
    for question, (part, row, error) in zip(questions, locations, strict=True):
        indices, times = read(part)[row] if part else ([], [])
        rows.append(question.with_frames(indices, times, error))
    write_rows(out, rows)
    return locations
