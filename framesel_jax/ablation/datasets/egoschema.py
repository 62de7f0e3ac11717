"""EgoSchema (arXiv 2308.09126), as published and as lmms-eval repackages it."""

from typing import Any

from framesel_jax.ablation.datasets.benchmark import ASK_FOR_LETTER, Benchmark
from framesel_jax.ablation.datasets.choices import lettered, numbered_answer
from framesel_jax.ablation.datasets.question import Question
from framesel_jax.ablation.datasets.rows import Row


class EgoSchema(Benchmark):
    """The rules for reading, asking and scoring the questions of the EgoSchema benchmark.

    Its annotations give the right answer as an option's number, and only for some of the questions.
    """

    name, title = "egoschema", "EgoSchema"

    def recognises(self, fields: Row) -> bool:
        return "video_idx" in fields or "q_uid" in fields

    def read(self, row: Row, fields: Row) -> Question:
        named = {"video": fields.get("video_idx", fields.get("q_uid"))}
        named |= {"options": fields["option"]} if "option" in fields else {}
        return super().read(row, named | fields)

    def particulars(self, fields: Row, found: dict[str, Any]) -> dict[str, Any]:
        return {"query": " ".join([found["text"], *found["options"]])}

    def prompt(self, question: Question) -> str:
        return "\n".join([question.text, *lettered(question.options), ASK_FOR_LETTER])

    def key(self, question: Question) -> str | None:
        answer = question.field("answer")
        return None if answer is None else numbered_answer(answer, question.options)
