"""Subtitle files as timed lines of plain text."""

import html
import itertools
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from framesel_jax.datasets.cells import parse_seconds
from framesel_jax.datasets.rows import read_rows, read_text
from framesel_jax.errors import InputError, first_line

SUFFIXES = (".srt", ".vtt", ".ass", ".ssa", ".json", ".jsonl")
MAX_BYTES = 50_000_000
# How long a line lasts if its file does not say.
USUAL_SECONDS = 3.0
_MARKUP = re.compile(r"</?[a-zA-Z][^<>]*>|<[\d:.]+>|\{\\[^{}]*\}")
# Colour codes and other controls would reach the terminal with a frame's words.
_CONTROLS = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f\x7f-\x9f]")
_STAMP = r"(?:\d+:)?\d+:\d+(?:[.,]\d+)?"
_TIMING = re.compile(rf"^[ \t]*({_STAMP})[ \t]*-->[ \t]*({_STAMP})(?:[ \t].*)?$", re.MULTILINE)


class Line(NamedTuple):
    """`text` from `start` to `end` seconds."""

    start: float
    end: float
    text: str


def read_subtitles(path: Path, offset: float = 0.0) -> list[Line]:
    """The lines of an SRT, WebVTT, ASS or benchmark JSON file, `offset` seconds earlier."""
    if not path.is_file():
        raise InputError(f"the subtitles {path} do not exist")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"the subtitles {path} are larger than the limit of {MAX_BYTES:,} bytes")
    text = "\n".join(read_text(path).splitlines())
    if text.strip() in ("", "[]", "WEBVTT"):
        return []
    try:
        if path.suffix.lower() in (".json", ".jsonl"):
            lines = [_from_json(row) for _, row in read_rows(path, lambda names: False)]
        else:
            lines = _from_ass(text) if "[events]" in text.lower() else _from_blocks(text)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"cannot read the subtitles {path}: {first_line(error)}") from None
    return cleaned(Line(start - offset, end - offset, text) for start, end, text in lines)


def cleaned(lines: Iterable[Line]) -> list[Line]:
    """In order and without markup. Automatic captions repeat each row as they scroll."""
    found: list[Line] = []
    shown: list[str] = []
    for start, end, text in sorted(lines, key=lambda line: line.start):
        plain = _CONTROLS.sub("", html.unescape(_MARKUP.sub("", text)))
        rows = [" ".join(row.split()) for row in plain.splitlines()]
        rows = list(filter(None, rows))
        follows = found and start - found[-1].end < 0.1
        new = [*itertools.dropwhile(shown.__contains__, rows)] if follows else rows
        shown = rows or shown
        if new and end >= 0:
            found.append(Line(start, max(start, end), " ".join(new)))
        elif follows:
            found[-1] = found[-1]._replace(end=max(found[-1].end, end))
    return found


def ass_text(text: str) -> str:
    """The words of one ASS event."""
    return re.sub(r"\\[Nn]", "\n", re.sub(r"\{[^{}]*\}", "", text)).replace("\\h", " ")


def _from_blocks(text: str) -> list[Line]:
    """SRT and WebVTT. pysubs2 would take WebVTT's notes and cue names for speech."""
    head, *rest = _TIMING.split(text)
    if text.count("-->") > len(rest) // 3 and (
        odd := re.search(r".*\d.*-->.*\d.*", _TIMING.sub("", text))
    ):
        raise ValueError(f"{odd[0].strip()!r} is not a pair of times")
    if not rest and not head.startswith("WEBVTT"):
        raise ValueError("it is not SRT, WebVTT or ASS")
    lines = []
    for start, end, after in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        # The text ends at a blank line, or else at the next cue's number.
        words = re.split(r"\n\n|\n\s*\d+\s*\n\Z", after.lstrip("\n") + "\n" * (not after.strip()))[
            0
        ]
        words = "" if re.fullmatch(r"\n\n+\d+\s*\n", after) else words
        first, last = (parse_seconds(stamp.replace(",", ".")) for stamp in (start, end))
        lines.append(Line(first, last, words))
    return lines


def _from_ass(text: str) -> list[Line]:
    import pysubs2

    try:
        events = pysubs2.SSAFile.from_string(text)
    except pysubs2.exceptions.Pysubs2Error as error:
        raise ValueError(error) from None
    return [Line(e.start / 1000, e.end / 1000, ass_text(e.text)) for e in events if e.is_text]


def _from_json(row: dict[str, Any]) -> Line:
    """LongVideoBench's two forms, and Video-MME-v2's."""
    suffix = "_time" if "start_time" in row else ""
    start, end = row.get("timestamp") or (row[f"start{suffix}"], row[f"end{suffix}"])
    start = parse_seconds(start)
    end = start + USUAL_SECONDS if end is None else parse_seconds(end)
    return Line(start, end, str(row["line"] if "line" in row else row["text"]))
