"""From cues as they are shown to lines as they are said: in order, each once, with speakers."""

import itertools
import math
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from framesel_jax.words.formats.cue import Cue
from framesel_jax.words.markup import Row, plain_rows

# A cue follows on from another if no more than this lies between them.
GAP_SECONDS = 0.1
# Nobody says several words in less.
FLASH_SECONDS = 0.2
# Captions scroll if this share of them begin with the last rows of the one before.
SCROLLING_SHARE, MAX_SCROLLED_ROWS = 0.25, 8
# A name splits a quotation, so a speaker who goes on is named again only this much later:
# at the start of a sentence, and anywhere.
RENAME_SECONDS, ALWAYS_RENAME_SECONDS = 10.0, 30.0
_SENTENCE_END = re.compile(r"(?:(?<!\.)\.|[!?\u3002\uff01\uff1f\u061f\u0964])\W{0,2}$")


class Line(NamedTuple):
    """`text` from `start` to `end` seconds."""

    start: float
    end: float
    text: str


class _Caption(NamedTuple):
    start: float
    end: float
    rows: list[Row]
    markup: str


def spoken_lines(cues: Iterable[Cue]) -> list[Line]:
    """The words of `cues`, from second 0 on."""
    captions = _without_repeats(list(_captions(cues)))
    return list(_with_speakers(caption for caption in captions if caption.end >= 0))


def _captions(cues: Iterable[Cue]) -> Iterator[_Caption]:
    """In order. Typesetting draws one text in several layers."""
    seen = set()
    for cue in sorted(cues, key=lambda cue: cue.start):
        rows = plain_rows(cue.text, cue.speaker)
        layer = (cue.start, cue.end, *rows)
        if rows and (layer not in seen or cue.end <= cue.start):
            yield _Caption(cue.start, max(cue.start, cue.end), rows, cue.text)
        seen.add(layer)


def _without_repeats(captions: list[_Caption]) -> list[_Caption]:
    """Without the rows that are shown again but not said again."""
    scrolling = _is_scrolling(captions)
    kept = captions[:1]
    for before, caption in itertools.pairwise(captions):
        if _is_redrawn(before, caption):
            new = []
        elif scrolling:
            new = caption.rows[_rows_carried(before, caption) :]
        else:
            new = caption.rows
        if new:
            kept.append(caption._replace(rows=new))
        else:
            kept[-1] = kept[-1]._replace(end=max(kept[-1].end, caption.end))
    return kept


def _is_scrolling(captions: list[_Caption]) -> bool:
    changes = [pair for pair in itertools.pairwise(captions) if pair[0].rows != pair[1].rows]
    scrolls = sum(_rows_carried(before, caption) > 0 for before, caption in changes)
    return scrolls > 0 and scrolls >= SCROLLING_SHARE * len(changes)


def _rows_carried(before: _Caption, caption: _Caption) -> int:
    """How many of the first rows of `caption` were the last ones of the one `before`."""
    if caption.start - before.end < GAP_SECONDS:
        for count in range(min(len(caption.rows), MAX_SCROLLED_ROWS), 0, -1):
            if before.rows[-count:] == caption.rows[:count]:
                return count
    return 0


def _is_redrawn(before: _Caption, caption: _Caption) -> bool:
    """Whether a phrase stays on screen, as under a moving highlight. One word is said again."""
    if caption.rows != before.rows or caption.start - before.end >= GAP_SECONDS:
        return False
    is_phrase = len(caption.rows) > 1 or " " in caption.rows[0].text
    overlaps = before.end - caption.start > GAP_SECONDS
    flashes = min(before.end - before.start, caption.end - caption.start) < FLASH_SECONDS
    highlights = caption.markup != before.markup
    return is_phrase and (overlaps or flashes or highlights)


def _with_speakers(captions: Iterable[_Caption]) -> Iterator[Line]:
    last, named_at = Row("", ""), -math.inf
    for caption in captions:
        parts = []
        for row in caption.rows:
            wait = RENAME_SECONDS if _SENTENCE_END.search(last.text) else ALWAYS_RENAME_SECONDS
            if row.speaker and (row.speaker != last.speaker or caption.start - named_at >= wait):
                parts.append(f"{row.speaker}:")
                named_at = caption.start
            parts.append(row.text)
            last = row
        yield Line(max(0.0, caption.start), caption.end, " ".join(parts))
