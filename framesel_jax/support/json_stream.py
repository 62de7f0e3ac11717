"""Reads one JSON value after another, as JSON Lines and pretty-printed streams hold them."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

_BETWEEN_VALUES = re.compile(r"[\s,]*")
_NEXT_OBJECT = re.compile(r"\n(?=\{)")


class Invalid(NamedTuple):
    """A piece of `text` that is not JSON, and the parser's `reason`."""

    text: str
    reason: str


def json_values(text: str, line: int = 1) -> Iterator[tuple[int, Any]]:
    """Yields each value in `text` after the number of its line, counting from `line`.

    A fault gives an `Invalid`, and reading goes on at the next line that opens an object.
    """
    decoder, position = json.JSONDecoder(), 0
    while (start := _skip(text, position)) < len(text):
        line += text.count("\n", position, start)
        try:
            value, position = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            # The rest is cut into pieces, since each fault costs a pass over the text before it.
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
    between = _BETWEEN_VALUES.match(text, position)
    return between.end() if between else position


def column_key(name: str) -> str:
    """A column's name without the differences that people type: case, spaces and hyphens."""
    return name.strip().lower().replace(" ", "_").replace("-", "_")
