"""Finds the times ("at 2:30") and positions ("the last third") that a question names.

Each is one more place to look for frames. It never excludes the rest of the video.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from framesel_jax.support.clock import parse_seconds
from framesel_jax.words.numbers import spelled_numbers

# In a script without spaces, a clock time stands right beside other letters. With re.ASCII those
# letters are not word characters, so the time is still found.
_FLAGS = re.IGNORECASE | re.ASCII
_FRACTIONS = {"": 0, "half": 0.5, "quarter": 0.25}
_SHARES = {"third": 1 / 3, "quarter": 0.25, "fifth": 0.2, "tenth": 0.1}
_UNITS = {"h": 3600, "m": 60, "s": 1}

_NUMBER = r"(?:(?:\d{1,3},\d{3}\b|\d{1,6})(?:\.\d{1,3})?|an?(?=[ -]))"
_UNIT = r"(?:h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)(?![a-z])"
_HALF = r"(?: and a (?:half|quarter))?"
_AMOUNT = re.compile(rf"({_NUMBER})({_HALF})[ -]?({_UNIT})?({_HALF})", _FLAGS)
_CLOCK = r"\d{1,3}(?::[0-5]\d){1,2}(?:\.\d{1,3})?(?![\d:])"
_PART = rf"{_NUMBER}{_HALF}[ -]?{_UNIT}{_HALF}"
_LENGTH = rf"{_PART}(?:,? ?(?:and )?{_PART}){{0,2}}(?: ?[0-5]?\d\b)?"
_TIME = rf"(?:{_CLOCK}|{_LENGTH}|(?:minute|second)s? {_NUMBER}(?:,? second {_NUMBER})?)"
_START = r"(?<![\w:.])"
_DASH = r"\s*(?:[-\u2013\u2014~]|to|and|until|till|through|thru)\s*(?:the )?"
_RANGE = re.compile(rf"{_START}({_TIME}|{_NUMBER})(?: mark)?{_DASH}({_TIME})", _FLAGS)
# Two clock times with one short word between them are a range, in any language.
_CLOCK_RANGE = re.compile(rf"{_START}({_CLOCK}) ?(?!or\b)[^\d\s,;/:.()]{{1,5}} ?({_CLOCK})", _FLAGS)
_ONWARDS = re.compile(
    rf"{_START}({_TIME}) (?:on(?:wards?|(?=\W*$)|,)|(?:to|until|till) the (?:very )?end)", _FLAGS
)
_SHARE = re.compile(
    r"\b(?:(first|opening)|last|final) (?:(third|quarter|fifth|tenth)|(\d\d?) ?(?:%|per ?cent))",
    _FLAGS,
)
# In "ten seconds after the goal", the ten seconds are an offset and not a time in the video.
_RELATIVE = re.compile(
    r" (?:after|before|later|earlier|prior)\b(?! the (?:start|beginning))", _FLAGS
)
_BARE_RANGE = re.compile(rf"\b(minute|second)s? ({_NUMBER}){_DASH}({_NUMBER})", _FLAGS)
_MOMENT = re.compile(rf"{_START}{_TIME}", _FLAGS)
_EDGE = re.compile(
    r"\b(?:(first|opening)|last|final|closing) "
    rf"({_LENGTH}|minute|hour|few \w+|half[ -](?:a )?minute)",
    _FLAGS,
)
_NTH_UNIT = re.compile(
    r"\b(\d{1,4})(?:st|nd|rd|th) (minute|second|hour)\b( mark)?",
    _FLAGS,
)
_DECADE = re.compile(r"\b(?:his|her|their) \d0s$|\b(?:19|20)\d0s$", _FLAGS)
_FROM_THE_END = re.compile(r" (?:from|before) the end| left| remaining| to go", _FLAGS)
_FOLLOWING = re.compile(
    rf"\b(?:the |for )?({_LENGTH}) (?:after|from|starting (?:at|from)) ({_TIME})", _FLAGS
)
_SHOT = (
    r"(?:\w+ )?(?:scene|shot|frame|clip|thing|image|picture|moment|segment|second)s?"
    r"(?!.{0,40}\b(?:after|before)\b)"
)
# "The end of the table" is a place in the picture.
_OF_THE_VIDEO = (
    r"(?! of (?!(?:th\w+ |the whole )?(?:video|vid|film|movie|clip|footage|recording|it)))"
)
_IT = r"(?:video|vid|film|movie|clip|it|this)"
_BEGINNING, _MIDDLE, _END = (0.0, 0.0), (0.5, 0.5), (1.0, 1.0)
_POSITIONS = {
    rf"first half{_OF_THE_VIDEO}": (0.0, 0.5),
    rf"(?:second|last|latter) half{_OF_THE_VIDEO}": (0.5, 1.0),
    rf"(?:the|very) (?:beginning|start|outset|opening|intro){_OF_THE_VIDEO}": _BEGINNING,
    rf"(?:first|opening) {_SHOT}": _BEGINNING,
    rf"{_IT} (?:\w+ )?(?:start|begin|open|kick)s?(?= with| off| out|\W*$)": _BEGINNING,
    rf"(?:the|very) (?:end|ending|conclusion|outro|finish){_OF_THE_VIDEO}": _END,
    rf"(?:last|final|closing|ending) {_SHOT}": _END,
    rf"{_IT} (?:end|finish|close|conclude|wrap)(?:e?s)?": _END,
    rf"half ?way|midpoint|midway|the middle(?= (?:of|part|section)|\W*$){_OF_THE_VIDEO}": _MIDDLE,
}
# The length that is assumed for "the first few seconds".
FEW_SECONDS = 5


class Mention(NamedTuple):
    """A phrase in a question that names a time in the video, such as "at 2:30" or "the last third".

    Attributes:
      where: the start and the exclusive end of the phrase in the question, in characters.
      span: the first and last second that it names, or None if it has a `position`. Negative
        seconds count from the video's end.
      position: the start and end that it names, as fractions of the video's length, or None if it
        has a `span`.
    """

    where: tuple[int, int]
    span: tuple[float, float] | None = None
    position: tuple[float, float] | None = None


def mentions(text: str) -> list[Mention]:
    """Finds the phrases of the question `text` that name a time in the video, from left to right.

    A phrase gives either seconds, as "at 2:30" does, or a fraction of the video, as "the last
    third" does. Where the same words can be read in two ways, the more specific reading is kept.
    """
    in_digits, origins = _with_digits(text)
    found: list[Mention] = []
    for new in _readings(in_digits):
        first, last = new.where[0], min(new.where[1], len(in_digits)) - 1
        new = new._replace(where=(origins[first][0], origins[last][1]))
        if not any(new.where[0] < old.where[1] and old.where[0] < new.where[1] for old in found):
            found.append(new)
    return sorted(found, key=lambda mention: mention.where)


def _with_digits(text: str) -> tuple[str, list[tuple[int, int]]]:
    """Rewrites the number words of the question `text` as digits, so that times can be found in it.

    Returns the new text and, for each of its characters, the start and end index of the characters
    of `text` that it came from. An ordinal stays a word unless it numbers a unit of time, because
    "the last third" and "the second half" are recognised by their words.
    """
    tokens = list(re.finditer(r"\w+|[^\w\s-]", text))
    written = ""
    origins = []
    copied = 0  # How many characters of `text` have been dealt with.
    for start, end, digits in spelled_numbers([token[0].lower() for token in tokens], "en"):
        first, last = tokens[start].start(), tokens[end - 1].end()
        if digits[-1].isdigit() or re.match(r" (?:minute|second|hour)\b", text[last:], _FLAGS):
            written += text[copied:first] + digits
            origins += [(n, n + 1) for n in range(copied, first)] + [(first, last)] * len(digits)
            copied = last
    return written + text[copied:], origins + [(n, n + 1) for n in range(copied, len(text))]


def _readings(text: str) -> Iterator[Mention]:
    """Yields every phrase of the question `text` that could name a time in the video.

    The phrases may overlap. The more specific kinds come first, such as a range before a single
    moment, so that the caller can keep the first of those that overlap.
    """
    for match in _EDGE.finditer(text):
        unit_length = {"mi": 60, "ho": 3600, "ha": 30}.get(match[2][:2].lower())
        length = unit_length or _seconds(match[2]) or FEW_SECONDS
        yield Mention(match.span(), (0, length) if match[1] else (-length, -1e-3))
    for match in _SHARE.finditer(text):
        share = _SHARES[match[2].lower()] if match[2] else int(match[3]) / 100
        yield Mention(match.span(), position=(0, share) if match[1] else (1 - share, 1))
    for match in _ONWARDS.finditer(text):
        yield Mention(match.span(), (_seconds(match[1]), -1e-3))
    for match in _FOLLOWING.finditer(text):
        start = _seconds(match[2])
        yield Mention(match.span(), (start, start + _seconds(match[1])))
    for match in _BARE_RANGE.finditer(text + " "):
        yield Mention(match.span(), (_seconds(match[2], match[1]), _seconds(match[3], match[1])))
    for match in [*_RANGE.finditer(text), *_CLOCK_RANGE.finditer(text)]:
        # In "from 2 to 3 minutes", the first number has the second one's unit.
        unit = re.search(_UNIT, match[2], _FLAGS)
        start, end = _seconds(match[1], unit[0] if unit else "s"), _seconds(match[2])
        if start < end and not (unit is None and re.fullmatch(_NUMBER, match[1])):
            yield Mention(match.span(), (start, end))
    for match in _NTH_UNIT.finditer(text):
        number, length = int(match[1]), _UNITS[match[2][0].lower()]
        first = number if match[3] else number - 1
        yield Mention(match.span(), (first * length, number * length))
    for match in _MOMENT.finditer(text):
        # "A second" mostly means "another", and otherwise "briefly".
        if match[0].lower() in ("a second", "a sec"):
            continue
        if _DECADE.search(text, max(match.start() - 6, 0), match.end()):
            continue
        second = _seconds(match[0])
        if back := _FROM_THE_END.match(text, match.end()):
            yield Mention((match.start(), back.end()), (-second, -second))
        elif ":" in match[0] or not _RELATIVE.match(text, match.end()):
            yield Mention(match.span(), (second, second))
    for pattern, position in _POSITIONS.items():
        for match in re.finditer(rf"\b(?:{pattern})\b", text, _FLAGS):
            yield Mention(match.span(), position=position)


def _seconds(text: str, default_unit: str = "s") -> float:
    """Converts a clock time, or a duration such as "2 minutes 30", to seconds.

    A leading number without a unit is in `default_unit`.
    """
    if ":" in text:
        return parse_seconds(text)
    # "Minute 3" is 3 minutes.
    text = re.sub(rf"^(minute|second)s? ({_NUMBER})(?:,? second)?", r"\2 \1", text, flags=_FLAGS)
    total = 0.0
    scale = _UNITS[default_unit[0].lower()]
    for number, half, unit, late_half in _AMOUNT.findall(text + " "):
        is_article = number.isalpha()
        if is_article and not (unit or half):  # As in "a 1 hour video".
            continue
        value = 1 if is_article else float(number.replace(",", ""))
        value += _FRACTIONS[(half + late_half).rpartition(" ")[2].lower()]
        scale = _UNITS[unit[0].lower()] if unit else scale
        total += value * scale
        scale = max(scale // 60, 1)  # A bare number has the next smaller unit, as in "1h30".
    return total
