"""The multiple-choice tasks of MLVU (arXiv 2406.04264), as published and as repackaged."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from framesel_jax.ablation.datasets.benchmark import Benchmark, equal_task_weights
from framesel_jax.ablation.datasets.choices import LETTERS, LISTED_OPTION, chosen_letter, lettered
from framesel_jax.ablation.datasets.question import Question
from framesel_jax.ablation.datasets.rows import Row

TASK_NAMES = {"findNeedle": "needle"}
# The test split has six options, and tasks of its own.
TEST_TASK, TEST_TASKS = "mlvu/mlvu_test.yaml", ("needleQA", "sportsQA", "tutorialQA")


class MLVU(Benchmark):
    """The rules of MLVU, whose accuracy is the mean of its tasks' accuracies.

    The published files list the options in a field. The repackaged ones have them inside the text
    of the question.
    """

    name, title = "mlvu", "MLVU"

    def recognises(self, fields: Row) -> bool:
        forms = {"video_name", "task_type"}, {"question_type", "candidates"}
        return any(form <= fields.keys() for form in forms)

    def particulars(self, fields: Row, found: dict[str, Any]) -> dict[str, Any]:
        text = found["text"]
        task = TASK_NAMES.get(found["task"], found["task"])
        if listed := LISTED_OPTION.findall(text):
            return {"options": found["options"] or listed, "task": task}
        return {"query": "\n".join([text, *lettered(found["options"], "({}) {}")]), "task": task}

    def prompt(self, question: Question) -> str:
        return self._with_options(question) + "\nOnly give the best option.\nBest option: ("

    def key(self, question: Question) -> str | None:
        # The published files have stray spaces, repeated options, and answers that are no option.
        answer = str(question.field("answer"))
        options = [option.strip() for option in question.options]
        letters = list(LETTERS[: len(options)])
        if LISTED_OPTION.search(question.text) and answer in letters:
            return answer
        if answer in options:
            return letters[options.index(answer)]
        return answer if answer in letters else None

    def lmms_choice(self, question: Question, reply: str) -> str:
        return chosen_letter(reply, "ABCD")

    def weights(self, questions: Sequence[Question]) -> np.ndarray:
        return equal_task_weights(questions)

    def lmms_task(self, questions: Sequence[Question]) -> str:
        is_test = any(q.task in TEST_TASKS or len(q.options) > 4 for q in questions)
        return TEST_TASK if is_test else "mlvu/mlvu_dev.yaml"

    def document(self, question: Question) -> Row:
        text = self._with_options(question)
        task = (
            "needleQA" if question.task == "needle" and len(question.options) > 4 else question.task
        )
        asked = {"question": text, "options": list(question.options), "task_type": task}
        return asked | {"answer": self.key(question)}

    def _with_options(self, question: Question) -> str:
        """Returns the question's text followed by its options, as "(A) ..." on separate lines."""
        if LISTED_OPTION.search(question.text):
            return str(question.row.get("question", question.text))
        return "\n".join([question.text, *lettered(question.options, "({}) {}"), ""])
