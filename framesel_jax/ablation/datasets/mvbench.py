"""MVBench (arXiv 2311.17005), which is published as one JSON file for each of its tasks."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from framesel_jax.ablation.datasets.benchmark import Benchmark, equal_task_weights
from framesel_jax.ablation.datasets.choices import LETTERS, lettered
from framesel_jax.ablation.datasets.question import RESULT_FIELDS, Question
from framesel_jax.ablation.datasets.rows import Row

REQUIRED = {"video", "question", "candidates", "answer"}
OPTIONAL = {"start", "end", "accurate_start", "accurate_end", "fps", "subtitle", "data", "task"}


class MVBench(Benchmark):
    """The rules for reading, asking and scoring the questions of the MVBench benchmark.

    Some rows have a `start` and an `end`, and ask only about that stretch of their video. The
    overall accuracy is the mean of the accuracies of its tasks.
    """

    name, title = "mvbench", "MVBench"

    def recognises(self, fields: Row) -> bool:
        # No field is peculiar to MVBench, so a row must have its fields and no others.
        names = {name for name in fields if not RESULT_FIELDS.fullmatch(name)}
        return REQUIRED <= names <= REQUIRED | OPTIONAL | {"split", "show_name"}

    def rows(self, row: Row, file_stem: str) -> list[Row]:
        return [{"task": file_stem, **row}]

    def particulars(self, fields: Row, found: dict[str, Any]) -> dict[str, Any]:
        return {"query": " ".join([found["text"], *found["options"]])}

    def prompt(self, question: Question) -> str:
        options = lettered(question.options, "({}) {}")
        lines = [f"Question:{question.text}", "Option:", *options, "Only give the best option."]
        return "\n".join([*lines, ""])

    def key(self, question: Question) -> str | None:
        # The answer is an option's text, even where that is a letter or the options repeat.
        answer, options = str(question.field("answer")), [each.strip() for each in question.options]
        return LETTERS[options.index(answer)] if answer in options else super().key(question)

    def weights(self, questions: Sequence[Question]) -> np.ndarray:
        return equal_task_weights(questions)
