"""Turns subtitle cues, as they are displayed, into the lines that are spoken.

The lines are in order of time, have no markup, name their speakers, and omit text that is only
displayed again.
"""

import itertools
import math
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from framesel_jax.words.formats.cue import Cue
from framesel_jax.words.markup import Row, plain_rows

# A cue directly follows another if the gap between them is shorter than this.
GAP_SECONDS = 0.1
# Nobody says several words in less time, so a shorter cue only redraws its neighbour's text.
FLASH_SECONDS = 0.2
# A file's captions scroll if at least this share of them begin with the last rows of the caption
# before. At most MAX_SCROLLED_ROWS rows are compared.
SCROLLING_SHARE, MAX_SCROLLED_ROWS = 0.25, 8
# A name in the middle of a quotation keeps it from matching. So a speaker who continues is named
# again only after RENAME_SECONDS at the start of a sentence, or ALWAYS_RENAME_SECONDS anywhere.
RENAME_SECONDS, ALWAYS_RENAME_SECONDS = 10.0, 30.0
_SENTENCE_END = re.compile(r"(?:(?<!\.)\.|[!?\u3002\uff01\uff1f\u061f\u0964])\W{0,2}$")


class Line(NamedTuple):
    """One line of a video's speech or screen text, which is the unit that transcripts are made of.

    Its `text` has no markup, and is said or shown from `start` to `end`, in seconds.
    """

    start: float
    end: float
    text: str


class _Caption(NamedTuple):
    """A subtitle cue on its way to becoming a line of a transcript, with its markup removed.

    It is shown from `start` to `end`, in seconds. `rows` holds each displayed row of plain text
    with its speaker. `markup` is the cue's original text, which is kept to notice when only the
    highlighting changes from one cue to the next.
    """

    start: float
    end: float
    rows: list[Row]
    markup: str


def spoken_lines(cues: Iterable[Cue]) -> list[Line]:
    """Turns subtitle `cues` into a transcript: lines of plain text, in order of time.

    Markup is removed, speakers are named, and text that is displayed again without being said again
    is left out. A cue that ends before second 0 is dropped, and one that spans second 0 starts
    there.
    """
    captions = _without_repeats(list(_captions(cues)))
    return list(_with_speakers(caption for caption in captions if caption.end >= 0))


def _captions(cues: Iterable[Cue]) -> Iterator[_Caption]:
    """Yields each subtitle cue that has text, split into rows without markup, in order of time.

    Copies with the same times and text are dropped, since typeset subtitles draw one text in
    several layers.
    """
    seen = set()
    for cue in sorted(cues, key=lambda cue: cue.start):
        rows = plain_rows(cue.text, cue.speaker)
        layer = (cue.start, cue.end, *rows)
        if rows and (layer not in seen or cue.end <= cue.start):
            yield _Caption(cue.start, max(cue.start, cue.end), rows, cue.text)
        seen.add(layer)


def _without_repeats(captions: list[_Caption]) -> list[_Caption]:
    """Returns the subtitle `captions` without the text that is displayed again but not said again.

    That happens when captions scroll, or when a phrase is redrawn. A caption that has nothing new
    is dropped, and the one before it is extended to its end.
    """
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
    """Counts the rows of text that scroll from the subtitle `before` into the next one, `caption`.

    They are the last rows of `before` that recur as the first rows of `caption`. The count is 0 if
    there is a pause between the two.
    """
    if caption.start - before.end < GAP_SECONDS:
        for count in range(min(len(caption.rows), MAX_SCROLLED_ROWS), 0, -1):
            if before.rows[-count:] == caption.rows[:count]:
                return count
    return 0


def _is_redrawn(before: _Caption, caption: _Caption) -> bool:
    """Returns whether the subtitle `caption` merely redraws the phrase of the one `before` it.

    It does if it shows the same text with no pause, and the two overlap in time, or one is very
    brief, or their markup differs, as under a moving highlight. A single word that is repeated
    counts as said again.
    """
    if caption.rows != before.rows or caption.start - before.end >= GAP_SECONDS:
        return False
    is_phrase = len(caption.rows) > 1 or " " in caption.rows[0].text
    overlaps = before.end - caption.start > GAP_SECONDS
    flashes = min(before.end - before.start, caption.end - caption.start) < FLASH_SECONDS
    highlights = caption.markup != before.markup
    return is_phrase and (overlaps or flashes or highlights)


def _with_speakers(captions: Iterable[_Caption]) -> Iterator[Line]:
    """Yields a transcript's line for each subtitle caption, with speakers' names put into its text.

    A name is inserted as "Name:" when the speaker changes, and again at intervals while the same
    person goes on speaking.
    """
    last = Row("", "")
    named_at = -math.inf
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
