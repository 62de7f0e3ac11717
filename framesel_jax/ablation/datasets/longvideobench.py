"""The benchmark LongVideoBench (arXiv 2407.15754)."""

import re
from collections.abc import Sequence
from typing import Any

from framesel_jax.ablation.datasets.benchmark import ASK_FOR_LETTER, Benchmark
from framesel_jax.ablation.datasets.cells import parse_list
from framesel_jax.ablation.datasets.choices import LETTERS, numbered_answer
from framesel_jax.ablation.datasets.question import Question
from framesel_jax.ablation.datasets.rows import Row
from framesel_jax.support.clock import parse_seconds

# The annotations' `position` behaves as seconds times 24, whatever the video's frame rate.
POSITIONS_PER_SECOND = 24
POSITION_MARGIN_SECONDS = 2.0
PADDING, COLUMNS = "N/A", 5


class LongVideoBench(Benchmark):
    """The rules for reading, asking and scoring the questions of the LongVideoBench benchmark.

    Its parquet files pad each question's options to five columns with "N/A", which is dropped.
    """

    name, title = "longvideobench", "LongVideoBench"

    def recognises(self, fields: Row) -> bool:
        return {"video_path", "duration_group"} <= fields.keys() and "video" not in fields

    def options(self, fields: Row) -> list[str]:
        options = super().options(fields)
        while "candidates" not in fields and options[-1:] == [PADDING]:
            options.pop()
        return options

    def particulars(self, fields: Row, found: dict[str, Any]) -> dict[str, Any]:
        positions = sorted(map(parse_seconds, parse_list(fields.get("position", []))))
        moments = [position / POSITIONS_PER_SECOND for position in positions]
        margin = POSITION_MARGIN_SECONDS
        return {
            "query": " ".join([found["text"], *found["options"]]),
            "duration_group": str(fields["duration_group"]),
            "evidence": found["evidence"] or [[max(0, t - margin), t + margin] for t in moments],
        }

    def prompt(self, question: Question) -> str:
        options = (
            f"{letter}. {text}" for letter, text in zip(LETTERS, question.options, strict=False)
        )
        return "\n".join([question.text, *options, ASK_FOR_LETTER, ""])

    def key(self, question: Question) -> str | None:
        return numbered_answer(question.field("correct_choice"), question.options)

    def lmms_choice(self, question: Question, reply: str) -> str:
        # Where there is no letter, lmms-eval guesses at random. Here it counts as wrong.
        found = re.search("[A-E]", re.sub("Best (answer|option):", "", reply))
        return found[0] if found else ""

    def lmms_task(self, questions: Sequence[Question]) -> str:
        return "longvideobench/longvideobench_val_v.yaml"

    def document(self, question: Question) -> Row:
        # The space keeps a real "N/A" from being dropped as padding.
        real = [f"{text} " if text == PADDING else text for text in question.options]
        options = {
            f"option{n}": text for n, text in enumerate([*real, *[PADDING] * COLUMNS][:COLUMNS])
        }
        return options | {
            "id": str(question.field("id")),
            "question": question.text,
            "correct_choice": LETTERS.index(str(self.key(question))),
            "duration_group": question.duration_group,
            "question_category": question.task,
        }
