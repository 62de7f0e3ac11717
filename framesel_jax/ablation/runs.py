"""Reads keyframe files: one from `batch` or from a paper's authors, or all of a sweep's."""

import collections
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from framesel_jax.ablation import migrate
from framesel_jax.ablation.datasets.cells import parse_list
from framesel_jax.ablation.datasets.manifest import Subset, read_manifest
from framesel_jax.ablation.datasets.question import Question
from framesel_jax.ablation.datasets.recorded import Recorded
from framesel_jax.ablation.setting_data import Setting
from framesel_jax.ablation.sources import Source, sources_in
from framesel_jax.support import files
from framesel_jax.support.errors import InputError

KEYFRAMES, SETTINGS = "keyframes", "settings.json"
# The file that says which videos and curves a sweep's keyframes were picked from.
CHECKSUMS = ".framesel-sources.json"


class Run(NamedTuple):
    """The content of one keyframe file: the frames that one setting picked at one budget.

    Attributes:
      setting: the selector with its parameters. For a single file, its method is the file's stem.
      budget: the number of frames asked for. For a single file, the most that a question has.
      path: the keyframe file.
      questions: the questions in the file.
      frames: the picked frames of each question.
      frames_encoded: the mean number of frames of a video that the scorer encoded, if known.
      videos: the file that each video was when the frames were picked, by its name, if known.
      store: the folder of the store that was swept, if known.
      checksums: the checksum of each question's curve in that store, if known.
    """

    setting: Setting
    budget: int
    path: Path
    questions: list[Question]
    frames: list[Recorded]
    frames_encoded: float | None = None
    videos: Mapping[str, Source] = {}
    store: str = ""
    checksums: Sequence[int] = ()


def sweep_files(folder: Path) -> dict[Path, Run]:
    """Lists the keyframe files that a sweep wrote in `folder`, without reading their rows.

    It maps each file's path to a `Run` that has its setting and budget, but no questions or frames.
    """
    found = {}
    root = folder / KEYFRAMES if (folder / KEYFRAMES).is_dir() else folder
    for index in sorted([*root.glob(SETTINGS), *root.glob(f"*/{SETTINGS}")]):
        content = files.read_json(index)
        if not (isinstance(content, dict) and content.keys() >= {"made", "files"}):
            continue
        sources = index.with_name(CHECKSUMS)
        known = files.read_json(sources) if sources.exists() else {}
        videos = {name: Source(*source) for name, source in known.get("videos", {}).items()}
        origin = videos, known.get("store", ""), known.get("curves", ())
        budgets = collections.defaultdict(list)
        for path in index.parent.iterdir():
            if match := re.fullmatch(r"(.+)_k(\d+)\.json", path.name):
                budgets[match[1]].append(int(match[2]))
        for stem, entry in content["files"].items():
            setting = Setting(**content["settings"][stem]) if "settings" in content else None
            setting = setting or migrate.setting_of(entry)
            if index.parent != root:
                setting = setting.replace(store=index.parent.name, shows_store=True)
            for budget in sorted(budgets[stem]):
                path = index.parent / f"{stem}_k{budget}.json"
                found[path] = Run(
                    setting, budget, path, [], [], entry.get("frames_encoded"), *origin
                )
    return found


def earlier_sweep(folder: Path) -> list[Path]:
    """Returns the paths of the files that a sweep wrote in `folder`, recognised by their layout.

    This is for sweeps of older releases, which kept no list of their output files.
    """
    found = list(sweep_files(folder)) if (folder / KEYFRAMES).is_dir() else []
    return migrate.sweep_outputs(folder, found)


def progress_folder(out: Path) -> Path:
    """Returns the folder in which a batch with the output file `out` keeps each video's result."""
    return out.with_name(f"{out.name}.progress")


def read_runs(path: Path, subset: Subset) -> list[Run]:
    """Reads the runs in a keyframe file or a sweep's folder, with only the `subset`'s questions."""
    unread = sweep_files(path) if path.is_dir() else {path: _single_file(path)}
    if not unread:
        raise InputError(f"{path} holds no sweep; give a keyframe file, or the --out of `sweep`")
    return [read_run(run, subset) for run in unread.values()]


def read_run(run: Run, subset: Subset) -> Run:
    """Reads the keyframe file at `run.path`, and returns `run` with its questions and frames added.

    Only the questions in `subset` are kept. A file that has no frames for any of them is refused.
    """
    file = run.path
    every = read_manifest(file, subset.benchmark)
    positions = subset.positions(every)
    questions = [every[position] for position in positions]
    if len(run.checksums) == len(every):
        run = run._replace(checksums=[run.checksums[position] for position in positions])
    else:  # Rows were added to the file or removed.
        run = run._replace(checksums=())
    frames = [_recorded(question, file) for question in questions]
    if not (most := max(len(each.indices) for each in frames)):
        raise InputError(f"no frames are recorded in {file}; run `framesel batch` first")
    return run._replace(budget=run.budget or most, questions=questions, frames=frames)


def _single_file(path: Path) -> Run:
    """Returns a `Run` for the lone keyframe file at `path`, without its questions or frames.

    The setting is named after the file. If `batch` left its progress folder beside the file, the
    selector, its parameters and the identities of the videos are read from there.
    """
    progress = progress_folder(path)
    made = (
        files.read_json(progress / SETTINGS)["settings"] if (progress / SETTINGS).exists() else {}
    )
    facts = {"selector": made.get("method", ""), "parameters": made.get("parameters", {})}
    facts["is_oracle"] = facts["selector"] == "oracle"
    return Run(Setting.named(path.stem, **facts), 0, path, [], [], None, sources_in(progress))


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
