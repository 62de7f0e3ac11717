"""The benchmark Video-MME (arXiv 2405.21075)."""

from collections.abc import Sequence
from typing import Any

from framesel_jax.ablation.datasets.benchmark import ASK_FOR_LETTER, Benchmark, Subtitled, Timed
from framesel_jax.ablation.datasets.choices import chosen_letter
from framesel_jax.ablation.datasets.question import Question, by_key
from framesel_jax.ablation.datasets.rows import Row

INSTRUCTION = (
    "Select the best answer to the following multiple-choice question based on the video and the "
    "subtitles. Respond with only the letter (A, B, C, or D) of the correct option."
)


class VideoMME(Benchmark):
    """The rules for reading, asking and scoring the questions of the Video-MME benchmark.

    The options in its annotations already begin with their letters, as in "A. ...".
    """

    name, title = "videomme", "Video-MME"

    def recognises(self, fields: Row) -> bool:
        return {"videoid", "question_id"} <= fields.keys() and "video" not in fields

    def particulars(self, fields: Row, found: dict[str, Any]) -> dict[str, Any]:
        query = " ".join([found["text"], *found["options"]])
        return {"query": query, "duration_group": str(fields.get("duration", ""))}

    def prompt(self, question: Question) -> str:
        return "\n".join([INSTRUCTION, question.text, *question.options, "", ASK_FOR_LETTER])

    def lmms_choice(self, question: Question, reply: str) -> str:
        return chosen_letter(reply, "ABCD")

    def with_subtitles(
        self, question: Question, times: Sequence[float], lines: Sequence[Timed]
    ) -> Subtitled:
        shown = [text for start, end, text in lines if any(start <= time < end for time in times)]
        block = "\n".join(shown) if lines else "No subtitles available"
        asked = [INSTRUCTION, question.text, *question.options, "The best answer is:"]
        return Subtitled(
            (), "\n".join(["This video's subtitles are listed below: ", block, *asked])
        )

    def lmms_task(self, questions: Sequence[Question]) -> str:
        return "videomme/videomme.yaml"

    def document(self, question: Question) -> Row:
        fields = by_key(question.row)
        kept = ("question_id", "duration", "domain", "sub_category", "task_type")
        asked: Row = {"question": question.text, "options": list(question.options)}
        asked |= {"videoID": question.video, "answer": self.key(question)}
        return {name: str(fields.get(name, "")) for name in kept} | asked
