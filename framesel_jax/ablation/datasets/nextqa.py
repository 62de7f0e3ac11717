"""The multiple-choice questions of NExT-QA (arXiv 2105.08276)."""

from typing import Any

from framesel_jax.ablation.datasets.benchmark import ASK_FOR_LETTER, Benchmark
from framesel_jax.ablation.datasets.choices import lettered, numbered_answer
from framesel_jax.ablation.datasets.question import Question
from framesel_jax.ablation.datasets.rows import Row

OPTION_COLUMNS = ("a0", "a1", "a2", "a3", "a4")


class NExTQA(Benchmark):
    """The rules for reading, asking and scoring the multiple-choice questions of NExT-QA.

    Its annotations hold the options in the columns `a0` to `a4`, and give the right one by number.
    """

    name, title = "nextqa", "NExT-QA"

    def recognises(self, fields: Row) -> bool:
        return {"a0", "a1"} <= fields.keys()

    def options(self, fields: Row) -> list[str]:
        return [str(fields.get(column, "")) for column in OPTION_COLUMNS]

    def particulars(self, fields: Row, found: dict[str, Any]) -> dict[str, Any]:
        query = " ".join([found["text"], *found["options"]])
        return {"query": query, "task": str(fields.get("type", ""))}

    def prompt(self, question: Question) -> str:
        return "\n".join([question.text, *lettered(question.options), ASK_FOR_LETTER])

    def key(self, question: Question) -> str | None:
        return numbered_answer(question.field("answer"), question.options)
