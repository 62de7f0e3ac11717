"""`Benchmark`: what differs between data sets. As it stands, it reads a user's own manifest."""

import re
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from framesel_jax.datasets.cells import parse_list
from framesel_jax.datasets.choices import (
    LETTERS,
    answer_letter,
    chosen_letter,
    lettered,
    unlabelled,
)
from framesel_jax.datasets.question import Question, labels
from framesel_jax.datasets.rows import Row
from framesel_jax.errors import InputError, check_query

VIDEO_COLUMNS = ("video", "videoid", "video_path", "video_name", "video_id")
TASK_COLUMNS = ("task_type", "question_category", "question_type", "task")
ASK_FOR_LETTER = "Answer with the option's letter from the given choices directly."
_OPTION_COLUMN = re.compile(r"option_?(\d+|[a-z])")


class Benchmark:
    """A subclass's prompt and reading of replies agree with lmms-eval 0.7.3's for that data set.

    Attributes:
      name: in files and task names.
      title: in tables.
      lmms_task: the file of lmms-eval's own task, below its `tasks` folder.
      reply_tokens: the most that a model may write.
    """

    name: ClassVar[str] = "custom"
    title: ClassVar[str] = "Accuracy"
    lmms_task: ClassVar[str | None] = None
    reply_tokens: ClassVar[int] = 16

    def recognises(self, fields: Row) -> bool:
        """Whether a row with these `fields`, by `column_key`, is of this data set."""
        return True

    def read(self, row: Row, fields: Row) -> Question:
        """One row of the annotations."""
        video = next((fields[name] for name in VIDEO_COLUMNS if name in fields), None)
        if not isinstance(video, str | int):
            raise InputError("no video is named; it needs a `video` field")
        if "question" not in fields and "query" not in fields:
            raise InputError("no question is given; it needs a `question` or `query` field")
        text = check_query(fields["question" if "question" in fields else "query"])
        task = next((fields[name] for name in TASK_COLUMNS if name in fields), "")
        found: Row = {"text": text, "query": text, "options": self.options(fields)}
        found |= {
            "task": str(task),
            "facets": parse_list(fields.get("facets", [])),
            **labels(fields),
        }
        found |= self.particulars(fields, found)
        found["query"] = check_query(fields.get("query") or found["query"])
        return Question(row, self.name, str(video), **found)

    def options(self, fields: Row) -> list[str]:
        """From one cell, or from the columns option0, option1, ... or option_a, option_b, ..."""
        columns = sorted(filter(_OPTION_COLUMN.fullmatch, fields), key=lambda c: (len(c), c))
        listed = fields.get("options", fields.get("candidates", [fields[c] for c in columns]))
        return [str(option) for option in parse_list(listed)]

    def particulars(self, fields: Row, found: dict[str, Any]) -> dict[str, Any]:
        """The fields of a `Question` that differ from those `found` in the general way."""
        return {}

    def prompt(self, question: Question) -> str:
        """What the model is asked, after the frames."""
        ask = "Answer with the letter of the correct option."
        return "\n".join([question.text, *lettered(question.options), ask])

    def key(self, question: Question) -> str | None:
        """The right letter; None where the data set itself gives none."""
        answer = question.field("answer")
        if isinstance(answer, int) and question.field("option1") and not question.field("option0"):
            raise InputError(f"the answer {answer} could count from 0 or 1; give a letter")
        return answer_letter(answer, question.options)

    def choice(self, question: Question, reply: str) -> str:
        """The letter that `reply` gives, or ""."""
        return chosen_letter(reply, LETTERS[: len(question.options)])

    def weights(self, questions: Sequence[Question]) -> np.ndarray:
        """[Q] each question's weight in the overall accuracy, with a mean of 1."""
        return np.ones(len(questions))

    def further_scores(
        self, questions: Sequence[Question], correct: np.ndarray
    ) -> dict[str, np.ndarray]:
        """The data set's other measures [Q], given which answers are `correct` (1, 0 or NaN)."""
        return {}

    def document(self, question: Question) -> Row:
        """The row in the form that the lmms-eval task reads."""
        options = unlabelled(question.options)
        return {"question": question.text, "options": options, "answer": self.key(question)}
