"""Parses lists and time spans in the forms that people and data frames write into a table cell."""

import ast
import json
import re
from typing import Any

from framesel_jax.support.clock import parse_seconds
from framesel_jax.support.errors import InputError

Spans = list[list[float]]

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
# NumPy prints a list of strings without commas, which Python would read as one joined string.
_PRINTED_TEXTS = re.compile(rf"\[\s*(?:(?:{_QUOTED})\s*)+\]")
_DASH = r"-+>|[-\u2013\u2014]|\bto\b"


def parse_list(value: Any, separators: str = r"\|") -> list[Any]:
    """Returns the list that `value`, one cell of a manifest's table, holds.

    The cell may be a list already, or a text that spells one as JSON, Python or NumPy print it. Any
    other text is split into its lines or, if it has only one, at the regular expression
    `separators`, as in "a | b". Any other value becomes a list of one item.
    """
    value = value.tolist() if hasattr(value, "tolist") else value
    if not isinstance(value, str):
        return list(value) if isinstance(value, list | tuple) else [value]
    if _PRINTED_TEXTS.fullmatch(value):
        return [ast.literal_eval(text) for text in re.findall(_QUOTED, value)]
    if value.startswith("["):
        numbers = re.sub(r"(?<=[\d.\]])\s+(?=[\d\[])", ",", re.sub(r"array\(|\)", "", value))
        readings = (json.loads, value), (ast.literal_eval, value), (ast.literal_eval, numbers)
        for parse, text in readings:
            try:
                return list(parse(text))
            except (ValueError, SyntaxError, TypeError):
                continue
        raise InputError(f"cannot read the list {value!r}")
    parts = value.splitlines() if "\n" in value else re.split(separators, value)
    return [part.strip() for part in parts if part.strip()]


def parse_spans(value: Any) -> Spans:
    """Parses one cell of a manifest's table into time spans [[start, end], ...], in seconds.

    The cell may hold that form, a single pair, or a text such as "3-9; 1:20-1:25".
    """
    spans = [part for span in parse_list(value, r"[|;]") for part in _between_commas(span)]
    if len(spans) == 2 and all(isinstance(bound, int | float) for bound in spans):
        spans = [spans]
    parsed = []
    for span in spans:
        bounds = [parse_seconds(bound) for bound in parse_list(span, _DASH)]
        if len(bounds) != 2 or bounds[0] > bounds[1]:
            raise InputError(f"evidence must be spans of start and end seconds, got {span!r}")
        parsed.append(bounds)
    return parsed


def parse_scenes(value: Any) -> list[Spans]:
    """Parses a manifest's table cell into scenes: lists of [start, end] spans that show one thing.

    In a text, "|" separates the scenes.
    """
    return [spans for scene in parse_list(value) if (spans := parse_spans(scene))]


def _between_commas(span: Any) -> list[Any]:
    """Splits a text at its commas if every piece is a whole span, as in "3-9, 12-15".

    Otherwise the text stays whole, since a comma may be a decimal mark.
    """
    parts = span.split(",") if isinstance(span, str) else []
    return parts if parts and all(re.search(_DASH, part) for part in parts) else [span]
