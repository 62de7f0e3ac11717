"""The types that every subtitle format is parsed into, and the time stamps that they share."""

import re
from typing import NamedTuple

from framesel_jax.support.clock import parse_seconds

# How long a cue lasts if its file does not say.
USUAL_SECONDS = 3.0
# A time stamp: up to four numbers, separated by whatever punctuation a writer or a translating
# program put between them.
STAMP = r"[-+]?\d{1,9}(?:(?:[:\uff1a] ?|[.,;\uff0c\uff0e\u3002])\d{1,20}){0,3}"


class Cue(NamedTuple):
    """One timed piece of text in a subtitle file, shown from `start` to `end`, in seconds.

    The `text` still has its line breaks and markup. `speaker` is "" unless the format has a field
    for the name.
    """

    start: float
    end: float
    text: str
    speaker: str = ""


class Broken(NamedTuple):
    """What a subtitle parser yields in place of a cue that it cannot read.

    `row` is the faulty text from the file, which the warning or error for the user quotes.
    """

    row: str


def stamp_seconds(stamp: str) -> float:
    """Converts a subtitle file's time stamp, such as 1:02:03,5 or 02:03 or -3.5, to seconds."""
    numbers = re.findall(r"\d+", stamp)
    fraction = "0"
    if len(numbers) == 4 or re.search(r"[.,;\uff0c\uff0e\u3002]\d+$", stamp):
        fraction = numbers.pop()
    sign = "-" if stamp.startswith("-") else ""
    return parse_seconds(f"{sign}{':'.join(numbers)}.{fraction}")
