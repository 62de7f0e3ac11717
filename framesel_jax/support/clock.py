"""Reads times such as 1:02:03.5 as seconds, and writes seconds as such time codes."""

import decimal
import math
import re
from collections.abc import Sequence

from framesel_jax.support.errors import InputError

_NUMBER = r"\d+(?:\.\d+)?"
_WITH_UNITS = re.compile(
    rf"(?:({_NUMBER})\s*h\s*)?(?:({_NUMBER})\s*m(?:in)?\s*)?(?:({_NUMBER})\s*s(?:ec(?:ond)?s?)?)?"
)


def parse_seconds(value: object) -> float:
    """Converts a number, a time code such as 1:02:03.5, or a text such as 1m30s to seconds.

    Anything else raises an `InputError`.
    """
    text = re.sub(r"(:\d\d),(\d{3})$", r"\1.\2", str(value).strip().lower())
    if text and (units := _WITH_UNITS.fullmatch(text)):
        text = ":".join(units.groups("0"))
    sign = -1 if text.startswith("-") else 1
    fields = text.removeprefix("-").split(":")
    # Decimal sums are exact, so 1:01.1 and 61.1 give the very same float.
    total = decimal.Decimal(0)
    try:
        for field in fields:
            total = 60 * total + decimal.Decimal(field)
    except decimal.DecimalException:
        total = decimal.Decimal("nan")
    if not math.isfinite(total):
        raise InputError(f"{value!r} is not a time; write seconds such as 12.5, or 1:02.5")
    if len(fields) > 3:
        raise InputError(
            f"the timecode {value!r} counts frames, whose rate is unknown; write it as 0:00:10.5"
        )
    return sign * float(total)


def time_code(seconds: float, decimals: int = 2) -> str:
    """Formats `seconds` as MM:SS.ff, or as H:MM:SS.ff from one hour on."""
    minutes, rest = divmod(round(seconds, decimals), 60)
    hours, minutes = divmod(int(minutes), 60)
    width = 3 + decimals if decimals else 2
    return (f"{hours}:" if hours else "") + f"{minutes:02d}:{rest:0{width}.{decimals}f}"


def spans_text(spans: Sequence[tuple[float, float]], most: int = 10) -> str:
    """Formats (start, end) `spans` in seconds as text, such as "00:01.00 to 00:05.00 and 3 more".

    Only the first `most` spans are written out, and the rest are counted.
    """
    named = [f"{time_code(start)} to {time_code(end)}" for start, end in spans[:most]]
    return ", ".join(named) + (f" and {len(spans) - most} more" if len(spans) > most else "")
