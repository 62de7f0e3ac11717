"""Parses SAMI subtitles.

pysubs2 is not used, since it guesses when a cue ends, and its HTML parser takes quadratic time on
unclosed tags.
"""

import itertools
import re
from collections.abc import Iterator

from framesel_jax.words.formats.cue import USUAL_SECONDS, Broken, Cue

_SYNC = re.compile(r"<sync\b([^<>]*)>", re.I)
_START = re.compile(r"""start\s*=\s*["']?(-?\d{1,12})""", re.I)
_PARAGRAPH = re.compile(r"<p\b[^<>]*>", re.I)
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.S)


def is_sami(text: str) -> bool:
    """Returns whether a file's `text` looks like SAMI subtitles: markup that has `<SYNC>` tags."""
    return text.lstrip().startswith("<") and bool(_SYNC.search(text))


def read(text: str) -> Iterator[Cue | Broken]:
    """Parses the `text` of a SAMI subtitle file, and yields a cue for each `<SYNC>` tag.

    A cue lasts until the next tag's time. If there is no next tag, or its time is not later, the
    cue lasts `USUAL_SECONDS`. A tag without a start time yields a `Broken`.
    """
    _, *pieces = _SYNC.split(text)
    marks = []
    for attributes, body in zip(pieces[::2], pieces[1::2], strict=True):
        if start := _START.search(attributes):
            marks.append((int(start[1]) / 1000, _PARAGRAPH.sub("\n", _COMMENT.sub("", body))))
        else:
            yield Broken(f"<SYNC{attributes}>")
    for (second, body), (following, _) in itertools.pairwise([*marks, (0.0, "")]):
        yield Cue(second, following if following > second else second + USUAL_SECONDS, body)
