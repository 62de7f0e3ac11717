"""Reads the score files of the AKS and WFS-SB code. Their pickled features are never loaded."""

import collections
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from framesel_jax.ablation.datasets.curves import Imported
from framesel_jax.ablation.datasets.question import Question
from framesel_jax.core.timeline import Timeline
from framesel_jax.support import files
from framesel_jax.support.errors import InputError

WFS_FILE = "similarity_scores.json"


def read_scores(folder: Path, questions: Sequence[Question], model: str) -> Iterator[Imported]:
    """Yields each question's relevance curve from a `folder` that the AKS or WFS-SB code wrote.

    `model` is the name of the scorer whose similarities are read from WFS-SB's files.
    """
    if (folder / "scores.json").is_file():
        pairs: Any = _aks(folder, len(questions))
    elif next(folder.glob(f"*/{WFS_FILE}"), None):
        pairs = _wfs(folder, questions, f"{model}_similarities")
    else:
        raise InputError(f"{folder} holds neither scores.json (AKS) nor <id>/{WFS_FILE} (WFS-SB)")
    for number, (question, (scores, frames)) in enumerate(zip(questions, pairs, strict=True), 1):
        try:
            checked = Timeline(scores, times=frames)
        except InputError as error:
            raise InputError(f"{folder}, question {number}: {error}") from None
        yield Imported(question, np.asarray(checked.scores), np.asarray(frames, np.int64))


def _aks(folder: Path, count: int) -> Iterator[tuple[Any, Any]]:
    """Returns the (scores, frame numbers) of each of the `count` questions in AKS's two files."""
    lists = [files.read_json(folder / name) for name in ("scores.json", "frames.json")]
    if not all(isinstance(each, list) and len(each) == count for each in lists):
        raise InputError(f"scores.json and frames.json in {folder} must each hold {count} lists")
    return zip(*lists, strict=True)


def _wfs(folder: Path, questions: Sequence[Question], key: str) -> Iterator[tuple[Any, Any]]:
    """Yields each question's (scores, frame numbers) from the WFS-SB authors' files in `folder`.

    `key` is the JSON field that holds the wanted scorer's scores, such as "blip2_similarities".
    """
    seen: collections.Counter[str] = collections.Counter()
    for position, question in enumerate(questions):
        # The authors name a folder by video, by question id or by row, depending on the benchmark.
        column = {"videomme": "video_id", "mlvu": "question_id"}.get(question.benchmark)
        name = str(question.field(column) if column else position)
        path = folder / name / WFS_FILE
        content = files.read_json(path)
        try:
            entry = content
            if "questions" in content:
                suffix = str(question.field("question_id")).rpartition("-")[2]
                number = int(suffix) - 1 if question.benchmark == "videomme" else seen[name]
                entry = {each["question_index"]: each for each in content["questions"]}[number]
            pair = entry[key], content["frame_indices"]
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path} has no {error} for question {position + 1}") from None
        seen[name] += 1
        yield pair
