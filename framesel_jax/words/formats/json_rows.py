"""Parses the JSON subtitles of LongVideoBench, Video-MME-v2, Whisper and YouTube."""

import re
from collections.abc import Iterator
from typing import Any

from framesel_jax.support.clock import parse_seconds
from framesel_jax.support.json_stream import Invalid, column_key, json_values
from framesel_jax.words.formats.cue import USUAL_SECONDS, Broken, Cue

_OPENING = re.compile(r'\s*(?:\[\s*[{\]]|\{\s*["}])')


def is_json(text: str) -> bool:
    """Returns whether `text` begins like a JSON object, or an array of objects."""
    return bool(_OPENING.match(text))


def read(text: str) -> Iterator[Cue | Broken]:
    """Parses JSON subtitles, and yields a cue for each entry, or a `Broken` for an unreadable one.

    `text` is either one JSON document that lists the entries, or a series of objects with one entry
    each, as in JSON Lines. An entry holds a piece of text and its times.
    """
    values = [value for _, value in json_values(text)]
    faults = [value for value in values if isinstance(value, Invalid)]
    if faults and text.lstrip().startswith("["):
        raise ValueError(f"it is not valid JSON: {faults[0].reason}")
    rows = _rows(values[0]) if len(values) == 1 and not faults else values
    for row in rows:
        try:
            yield _cue(row)
        except (AttributeError, LookupError, TypeError, ValueError, OverflowError):
            yield Broken(row.text if isinstance(row, Invalid) else str(row))


def _rows(document: Any) -> list[Any]:
    if isinstance(document, list):
        return document
    for name in ("segments", "chunks"):
        if isinstance(document.get(name), list):
            return list(document[name])
    if "wireMagic" in document and isinstance(document.get("events"), list):
        return list(document["events"])
    return [document]


def _cue(row: dict[str, Any]) -> Cue:
    if "tStartMs" in row:
        start = parse_seconds(row["tStartMs"]) / 1000
        length = parse_seconds(row.get("dDurationMs", 0)) / 1000
        return Cue(start, start + length, "".join(part["utf8"] for part in row.get("segs", ())))
    row = {column_key(name): value for name, value in row.items()}
    suffix = "_time" if "start_time" in row else ""
    start, end = row.get("timestamp") or (row[f"start{suffix}"], row.get(f"end{suffix}"))
    start = parse_seconds(start)
    if end in (None, ""):
        end = start + parse_seconds(row.get("duration") or USUAL_SECONDS)
    text = row["line"] if "line" in row else row["text"]
    speaker = row.get("speaker")
    return Cue(
        start,
        parse_seconds(end),
        "" if text is None else str(text),
        speaker if isinstance(speaker, str) else "",
    )
