"""A benchmark of your own, with its prompt, its reading and its score: open-ended questions.

Rows have `video`, `question` and the right `answer` in words, or among `options` that the model
is not shown. Give `framesel answer` the flag --benchmark=examples/open_ended.py:OpenEnded.
"""

import re

import framesel_jax as fs


class OpenEnded(fs.Benchmark):
    title = "Word F1"

    def prompt(self, question):
        return f"{question.text}\nAnswer in a few words."

    def key(self, question):
        if question.options:
            option = question.options[ord(super().key(question)) - ord("A")]
            return re.sub(r"^\(?[A-Z][.):]\s+", "", option)
        return str(question.field("answer"))

    def choice(self, question, reply):
        return reply.strip().splitlines()[0]

    def score(self, question, choice, key):
        given, right = (
            set(re.findall(r"\w+", text.lower())) - {"a", "an", "the"} for text in (choice, key)
        )
        return 2 * len(given & right) / max(1, len(given) + len(right))
