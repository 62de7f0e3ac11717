"""Lettered options: reading the key from a file, and the choice from a model's reply."""

import re
import string
from collections.abc import Sequence

from framesel_jax.support.errors import InputError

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
# A capital, or a small letter that ends its sentence or bracket.
_LETTER = r"([A-Z](?![\w'])|[a-z](?=[.)\]}]*\s*$|\)))"
# "A man" and "I think" are words; "A because" is a letter.
_WORD = r"[AI] (?!(?:is|or|and|as|because|since|based|given)\b)[a-z]"
# After a letter: "A or B" and "A, B, C" choose nothing, but "B, A is wrong" does.
_NO_LIST = r"(?!\)?(?:,? or |/)\(?[A-Z]\b|\)?(?:,|,? and) \(?[A-Z]\b(?! (?!and\b|or\b|are\b)[a-z]))"
_OPENING = r"[\s:=\uff1a\-(\[{'\"]*(?i:(?:option|choice|letter)\b[\s(]*)?"
_ANNOUNCED = re.compile(
    r"(?i:(?<!wrong )(?<!incorrect )(?<!tempting )"
    r"answer(?: to \w+ question)?(?: is| must be| should be|(?=\s*[:=>]))>?"
    r"(?: (?:therefore|probably|clearly|most likely|likely))?"
    r"|\b(?:correct|best|right|final|my) (?:option|choice)(?: is)?"
    r"|i(?: would| will|'d|'ll)? (?:choose|select|pick|go with)"
    rf"|\\boxed|答案[是为]?|정답은|答えは){_OPENING}(?!I [a-z]){_LETTER}{_NO_LIST}"
)
# Weaker ways to give a letter, the surest first.
_IMPLIED = [
    # The letter opens its clause: "Team B is the best" is about a team.
    re.compile(
        r"(?:^|[.,;:!?\n(]|\b(?i:option|choice|so|thus|therefore|hence|but|and|only|think|that))"
        r"\s*([A-Z])\)?(?i: is (?:the )?(?:correct|right|best|answer))"
    ),
    # A reply that goes through "A. ... B. ..." has not chosen its first label.
    re.compile(
        r"^(?i:option )?[(\[]?(?!A(?s:.*)[.\n]\s*\(?B[.):] \w)"
        rf"([A-Z]|[a-z](?=\W*$)){_NO_LIST}(?:[.):,\]]|\s*$|\s*\n| -)"
    ),
    re.compile(
        r"\b(?i:(?:it|answer)(?: is|'s| (?:must|should|would|has to) be))"
        rf"{_OPENING}(?!{_WORD})([A-Z])(?![\w'-]){_NO_LIST}"
    ),
    re.compile(r"\n[(\[]?([A-Z])[.)\]]?$"),
]
_APART = re.compile(rf"(?<![\w'.-])(?!{_WORD})([A-Z])(?![\w'])")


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


def stated_letter(reply: str, options: Sequence[str]) -> str:
    """The letter that `reply` gives, as a person would read it, or "".

    A stated answer wins, and the last of several. Then come a letter that stands apart, and the
    words of one option. The article "A" is no letter, and what is denied or listed is no choice.
    """
    letters, text = LETTERS[: len(options)], re.sub(r"[*_`$]|\\text\w*", "", reply).strip()
    for match in reversed(list(_ANNOUNCED.finditer(text))):
        clause = re.split(r"[.,;\n]", text[match.start(1) :])[0]
        if re.match(_WORD, clause) and (named := _named_option(clause, options)):
            return named
        if match[1].upper() in letters:
            return match[1].upper()
    for pattern in _IMPLIED:
        if found := [each.upper() for each in pattern.findall(text) if each.upper() in letters]:
            return str(found[-1])
    apart = [letter for letter in letters if letter in _APART.findall(text)]
    if len(apart) == 1 and not _is_denied(apart[0], text):
        return apart[0]
    return _named_option(text, options)


def _named_option(text: str, options: Sequence[str]) -> str:
    """The letter of the one option whose words `text` has, or ""."""
    text = _bare(text)
    named = {
        letter: option
        for letter, option in zip(LETTERS, map(_bare, unlabelled(options)), strict=False)
        if option and re.search(rf"(?<!\w){re.escape(option)}(?!\w)", text)
    }
    # "Dark red" holds "red".
    whole = [k for k, one in named.items() if not any(one in o != one for o in named.values())]
    return whole[0] if len(whole) == 1 and not _is_denied(named[whole[0]], text) else ""


def _is_denied(name: str, text: str) -> bool:
    before = rf"(?i:(?:not|n't) (?:be )?(?:option |choice )?)\(?{re.escape(name)}(?!\w)"
    after = rf"\b{re.escape(name)}\)? is (?:not|wrong|incorrect)\b"
    return bool(re.search(f"{before}|{after}", text))


def _bare(text: str) -> str:
    return " ".join(text.lower().strip(". ").split())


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
