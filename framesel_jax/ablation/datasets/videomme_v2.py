"""The benchmark Video-MME-v2, whose questions are also scored in groups of four."""

import collections
import itertools
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from framesel_jax.ablation.datasets.benchmark import Benchmark, Subtitled, Timed
from framesel_jax.ablation.datasets.cells import parse_list
from framesel_jax.ablation.datasets.choices import LETTERS, unlabelled
from framesel_jax.ablation.datasets.question import Question, by_key
from framesel_jax.ablation.datasets.rows import Row
from framesel_jax.support.errors import InputError

INSTRUCTION = (
    "Select the best answer to the following multiple-choice question based on the video. Respond "
    "with only the letter (A, B, C, D, E, F, G, or H) of the correct option."
)
_BOLD = r"[ \t]*(?:\*\*[ \t]*)?"
_ALONE_LAST = re.compile(rf"(?:^|\n){_BOLD}([A-H]){_BOLD}[.)]?[ \t]*$", re.IGNORECASE)
_ALONE_FIRST = re.compile(rf"^{_BOLD}([A-H]){_BOLD}(?:[.)]|\r?\n|$)", re.IGNORECASE)
_ANNOUNCED = re.compile(
    r"(?:the answer|answer:|option:|"
    r"\b(?:answer|option)(?:\s+is|\s+would\s+be|\s*:))[\s:*]*([A-H])\b",
    re.IGNORECASE,
)
_EMPHASISED = re.compile(r"\*\*\s*([A-H])(?=\s*\*\*|[.)])", re.IGNORECASE)
# A group's score for 0 to 4 right answers. The key is the step of its chain of reasoning at which
# two questions are parallel, or None if there is no such step.
_CREDIT = {
    None: (0, 1 / 16, 4 / 16, 9 / 16, 1),
    0: (0, 0.1, 0.2, 0.5, 1),
    1: (0, 1 / 12, 4 / 12, 7 / 12, 1),
}


class VideoMMEv2(Benchmark):
    """The rules for reading, asking and scoring the questions of the Video-MME-v2 benchmark.

    Its annotations give a question's options as the lines of one text. Besides the accuracy, each
    video's four questions get a score as a group.
    """

    name, title = "videomme_v2", "Video-MME-v2"

    def recognises(self, fields: Row) -> bool:
        return {"video_id", "question_id", "group_type"} <= fields.keys()

    def particulars(self, fields: Row, found: dict[str, Any]) -> dict[str, Any]:
        query = " ".join([found["text"], *found["options"]])
        return {"query": query, "task": str(fields.get("second_head", fields["group_type"]))}

    def prompt(self, question: Question) -> str:
        return "\n".join([f"Question: {question.text}", *question.options, INSTRUCTION])

    def lmms_choice(self, question: Question, reply: str) -> str:
        for pattern in (_ALONE_LAST, _ALONE_FIRST, _ANNOUNCED):
            if found := pattern.findall(reply.strip()):
                return str(found[-1].upper())
        named = {letter.upper() for letter in _EMPHASISED.findall(reply)}
        if len(named) != 1:
            texts = (option.strip(". ").lower() for option in unlabelled(question.options))
            named = {
                each for each, text in zip(LETTERS, texts, strict=False) if text in reply.lower()
            }
        return str(named.pop()) if len(named) == 1 else ""

    def further_scores(
        self, questions: Sequence[Question], correct: np.ndarray
    ) -> dict[str, np.ndarray]:
        groups = collections.defaultdict(list)
        scores = np.full(len(questions), np.nan)
        for position, question in enumerate(questions):
            number = str(question.field("question_id")).rpartition("-")[2]
            groups[question.video].append((number.zfill(9), position))
        for members in groups.values():
            positions = [position for _, position in sorted(members)]
            if len(positions) == 4 and not np.isnan(correct[positions]).any():
                scores[positions] = _group_score(questions[positions[0]], correct[positions])
        return {"group_score": scores}

    def with_subtitles(
        self, question: Question, times: Sequence[float], lines: Sequence[Timed]
    ) -> Subtitled:
        said = " ".join(text for _, _, text in lines)
        block = f"This video's subtitles are listed below:\n{said}\n\n" if said else ""
        return Subtitled((), block + self.prompt(question))

    def lmms_task(self, questions: Sequence[Question]) -> str:
        return "videomme_v2/videomme_v2.yaml"

    def document(self, question: Question) -> Row:
        fields = by_key(question.row)
        kept = ["question_id", "group_type", "group_structure", "level"]
        kept += ["second_head", "third_head"]
        asked = {"question": question.text, "options": "\n".join(question.options)}
        asked |= {"video_id": question.video, "answer": str(self.key(question))}
        return {name: str(fields.get(name, "")) for name in kept} | asked


def _group_score(first: Question, correct: np.ndarray) -> float:
    """Returns the score, from 0 to 1, of the group of four questions that begins with `first`.

    A "relevance" group is scored by its number of right answers. Any other group is a chain of
    reasoning, and is scored by the number of right answers before the first wrong one.

    `correct` [4] is 1 for each right answer and 0 for each wrong one, in the questions' order.
    """
    if first.field("group_type") == "relevance":
        return _CREDIT[None][int(correct.sum())]
    steps = parse_list(first.field("group_structure"))
    parallel = next((place for place, step in enumerate(steps) if isinstance(step, list)), None)
    if parallel not in _CREDIT:
        raise InputError(f"Video-MME-v2 has no score for the group_structure {steps}")
    chain = len(list(itertools.takewhile(bool, correct)))
    # Failing the first of two parallel questions does not forfeit the second.
    if chain == parallel and correct[chain + 1]:
        chain += 1
    return _CREDIT[parallel][chain]
