"""LVBench (arXiv 2406.08035), as published and with one question to a row."""

from typing import Any

from framesel_jax.ablation.datasets.benchmark import Benchmark
from framesel_jax.ablation.datasets.cells import parse_list, parse_spans
from framesel_jax.ablation.datasets.choices import LISTED_OPTION
from framesel_jax.ablation.datasets.question import Question
from framesel_jax.ablation.datasets.rows import Row
from framesel_jax.support.errors import InputError


class LVBench(Benchmark):
    """The rules for reading, asking and scoring the questions of the LVBench benchmark.

    A row of its published file names a video in the field `key`, and lists all that video's
    questions. The answer options are part of each question's text.
    """

    name, title = "lvbench", "LVBench"

    def recognises(self, fields: Row) -> bool:
        return {"key", "qa"} <= fields.keys() or {"uid", "time_reference"} <= fields.keys()

    def rows(self, row: Row, file_stem: str) -> list[Row]:
        if not isinstance(row.get("qa"), list):
            return [row]
        if not all(isinstance(question, dict) for question in row["qa"]):
            raise InputError("`qa` must be a list of questions with named fields")
        about_the_video = {name: value for name, value in row.items() if name != "qa"}
        return [{"time_reference": "none"} | about_the_video | each for each in row["qa"]]

    def read(self, row: Row, fields: Row) -> Question:
        return super().read(row, {"video": fields["key"], **fields} if "key" in fields else fields)

    def particulars(self, fields: Row, found: dict[str, Any]) -> dict[str, Any]:
        try:
            evidence = parse_spans(fields["time_reference"])
        except InputError:  # The reference only serves the recall, so a bad one stops nothing.
            evidence = []
        return {
            "options": found["options"] or LISTED_OPTION.findall(found["text"]),
            "evidence": found["evidence"] or evidence,
            "task": ", ".join(map(str, parse_list(fields.get("question_type", [])))),
        }

    def prompt(self, question: Question) -> str:
        return f"{question.text}\nAnswer the question with the option letter"
