"""Parses the formats with one cue on each row, through pysubs2: MicroDVD, MPL2 and TMPlayer."""

import re
from collections.abc import Iterator

from framesel_jax.words.formats.cue import Broken, Cue
from framesel_jax.words.formats.substation import event_text

# A longer row counts as broken, since pysubs2 takes quadratic time over the markup of one row.
MAX_ROW_CHARACTERS = 1000
_FORMATS = {
    "microdvd": re.compile(r"\{\d{1,9}\}\{\d{1,9}\}."),
    "mpl2": re.compile(r"\[-?\d{1,9}\]\[-?\d{1,9}\]"),
    "tmp": re.compile(r"\d\d?:\d\d:\d\d:(?!\d\d\b)."),
}
_STATED_FPS = re.compile(r"\{[01]\}\{[01]\}(\d{1,3}(?:\.\d{1,9})?)")


def read(text: str, fps: float | None) -> Iterator[Cue | Broken]:
    """Parses the `text` of a subtitle file that has one cue per row: MicroDVD, MPL2 or TMPlayer.

    It yields each cue, and a `Broken` for each row that cannot be read. It yields nothing if `text`
    is in none of these formats. MicroDVD gives times as frame numbers, which are converted at the
    frame rate that the file states, or else at `fps`.
    """
    import pysubs2

    rows = [row.strip() for row in text.split("\n") if row.strip()]
    counts = {name: sum(bool(form.match(row)) for row in rows) for name, form in _FORMATS.items()}
    name = max(counts, key=counts.__getitem__)
    if not counts[name]:
        return
    if stated := _STATED_FPS.fullmatch(rows[0]):
        fps, rows = float(stated[1]), rows[1:]
    if name == "microdvd" and not fps:
        raise ValueError("it counts frames, and does not state their rate")
    valid_rows = []
    for row in rows:
        if _FORMATS[name].match(row) and len(row) <= MAX_ROW_CHARACTERS:
            valid_rows.append(row)
        else:
            yield Broken(row)
    for event in pysubs2.SSAFile.from_string("\n".join(valid_rows), format_=name, fps=fps):
        yield Cue(event.start / 1000, event.end / 1000, event_text(event.text))
