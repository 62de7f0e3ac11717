"""Lettered options: reading the key from a file, and the choice from a model's reply."""

import re
import string
from collections.abc import Sequence

from framesel_jax.errors import InputError

LETTERS = string.ascii_uppercase
_LABEL = re.compile(r"\(?([A-Za-z])[.):]\s+")
# After the first use of one of these, lmms-eval looks for letters.
_ANNOUNCEMENTS = [
    *("answer is", "the answer is", "my answer is", "choice is", "the choice is", "my choice is"),
    *(f"{the}{what} is" for the in ("", "the ") for what in ("correct answer", "best answer")),
    *(f"{the}{what} is" for the in ("", "the ") for what in ("correct option", "best option")),
    *("correct choice is", "the correct choice is", "i choose", "i select", "i pick"),
    *("옵션", "정답은", "답은", "답:", "答案是", "答案为", "选", "答えは"),
]
# Ways of writing a letter, the surest first.
_FORMS = ("({})", "{}.", "{}:", "{})", "{} ", "{}")


def unlabelled(options: Sequence[str]) -> list[str]:
    """`options` without their "A. " labels, if all have the right one."""
    labels = [_LABEL.match(option) for option in options]
    if [label and label[1].upper() for label in labels] == list(LETTERS[: len(options)]):
        return [_LABEL.sub("", option, count=1) for option in options]
    return list(options)


def lettered(options: Sequence[str], form: str = "{}. {}") -> list[str]:
    """Each option after its letter."""
    return [form.format(*pair) for pair in zip(LETTERS, unlabelled(options), strict=False)]


def answer_letter(answer: object, options: Sequence[str]) -> str:
    """The letter of `answer`: a zero-based JSON number, an option's text, or a letter."""
    if not 2 <= len(options) <= len(LETTERS):
        raise InputError("an accuracy needs 2 to 26 `options`")
    letters, text = list(LETTERS[: len(options)]), str(answer).strip().lower()
    if isinstance(answer, int) and not isinstance(answer, bool) and 0 <= answer < len(options):
        return letters[answer]
    spellings = zip(letters, unlabelled(options), lettered(options), strict=True)
    readings = {letter for letter, *forms in spellings if text in map(str.lower, forms)}
    readings |= {text.strip("().").upper()} & set(letters)
    if len(readings) != 1:
        raise InputError(f"the answer {answer!r} must be exactly one option's letter or text")
    return readings.pop()


def chosen_letter(reply: str, letters: str) -> str:
    """The letter that `reply` gives, or "", by the precedence of lmms-eval's general reader."""
    text = reply.strip()
    for mark in ",.!?;:'\"":
        text = text.strip(mark)
    bare = text.strip()
    for letter, neighbour in ((bare[:1], bare[1:2]), (bare[-1:], bare[-2:-1])):
        if letter and letter in letters and not neighbour.isalpha():
            return letter
    text = f" {text} "
    starts = [text.lower().find(a) + len(a) for a in _ANNOUNCEMENTS if a in text.lower()]
    tiers = [[(text.find(letter, start), letter) for start in starts for letter in letters]]
    tiers += [[(text.rfind(form.format(each)), each) for each in letters] for form in _FORMS]
    latest = (max(tier, default=(-1, "")) for tier in tiers)
    return next((letter for place, letter in latest if place >= 0), "")
