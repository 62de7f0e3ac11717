"""Reads a sequence of JSON values from text, whether it is JSON Lines or pretty-printed."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

_BETWEEN_VALUES = re.compile(r"[\s,]*")
_NEXT_OBJECT = re.compile(r"\n(?=\{)")


class Invalid(NamedTuple):
    """What `json_values` yields in place of a value when a piece of its input is not valid JSON.

    `text` is that piece, and `reason` is the parser's error message.
    """

    text: str
    reason: str


def json_values(text: str, line: int = 1) -> Iterator[tuple[int, Any]]:
    """Yields (line number, value) for each JSON value in `text`, whose first line is `line`.

    Text that does not parse is yielded as an `Invalid`, and reading resumes at the next line that
    starts with "{".
    """
    decoder, position = json.JSONDecoder(), 0
    while (start := _skip(text, position)) < len(text):
        line += text.count("\n", position, start)
        try:
            value, position = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            # The rest is parsed in separate pieces, because the decoder scans all the text before
            # each error to find its line, which would take quadratic time.
            broken, *pieces = _NEXT_OBJECT.split(text[start:])
            faulty_line = line + text.count("\n", start, getattr(error, "pos", start))
            yield faulty_line, Invalid(broken.strip(), getattr(error, "msg", str(error)))
            for before, piece in zip([broken, *pieces], pieces, strict=False):
                line += before.count("\n") + 1
                yield from json_values(piece, line)
            return
        yield line, value
        line += text.count("\n", start, position)


def _skip(text: str, position: int) -> int:
    """Returns the position after any white space and commas that start at `position`."""
    between = _BETWEEN_VALUES.match(text, position)
    return between.end() if between else position


def column_key(name: str) -> str:
    """Normalises a column name from a data file, so that "Video ID" and "video_id" compare equal.

    The result is in lower case, with underscores in place of inner spaces and hyphens.
    """
    return name.strip().lower().replace(" ", "_").replace("-", "_")
