"""What every format is read into, and the times that they share."""

import re
from typing import NamedTuple

from framesel_jax.support.clock import parse_seconds

# How long a cue lasts if its file does not say.
USUAL_SECONDS = 3.0
# Up to four numbers, with whatever marks a writer or a translating program put between them.
STAMP = r"[-+]?\d{1,9}(?:(?:[:\uff1a] ?|[.,;\uff0c\uff0e\u3002])\d{1,20}){0,3}"


class Cue(NamedTuple):
    """`text` as its file has it, in rows and with markup, from `start` to `end` seconds."""

    start: float
    end: float
    text: str
    speaker: str = ""


class Broken(NamedTuple):
    """A cue that cannot be read, and the `row` that shows it."""

    row: str


def stamp_seconds(stamp: str) -> float:
    """The seconds of a `STAMP`, such as 1:02:03,5 or 02:03 or -3.5."""
    numbers = re.findall(r"\d+", stamp)
    fraction = "0"
    if len(numbers) == 4 or re.search(r"[.,;\uff0c\uff0e\u3002]\d+$", stamp):
        fraction = numbers.pop()
    sign = "-" if stamp.startswith("-") else ""
    return parse_seconds(f"{sign}{':'.join(numbers)}.{fraction}")
