"""The class `Benchmark`, which holds all that differs between data sets.

The base class reads a user's own manifest. Each built-in benchmark is a subclass.
"""

import bisect
import collections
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
from framesel_jax.ablation.datasets.question import Question, labels, time_range
from framesel_jax.ablation.datasets.rows import Row
from framesel_jax.support.errors import InputError, check_query

VIDEO_COLUMNS = ("video", "videoid", "video_path", "video_name", "video_id", "video_idx")
TASK_COLUMNS = ("task_type", "question_category", "question_type", "task")
ASK_FOR_LETTER = "Answer with the option's letter from the given choices directly."
_OPTION_COLUMN = re.compile(r"option_?(\d+|[a-z])")


# A line of subtitles: its start and end in seconds, and its text.
Timed = tuple[float, float, str]


class Subtitled(NamedTuple):
    """The text of a request that shows subtitles along with its K frames.

    Attributes:
      gaps: the K + 1 texts that stand before, between and after the frames. It is empty if the
        subtitles are part of the prompt.
      prompt: the text that follows the frames.
    """

    gaps: tuple[str, ...]
    prompt: str


class Benchmark:
    """The rules by which a data set's questions are read, asked and scored.

    For another data set, subclass it and override what differs. The built-in benchmarks use the
    prompts of lmms-eval 0.7.3. Wherever a method takes `fields`, these are a row's non-blank
    values, under names in lower case with underscores for spaces and hyphens.

    Attributes:
      name: the name that is used in files and task names. By default it is the name of the
        subclass, in lower case.
      title: the name that is shown in tables.
    """

    name: ClassVar[str] = "custom"
    title: ClassVar[str] = "Accuracy"

    def __init_subclass__(cls) -> None:
        if "name" not in vars(cls):
            cls.name = cls.__name__.lower()

    def recognises(self, fields: Row) -> bool:
        """Returns whether a row with these `fields` belongs to this data set."""
        return True

    def is_header(self, names: set[str]) -> bool:
        """Returns whether a line of a CSV file or a spreadsheet is the header.

        `names` are the line's cells, in lower case with underscores for spaces and hyphens.
        """
        return bool(names & set(VIDEO_COLUMNS) and names & {"question", "query"})

    def rows(self, row: Row, file_stem: str) -> list[Row]:
        """Splits one `row` of an annotation file into a list with one row for each question.

        By default the row is a single question already. `file_stem` is the file's name without its
        extension, which some data sets use as the name of the task.
        """
        return [row]

    def read(self, row: Row, fields: Row) -> Question:
        """Returns the question in one `row` of the annotations.

        `row` is exactly as it was read, and `fields` is its normalised form. A row without a video
        or a question is refused.
        """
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
            **time_range(fields),
        }
        found |= self.particulars(fields, found)
        found["query"] = check_query(fields.get("query") or found["query"])
        return Question(row, self.name, str(video), **found)

    def options(self, fields: Row) -> list[str]:
        """Returns the answer options of a row.

        They come from one cell, `options` or `candidates`, or else from the columns option0,
        option1, ... or option_a, option_b, ...
        """
        columns = sorted(filter(_OPTION_COLUMN.fullmatch, fields), key=lambda c: (len(c), c))
        listed = fields.get("options", fields.get("candidates", [fields[c] for c in columns]))
        return [str(option) for option in parse_list(listed)]

    def particulars(self, fields: Row, found: dict[str, Any]) -> dict[str, Any]:
        """Returns the attributes of a `Question` that this data set fills in differently.

        `found` holds the attributes as the general reader found them. The result overrides them.

        `fields` are the non-blank values of the question's row in the annotations, by lower-case
        name.
        """
        return {}

    def prompt(self, question: Question) -> str:
        """Returns the text that the model is given after the frames."""
        ask = "Answer with the letter of the correct option."
        return "\n".join([question.text, *lettered(question.options), ask])

    def key(self, question: Question) -> str | None:
        """Returns the right answer, or None where the data set gives none.

        In the base class the answer is an option's letter, and a row without one is refused.
        """
        answer = question.field("answer")
        if isinstance(answer, int) and question.field("option1") and not question.field("option0"):
            raise InputError(f"the answer {answer} could count from 0 or 1; give a letter")
        return answer_letter(answer, question.options)

    def choice(self, question: Question, reply: str) -> str:
        """Returns the answer that a model's `reply` gives, by default a letter, or "" if none."""
        return stated_letter(reply, question.options)

    def score(self, question: Question, choice: str, key: str) -> float:
        """Returns the credit, from 0 to 1, for the answer `choice` if the right one is `key`."""
        return choice == key

    def lmms_choice(self, question: Question, reply: str) -> str | None:
        """Returns the option letter that lmms-eval's own parser would read in a model's `reply`.

        It is "" if that parser finds no letter, and None if this class does not reproduce such a
        parser for its data set, as by default.
        """
        return None

    def lmms_task(self, questions: Sequence[Question]) -> str | None:
        """Returns the YAML file that defines lmms-eval's own task for these `questions`.

        The path is relative to lmms-eval's `tasks` folder. It is None if no such task is known for
        this data set, as by default.
        """
        return None

    def with_subtitles(
        self, question: Question, times: Sequence[float], lines: Sequence[Timed]
    ) -> Subtitled:
        """Returns the text of a request that shows the subtitle `lines` with frames at `times`.

        `times` are ascending seconds. By default, a line is shown if it is on screen at one of
        those times, and it stands between the frames, in order of time.
        """
        gaps: list[list[str]] = [[] for _ in range(len(times) + 1)]
        for start, end, text in lines:
            middle, half = (start + end) / 2, max((end - start) / 2, 0.5)
            if any(abs(time - middle) < half for time in times):
                gaps[bisect.bisect_right(times, middle)].append(text)
        return Subtitled(tuple("\n".join(gap) for gap in gaps), self.prompt(question))

    def weights(self, questions: Sequence[Question]) -> np.ndarray:
        """Returns each question's weight [Q] in the overall accuracy. The weights average 1."""
        return np.ones(len(questions))

    def further_scores(
        self, questions: Sequence[Question], correct: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Returns the data set's measures other than accuracy, each as an array [Q] by its name.

        `correct` [Q] is 1 for a right answer, 0 for a wrong one, and NaN where there is none.
        """
        return {}

    def document(self, question: Question) -> Row:
        """Returns the question as a row in the form that the lmms-eval task reads."""
        options = unlabelled(question.options)
        return {"question": question.text, "options": options, "answer": self.key(question)}


def equal_task_weights(questions: Sequence[Question]) -> np.ndarray:
    """Returns weights [Q] with a mean of 1, under which every task counts equally."""
    counts = collections.Counter(question.task for question in questions)
    return np.array([len(questions) / len(counts) / counts[q.task] for q in questions])
