"""Reads the logs that lmms-eval writes with --log_samples."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from framesel_jax.ablation.datasets.choices import LETTERS
from framesel_jax.ablation.datasets.question import Question
from framesel_jax.ablation.datasets.rows import read_rows
from framesel_jax.questions.lists import split_labelled
from framesel_jax.support.errors import InputError

# Maps the prefix of a score's name in the log to the benchmark that it belongs to.
SCORES = {
    "videomme_v2": "videomme_v2",
    "videomme": "videomme",
    "lvb": "longvideobench",
    "mlvu": "mlvu",
}
TASKS = ("task_category", "question_category", "task_type")


class Sample(NamedTuple):
    """One line of an lmms-eval log.

    Attributes:
      reply: the model's reply.
      question: the question, as far as the log describes it.
      key: the right answer.
      names: the question's ids and its prompt, by which it is matched with a manifest's question.
    """

    reply: str
    question: Question
    key: str
    names: list[str]


def read_samples(path: Path) -> list[Sample]:
    """Returns a sample for each line of the log at `path`."""
    samples = []
    for where, row in read_rows(path, lambda names: False):
        if "filtered_resps" not in row:
            raise InputError(f"{path}, {where}: it is not a sample log of lmms-eval")
        scored = {name: each for name, each in row.items() if isinstance(each, dict)}
        fields = {name: value for each in scored.values() for name, value in each.items()}
        named = (SCORES[start] for start in SCORES for name in scored if name.startswith(start))
        prompt = str(row.get("input", "")).strip()
        ids = [fields.get("question_id"), fields.get("id")]
        options = (split_labelled(prompt)[1] or [[""] * 8])[-1]
        question = Question(
            fields,
            next(named, "custom"),
            video=str(fields.get("videoID", fields.get("video_id", ""))),
            text=prompt if not any(ids) else str(ids[0] or ids[1]),
            options=options,
            duration_group=str(fields.get("duration_group", fields.get("duration", ""))),
            task=str(next((fields[name] for name in TASKS if name in fields), "")),
        )
        key = str(fields.get("answer", row.get("target", ""))).strip()
        key = LETTERS[int(key)] if key.isdecimal() and int(key) < len(LETTERS) else key
        reply = "".join(np.ravel(row["filtered_resps"])[:1])
        samples.append(Sample(reply, question, key, [str(name) for name in (*ids, prompt) if name]))
    return samples
