"""Parses the formats in which a cue is a row of two times followed by text.

These are SRT, WebVTT, SBV, SubViewer, and what Whisper prints. pysubs2 is not used, since it would
take WebVTT's notes and cue names for speech.
"""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from framesel_jax.words.formats.cue import STAMP, Broken, Cue, stamp_seconds

# Runs of spaces are collapsed before a row is matched, and every repeat is bounded, so that no
# pattern backtracks far.
_ARROW = r"(?:(?:[-\u2013\u2014] ?){1,4}(?:>|&gt;)|\u2192)"
_TIMES = rf"({STAMP})[.,s]? ?{_ARROW} ?({STAMP})[.,s]?"
_BARE = re.compile(rf"(?:\d{{1,9}} )?{_TIMES}(?: (.*)|(?=[A-Za-z]{{1,12}}\d?:).*)?")
_BRACKETED = re.compile(rf"[\[(] ?{_TIMES} ?[\])]:? ?(.*)")
_CLOCK = r"\d{1,3}:\d\d?:\d\d?\.\d{1,3}"
_WITH_COMMA = re.compile(rf"({_CLOCK}) ?, ?({_CLOCK})()")
_EXACT = re.compile(r"[:\uff1a] ?\d\d?[.,\uff0c]\d|(?:\d\d[:.,]){3}\d")
_LIKE_TIMES = re.compile(rf"\d:\d.{{0,40}}{_ARROW}|{_ARROW}.{{0,40}}\d:\d|^{_CLOCK},")
_FULL = r"(?:\d{1,3}:)?\d\d:\d\d[.,]\d{3}"
_NO_ARROW = re.compile(rf"\[?{_FULL}\W{{1,6}}{_FULL}(?:\]|$| \w+:)")
_SETTING = re.compile(r"[A-Za-z]+\d?:\S+")
_NUMBER = re.compile(r"-?\d+\.?")
_NOT_SPEECH = re.compile(r"NOTE(?:\s|$)|(?:STYLE|REGION)\s*$|WEBVTT")


class _Timing(NamedTuple):
    """The parsed form of a subtitle file's row of times, such as "00:01.000 --> 00:04.000".

    Attributes:
      start: the second at which the cue begins.
      end: the second at which the cue ends.
      words: any text that follows the times in the same row.
      bracketed: whether the times stand in brackets, as Whisper prints them.
      unambiguous: whether the row surely begins a cue. A row such as "10:30 --> 11:00" is
        ambiguous, since it could also be part of a cue's text.
    """

    start: float
    end: float
    words: str
    bracketed: bool
    unambiguous: bool


def is_webvtt(text: str) -> bool:
    """Returns whether `text` begins with WebVTT's header."""
    return text.lstrip()[:6].upper() == "WEBVTT"


def read(text: str) -> Iterator[Cue | Broken]:
    """Parses a subtitle file's `text` in which each cue is a row of two times followed by words.

    Such formats are SRT, WebVTT, SBV, SubViewer, and what Whisper prints. It yields each cue, or a
    `Broken` for one whose times cannot be read. It yields nothing if `text` is in another format.
    """
    rows = text.split("\n")
    heads = _timing_rows(rows)
    webvtt = is_webvtt(text)
    for place, following in itertools.pairwise([*heads, len(rows)]):
        timing = heads[place]
        if timing is None:
            yield Broken(rows[place])
            continue
        body = rows[place + 1 : following]
        if following < len(rows):
            numbered = place > 0 and _is_number(rows[place - 1])
            body = _without_next_name(body, numbered)
        if timing.bracketed:
            body = [timing.words, *body]
        said = _speech(body, ends_at_blank=webvtt or timing.bracketed)
        yield Cue(timing.start, timing.end, said.replace("[br]", "\n") or timing.words)


