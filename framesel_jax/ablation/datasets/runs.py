"""Recorded keyframes: one file from `batch` or from a paper's authors, or a whole sweep."""

import re
from pathlib import Path
from typing import NamedTuple

from framesel_jax.ablation.datasets.cells import parse_list
from framesel_jax.ablation.datasets.manifest import Subset
from framesel_jax.ablation.datasets.question import Question
from framesel_jax.support import files
from framesel_jax.support.errors import InputError

KEYFRAMES, SETTINGS = "keyframes", "settings.json"


class Recorded(NamedTuple):
    """One question's ascending frame `indices`, and whatever else the file gives of each."""

    indices: tuple[int, ...]
    times: tuple[float, ...]
    words: tuple[str, ...]
    scales: tuple[float, ...]
    # As `scales`, but of the size at which other settings' frames are shown.
    shares: tuple[float, ...] = ()


class Run(NamedTuple):
    """The `questions` of one `setting` at one `budget`, their `frames`, and what those cost."""

    setting: str
    budget: int
    path: Path
    questions: list[Question]
    frames: list[Recorded]
    frames_encoded: float | None = None


def sweep_files(folder: Path) -> dict[Path, tuple[str, int, float | None]]:
    """The keyframe files of a sweep in `folder`, each with its setting, budget and cost."""
    found = {}
    root = folder / KEYFRAMES if (folder / KEYFRAMES).is_dir() else folder
    for index in sorted([*root.glob(SETTINGS), *root.glob(f"*/{SETTINGS}")]):
        content = files.read_json(index)
        if not (isinstance(content, dict) and content.keys() >= {"made", "files"}):
            continue
        prefix = "" if index.parent == root else f"{index.parent.name}: "
        present = list(index.parent.iterdir())
        for stem, entry in content["files"].items():
            matches = (re.fullmatch(rf"{re.escape(stem)}_k(\d+)\.json", p.name) for p in present)
            for budget, name in sorted((int(match[1]), match[0]) for match in matches if match):
                cost = entry.get("frames_encoded")
                found[index.parent / name] = prefix + entry["setting"], budget, cost
    return found


def read_runs(path: Path, subset: Subset) -> list[Run]:
    """The runs in a keyframe file, or in a sweep's folder."""
    named = sweep_files(path) if path.is_dir() else {path: (path.stem, 0, None)}
    if not named:
        raise InputError(f"{path} holds no sweep; give a keyframe file, or the --out of `sweep`")
    runs = []
    for file, (setting, budget, cost) in named.items():
        questions = subset.read(file)
        frames = [_recorded(question, file) for question in questions]
        if not (most := max(len(each.indices) for each in frames)):
            raise InputError(f"no frames are recorded in {file}; run `framesel batch` first")
        runs.append(Run(setting, budget or most, file, questions, frames, cost))
    return runs


def _recorded(question: Question, file: Path) -> Recorded:
    indices, *columns = (
        parse_list(question.field(f"keyframe_{name}") or []) for name in Recorded._fields
    )
    if not all(isinstance(index, int | float) and index % 1 == 0 for index in indices):
        raise InputError(f"{file}: keyframe_indices must be whole numbers, got {indices}")
    order = [indices.index(index) for index in sorted(set(indices))]
    others = (tuple(each[n] for n in order if len(each) == len(indices)) for each in columns)
    return Recorded(tuple(int(indices[n]) for n in order), *others)
