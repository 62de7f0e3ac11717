"""A small video language model's multiple-choice accuracy with each selector's frames."""

import re
from pathlib import Path

from absl import app, flags

import framesel_jax as fs
from examples import answer_question
from framesel_jax.lmms.task import LETTERS, answer_letter, prompt
from framesel_jax.storage.manifest import read_manifest

MANIFEST = flags.DEFINE_string(
    "manifest", None, "Questions with options and answers, beside their videos.", required=True
)
BUDGET = flags.DEFINE_integer("budget", 8, "Frames for each question.")


def main(_: list[str]) -> None:
    questions, (model, processor) = read_manifest(Path(MANIFEST.value)), answer_question.load()
    for method in ("uniform", "topk", "wfs", "mec"):
        right, letters = 0, ""
        for question in questions:
            keyframes = fs.select_frames(
                Path(MANIFEST.value).parent / question.video, question.query, BUDGET.value, method
            )
            reply = answer_question.answer(
                model, processor, keyframes, prompt(question.text, question.options), 6
            )
            named = re.search(rf"\b[{LETTERS[: len(question.options)]}]\b", reply)
            letters += named[0] if named else "?"
            right += letters[-1] == answer_letter(question.field("answer"), question.options)
        print(f"{method:8} {right} of {len(questions)}  {letters}", flush=True)


if __name__ == "__main__":
    app.run(main)
