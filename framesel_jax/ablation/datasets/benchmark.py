"""`Benchmark`: what differs between data sets. As it stands, it reads a user's own manifest."""

import bisect
import re
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from framesel_jax.ablation.datasets.cells import parse_list
from framesel_jax.ablation.datasets.choices import (
    answer_letter,
    lettered,
    stated_letter,
    unlabelled,
)
from framesel_jax.ablation.datasets.question import Question, labels
from framesel_jax.ablation.datasets.rows import Row
from framesel_jax.support.errors import InputError, check_query

VIDEO_COLUMNS = ("video", "videoid", "video_path", "video_name", "video_id")
TASK_COLUMNS = ("task_type", "question_category", "question_type", "task")
ASK_FOR_LETTER = "Answer with the option's letter from the given choices directly."
_OPTION_COLUMN = re.compile(r"option_?(\d+|[a-z])")


# A line of subtitles: its start, its end and its text.
Timed = tuple[float, float, str]


class Subtitled(NamedTuple):
    """The texts in the K + 1 `gaps` before, between and after the frames; and the `prompt`."""

    gaps: tuple[str, ...]
    prompt: str


class Benchmark:
    """How a data set's questions are read, asked and scored. Override what differs for yours.

    The built-in ones' prompts are lmms-eval 0.7.3's.

    Attributes:
      name: in files and task names; by default the class's.
      title: in tables.
    """

    name: ClassVar[str] = "custom"
    title: ClassVar[str] = "Accuracy"

    def __init_subclass__(cls) -> None:
        if "name" not in vars(cls):
            cls.name = cls.__name__.lower()

    def recognises(self, fields: Row) -> bool:
        """Whether a row with these `fields`, by `column_key`, is of this data set."""
        return True

    def is_header(self, names: set[str]) -> bool:
        """Whether a line of a CSV file or a sheet, with these `column_key`s, is its header."""
        return bool(names & set(VIDEO_COLUMNS) and names & {"question", "query"})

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
        """The right answer, here a letter; None where the data set itself gives none."""
        answer = question.field("answer")
        if isinstance(answer, int) and question.field("option1") and not question.field("option0"):
            raise InputError(f"the answer {answer} could count from 0 or 1; give a letter")
        return answer_letter(answer, question.options)

    def choice(self, question: Question, reply: str) -> str:
        """The answer that `reply` gives, here a letter, or ""."""
        return stated_letter(reply, question.options)

    def score(self, question: Question, choice: str, key: str) -> float:
        """From 0 to 1."""
        return choice == key

    def lmms_choice(self, question: Question, reply: str) -> str | None:
        """What lmms-eval reads in `reply`, if it has this data set."""
        return None

    def lmms_task(self, questions: Sequence[Question]) -> str | None:
        """The file of lmms-eval's own task, below its `tasks` folder."""
        return None

    def with_subtitles(
        self, question: Question, times: Sequence[float], lines: Sequence[Timed]
    ) -> Subtitled:
        """How subtitles are shown. Here, lines that cover a frame stand between the frames."""
        gaps: list[list[str]] = [[] for _ in range(len(times) + 1)]
        for start, end, text in lines:
            middle, half = (start + end) / 2, max((end - start) / 2, 0.5)
            if any(abs(time - middle) < half for time in times):
                gaps[bisect.bisect_right(times, middle)].append(text)
        return Subtitled(tuple("\n".join(gap) for gap in gaps), self.prompt(question))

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
