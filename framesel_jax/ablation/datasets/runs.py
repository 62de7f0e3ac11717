"""Reads keyframe files: one from `batch` or from a paper's authors, or all of a sweep's."""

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
    """The frames that a keyframe file records for one question.

    Each attribute has one entry for each frame, or is empty if the file does not give it.

    Attributes:
      indices: the frame numbers, in ascending order.
      times: the frames' times, in seconds.
      words: the text that is shown after each frame, such as what is said there.
      scales: each frame's width and height, as a fraction of the video's full size.
      shares: like `scales`, but as a fraction of the size at which other settings' frames are
        shown.
    """

    indices: tuple[int, ...]
    times: tuple[float, ...]
    words: tuple[str, ...]
    scales: tuple[float, ...]
    shares: tuple[float, ...] = ()


class Run(NamedTuple):
    """The content of one keyframe file: the frames that one setting picked at one budget.

    Attributes:
      setting: the name of the selector with its parameters. For a single file, the file's stem.
      budget: the number of frames asked for. For a single file, the most that a question has.
      path: the keyframe file.
      questions: the questions in the file.
      frames: the picked frames of each question.
      frames_encoded: the mean number of frames of a video that the scorer encoded, if known.
    """

    setting: str
    budget: int
    path: Path
    questions: list[Question]
    frames: list[Recorded]
    frames_encoded: float | None = None


def sweep_files(folder: Path) -> dict[Path, tuple[str, int, float | None]]:
    """Returns the keyframe files of a sweep in `folder`.

    Each path maps to its setting's name, its budget, and the mean number of frames that were
    encoded for a video, or None if that is unknown.
    """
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
    """Reads the runs in a keyframe file or a sweep's folder, with only the `subset`'s questions."""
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
    """Returns the frames in a question's `keyframe_*` fields, sorted and without repeats."""
    indices, *columns = (
        parse_list(question.field(f"keyframe_{name}") or []) for name in Recorded._fields
    )
    if not all(isinstance(index, int | float) and index % 1 == 0 for index in indices):
        raise InputError(f"{file}: keyframe_indices must be whole numbers, got {indices}")
    order = [indices.index(index) for index in sorted(set(indices))]
    others = (tuple(each[n] for n in order if len(each) == len(indices)) for each in columns)
    return Recorded(tuple(int(indices[n]) for n in order), *others)
