"""Turns whatever `answer` is given to ask about into keyframe files."""

import os
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from framesel_jax.ablation.datasets.benchmark import Benchmark
from framesel_jax.ablation.datasets.manifest import read_manifest
from framesel_jax.ablation.datasets.question import Question
from framesel_jax.ablation.datasets.rows import Row, write_rows
from framesel_jax.ablation.keyframe_files import file_stem
from framesel_jax.ablation.store import INDEX, Store
from framesel_jax.ablation.sweep_result import SweepResult
from framesel_jax.pipeline.keyframes import Keyframes
from framesel_jax.support import files
from framesel_jax.support.errors import InputError
from framesel_jax.support.files import PathLike

# By a setting's name, the frame numbers or the `Keyframes` of each question.
OwnPicks = Mapping[str, ArrayLike | Sequence[ArrayLike | Keyframes]]
Picks = SweepResult | PathLike | OwnPicks
Questions = Store | PathLike | Sequence[Question]
FOLDER = "picks"


def as_files(
    picks: Picks | Sequence[Picks], questions: Questions | None, own: Benchmark | None, out: Path
) -> list[Path]:
    """Returns paths to keyframe files or sweep folders that hold all the `picks` given to `answer`.

    A path is returned as it is. Picks that are only in memory, a sweep's result or a mapping from
    names to frames, are written below `out`, so that a later run can find them again. Such a
    mapping has frames for each of the `questions`, or by default for those of a sweep among the
    `picks`. `own` is the user's benchmark for reading a manifest, if any.
    """
    listed: list[Any] = list(picks) if isinstance(picks, list | tuple) else [picks]
    paths = []
    for each in listed:
        if isinstance(each, str | os.PathLike):
            paths.append(Path(each).expanduser())
        elif isinstance(each, SweepResult):
            paths.append(each.saved_in() or _kept(each.write_keyframes, out))
        elif isinstance(each, Mapping):
            asked = _questions(questions, listed, own)
            paths += [_keyframe_file(name, frames, asked, out) for name, frames in each.items()]
        else:
            raise InputError(
                "picks are a sweep's result, a path, or frames by name, as in {'mine': frames}; "
                f"got {type(each).__name__}"
            )
    return paths


def _questions(
    given: Questions | None, picks: Sequence[Picks], own: Benchmark | None
) -> Sequence[Question]:
    if isinstance(given, Store):
        return given.questions
    if isinstance(given, str | os.PathLike):
        path = Path(given).expanduser()
        return Store(path).questions if (path / INDEX).exists() else read_manifest(path, own)
    if given is not None:
        return given
    for each in picks:
        if isinstance(each, SweepResult):
            return each.questions
    raise InputError("your own picks need `questions`: a store, a manifest, or some of their rows")


def _keyframe_file(name: str, picks: Any, questions: Sequence[Question], out: Path) -> Path:
    if len(picks) != len(questions):
        raise InputError(f"{name} has picks for {len(picks)} questions, not {len(questions)}")
    rows = [_row(question, each, name) for question, each in zip(questions, picks, strict=True)]
    file = f"{file_stem(name)}.json"
    return _kept(lambda folder: write_rows(folder / file, rows), out) / file


def _row(question: Question, picked: Any, name: str) -> Row:
    if isinstance(picked, Keyframes):
        indices, times = picked.indices.tolist(), picked.times.tolist()
        return question.with_frames(indices, times, None, **picked.further_fields())
    frames = np.asarray(picked)
    if frames.ndim != 1 or (frames.size and frames.dtype.kind not in "iu"):
        raise InputError(f"{name} must hold a list of whole frame numbers for each question")
    return question.with_frames(np.unique(frames[frames >= 0]).tolist(), [], None)


def _kept(write: Callable[[Path], None], out: Path) -> Path:
    """Calls `write` to fill a folder with files, saves them below `out`, and returns their folder.

    The folder is named by a hash of the files, so the same content always gets the same path.
    """
    with tempfile.TemporaryDirectory() as name:
        write(staging := Path(name))
        written = sorted(path for path in staging.rglob("*") if path.is_file())
        content = [(str(path.relative_to(staging)), files.digest(path)) for path in written]
        folder = out / FOLDER / files.fingerprint(content)[:16]
        shutil.copytree(staging, folder, dirs_exist_ok=True)
    return folder
