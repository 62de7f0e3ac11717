"""Reads option letters: the right answer from annotations, and the chosen one from a reply."""

import re
import string
from collections.abc import Sequence

from framesel_jax.support.errors import InputError

LETTERS = string.ascii_uppercase
LISTED_OPTION = re.compile(r"^\([A-Z]\) (.*)$", re.MULTILINE)
_LABEL = re.compile(r"\(?([A-Za-z])[.):]\s+")
# lmms-eval looks for a letter after the first occurrence of each of these phrases.
_ANNOUNCEMENTS = [
    *("answer is", "the answer is", "my answer is", "choice is", "the choice is", "my choice is"),
    *(f"{the}{what} is" for the in ("", "the ") for what in ("correct answer", "best answer")),
    *(f"{the}{what} is" for the in ("", "the ") for what in ("correct option", "best option")),
    *("correct choice is", "the correct choice is", "i choose", "i select", "i pick"),
    *("옵션", "정답은", "답은", "답:", "答案是", "答案为", "选", "答えは"),
]
# The ways of writing a letter that lmms-eval tries, from the most reliable to the least.
_FORMS = ("({})", "{}.", "{}:", "{})", "{} ", "{}")
# Matches a lone capital, or a lower-case letter that ends the reply or a bracket.
_LETTER = r"([A-Z](?![\w'])|[a-z](?=[.)\]}]*\s*$|\)))"
# Matches "A" or "I" used as a word, as in "A man" or "I think". In "A because" it is a letter.
_WORD = r"[AI] (?!(?:is|or|and|as|because|since|based|given)\b)[a-z]"
# Rejects a letter that begins a list. "A or B" and "A, B, C" choose nothing, but "B, A is wrong"
# chooses B.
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
# Less explicit ways to choose a letter, from the most reliable to the least.
_IMPLIED = [
    # The letter must open its clause, since "Team B is the best" is about a team.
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
_CONTRAST = re.compile(r"(?i)\b(?:but|however|yet|actually|in fact|instead|no(?=,)|wait(?=,))\b,?")
_SUPPOSED = re.compile(
    r"(?i)\b(?:(?:might|may|could|would) (?:think|say|assume|guess|expect|seem|appear)"
    r"|at first|initially|i thought|tempt\w+|it (?:seems|looks|appears))\b"
)
_OUTRIGHT = re.compile(
    r"(?i:\s*it(?: is|'s| must be| has to be)(?: really| clearly)?(?: option)?)"
    r" \(?([A-Z])\)?(?:[.!\s]*$|(?P<reason>[.,;!]| because\b| since\b))"
)
_LONE_LETTER = re.compile(rf"(?<![\w'.-])(?!{_WORD})([A-Z])(?![\w'])")


def unlabelled(options: Sequence[str]) -> list[str]:
    """Returns the `options` without labels such as "A. ", if all are labelled in order."""
    labels = [_LABEL.match(option) for option in options]
    if [label and label[1].upper() for label in labels] == list(LETTERS[: len(options)]):
        return [_LABEL.sub("", option, count=1) for option in options]
    return list(options)


def lettered(options: Sequence[str], form: str = "{}. {}") -> list[str]:
    """Returns the options labelled A, B, ..., where `form` formats a letter and its option."""
    return [form.format(*pair) for pair in zip(LETTERS, unlabelled(options), strict=False)]


def answer_letter(answer: object, options: Sequence[str]) -> str:
    """Returns the letter of the option that an annotation's `answer` refers to.

    `answer` may be an integer that counts from 0, an option's text, or a letter. It is refused
    unless it refers to exactly one option.
    """
    if not 2 <= len(options) <= len(LETTERS):
        raise InputError("an accuracy needs 2 to 26 `options`")
    letters = list(LETTERS[: len(options)])
    text = str(answer).strip().lower()
    if isinstance(answer, int) and not isinstance(answer, bool) and 0 <= answer < len(options):
        return letters[answer]
    spellings = zip(letters, unlabelled(options), lettered(options), strict=True)
    readings = {letter for letter, *forms in spellings if text in map(str.lower, forms)}
    readings |= {text.strip("().").upper()} & set(letters)
    if len(readings) != 1:
        raise InputError(f"the answer {answer!r} must be exactly one option's letter or text")
    return readings.pop()


def numbered_answer(answer: object, options: Sequence[str]) -> str:
    """Returns the letter of the right option, for a data set that numbers its `options` from 0.

    `answer` is that number, as an integer or as a string of digits, so "2" gives "C". An option's
    letter or text is accepted too. An answer that matches no option, or several, is refused.
    """
    return answer_letter(int(str(answer)) if str(answer).isdecimal() else answer, options)


def stated_letter(reply: str, options: Sequence[str]) -> str:
    """Returns the letter that `reply` chooses, as a person would read it, or "" if there is none.

    An explicit statement such as "the answer is B" wins, and of several the last. Next come weaker
    forms such as "B is correct", then a single letter that stands alone, and then the text of one
    option. The article "A" is not read as a letter. A letter that is denied ("not B") or listed
    with others ("A or B") is not a choice.
    """
    letters = LETTERS[: len(options)]
    text = re.sub(r"[*_`$]|\\text\w*", "", reply).strip()
    if (corrected := _correction(text)) and corrected in letters:
        return corrected
    for match in reversed(list(_ANNOUNCED.finditer(text))):
        clause = re.split(r"[.,;\n]", text[match.start(1) :])[0]
        if re.match(_WORD, clause) and (named := _named_option(clause, options)):
            return named
        if match[1].upper() in letters:
            return match[1].upper()
    for pattern in _IMPLIED:
        if found := [each.upper() for each in pattern.findall(text) if each.upper() in letters]:
            return str(found[-1])
    apart = [letter for letter in letters if letter in _LONE_LETTER.findall(text)]
    if len(apart) == 1 and not _is_denied(apart[0], text):
        return apart[0]
    return _named_option(text, options)


def _correction(text: str) -> str:
    """Returns the letter with which `text` takes back what it said before, or "" if it does not.

    That is an outright "it is B" after the last word of contrast, such as "but". It must end the
    text, unless what came before it was only supposed ("one might think").
    """
    *before, last = _CONTRAST.split(text)
    outright = _OUTRIGHT.match(last)
    if not (outright and "".join(before).strip(" ,")):
        return ""
    return outright[1] if not outright["reason"] or _SUPPOSED.search("".join(before)) else ""


def _named_option(text: str, options: Sequence[str]) -> str:
    """Returns the letter of the only option that `text` quotes without denying it, or ""."""
    text = _normalised(text)
    named = {
        letter: option
        for letter, option in zip(LETTERS, map(_normalised, unlabelled(options)), strict=False)
        if option and re.search(rf"(?<!\w){re.escape(option)}(?!\w)", text)
    }
    # An option inside a longer one does not count: a reply of "dark red" also contains "red".
    whole = [
        letter
        for letter, option in named.items()
        if not any(option in other and option != other for other in named.values())
    ]
    return whole[0] if len(whole) == 1 and not _is_denied(named[whole[0]], text) else ""


def _is_denied(name: str, text: str) -> bool:
    """Returns whether `text` rejects the letter or option `name`, as in "not B" or "B is wrong"."""
    before = rf"(?i:(?:not|n't) (?:be )?(?:option |choice )?)\(?{re.escape(name)}(?!\w)"
    after = rf"\b{re.escape(name)}\)? is (?:not|wrong|incorrect)\b"
    return bool(re.search(f"{before}|{after}", text))


def _normalised(text: str) -> str:
    return " ".join(text.lower().strip(". ").split())


def chosen_letter(reply: str, letters: str) -> str:
    """Returns which of the `letters` lmms-eval's general answer parser reads in `reply`, or ""."""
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