def _timing_rows(rows: list[str]) -> dict[int, _Timing | None]:
    """Finds the rows of a subtitle file that begin a cue by stating its start and end times.

    `rows` are the file's lines of text. The result maps the index of each such row to its parsed
    times, or to None if the row should hold times but they cannot be read.
    """
    rows = [" ".join(row.split()) for row in rows]
    timings = [_timing(row) for row in rows]
    any_unambiguous = any(
        timing.unambiguous for timing in timings if timing and not timing.bracketed
    )
    heads: dict[int, _Timing | None] = {}
    in_text = False
    for place, (row, timing) in enumerate(zip(rows, timings, strict=True)):
        if timing:
            # A row such as "10:30 --> 11:00" or "[0 -> 10]" may be part of a cue's text.
            if timing.unambiguous or not (in_text and any_unambiguous):
                heads[place] = timing
        elif _is_broken(row, in_text) or (any_unambiguous and _lacks_times(rows, place)):
            heads[place] = None
        if place in heads:
            in_text = True
        elif not row or (_is_number(row) and place - 1 not in heads):
            in_text = False
    return heads


def _timing(row: str) -> _Timing | None:
    if match := _BRACKETED.fullmatch(row):
        unambiguous = bool(_EXACT.search(match[1]))
        return _Timing(
            stamp_seconds(match[1]), stamp_seconds(match[2]), match[3], True, unambiguous
        )
    match = _BARE.fullmatch(row) or _WITH_COMMA.fullmatch(row)
    if not match or match[1].lstrip("+-").isdigit():
        return None
    words = " ".join(word for word in (match[3] or "").split() if not _SETTING.fullmatch(word))
    unambiguous = bool(_EXACT.search(match[1])) and not words
    return _Timing(stamp_seconds(match[1]), stamp_seconds(match[2]), words, False, unambiguous)


def _is_broken(row: str, in_text: bool) -> bool:
    """Returns whether a subtitle file's `row`, which failed to parse, looks like a cue's two times.

    `in_text` says whether the row stands within the text of a cue. There an arrow beside a time may
    be speech, so the row must also begin with a precise time stamp.
    """
    if _NO_ARROW.match(row):
        return True
    if _NOT_SPEECH.match(row) or not _LIKE_TIMES.search(row):
        return False
    opens_with_time = row.lstrip("[(")[:1].isdigit() and _EXACT.search(row[:12])
    return not in_text or bool(opens_with_time)


def _lacks_times(rows: list[str], place: int) -> bool:
    """Returns whether a row of an SRT-like file ought to hold a cue's times, given where it stands.

    `rows` are the file's lines of text, and `place` is the row's index. It is true if the row
    directly follows a cue's serial number, and is itself neither empty nor a number.
    """
    numbered = place > 0 and _is_number(rows[place - 1]) and (place == 1 or not rows[place - 2])
    return numbered and bool(rows[place]) and not _is_number(rows[place])


def _is_number(row: str) -> bool:
    return bool(_NUMBER.fullmatch(row.strip()))


def _without_next_name(body: list[str], numbered: bool) -> list[str]:
    """Returns a subtitle cue's rows without the last, if that is the next cue's number or name.

    `body` holds the file's rows between this cue's times and the next cue's times. SRT and WebVTT
    put a cue's number or name above its times, so it ends up there. `numbered` says whether this
    cue has a number itself.
    """
    if not body or not body[-1].strip():
        return body
    # YouTube begins a cue with a row of one space.
    stands_apart = len(body) > 1 and not body[-2].strip() and body[:-1] != [" "]
    if stands_apart or (numbered and _is_number(body[-1])):
        return body[:-1]
    return body


def _speech(body: list[str], ends_at_blank: bool) -> str:
    """Returns the text of one subtitle cue, given the file's rows after its times as `body`.

    The rows that are not blank are joined by newlines. The text stops at a WebVTT note or a stray
    number that follows a blank row. With `ends_at_blank`, as in WebVTT, any empty row ends the
    text. In SRT the text may go on after one.
    """
    said: list[str] = []
    for previous, row in itertools.pairwise(["times", *body]):
        if not row.strip():
            continue
        if not previous.strip():
            # A number here begins a cue that has lost its times.
            if _NOT_SPEECH.match(row) or _is_number(row):
                break
            # WebVTT counts a row of spaces as text.
            if said and ends_at_blank and not previous:
                break
        said.append(row)
    return "\n".join(said)
