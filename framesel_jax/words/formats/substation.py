"""Parses SubStation Alpha subtitles, ASS and SSA.

pysubs2 is not used, since it ignores their `Format:` row, and stops at a bad event.
"""

import re
from collections.abc import Iterator

from framesel_jax.words.formats.cue import STAMP, Broken, Cue, stamp_seconds

_USUAL_FORMAT = "Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text"
_SIGN = re.compile(r"^[ \t]*(?:\[(?:script info|events|v4\+? styles)\]|dialogue:)", re.I | re.M)
_OVERRIDE = re.compile(r"(?<!\\)(\{[^{}]*\})")
_DRAWING = re.compile(r"\\p(\d)")
# Labels that editors and typesetters leave in the Name field, and that name no speaker.
_NOT_A_SPEAKER = re.compile(
    r"(?:default|ntp|none|null|n/?a|unknown|name|actor|main|alt|top|bottom|italics?|overlap"
    r"|flashback|dialog(?:ue)?|comment|notes?|signs?|text|title|captions?|subs?|subtitles?"
    r"|on ?screen|screen|credits?|songs?|lyrics?|karaoke|romaji|kanji|insert|ts|fx|op|(?-i:ED|ed))"
    r"(?:[\W\d_].*)?",
    re.I,
)


def is_substation(text: str) -> bool:
    """Returns whether a file's `text` looks like SubStation Alpha subtitles (ASS or SSA).

    It does if it has one of that format's section headings, or a `Dialogue:` row.
    """
    return bool(_SIGN.search(text))


def read(text: str) -> Iterator[Cue | Broken]:
    """Parses the `text` of an ASS or SSA subtitle file, and yields a cue for each `Dialogue:` row.

    A row that cannot be read yields a `Broken` instead.
    """
    names = _field_names(_USUAL_FORMAT)
    for row in text.split("\n"):
        kind, _, rest = row.partition(":")
        kind = kind.strip().lower()
        # Styles have a Format row too.
        if kind == "format" and {"start", "end", "text"} <= set(_field_names(rest)):
            names = _field_names(rest)
        elif kind == "dialogue":
            yield _event(rest, names) or Broken(row)


def event_text(text: str) -> str:
    """Returns the `text` of an ASS subtitle cue without its style codes, comments and drawings.

    The ASS format calls a cue an event.
    """
    kept = []
    drawing = False
    for place, piece in enumerate(_OVERRIDE.split(text)):
        is_override = place % 2
        if is_override and (scales := _DRAWING.findall(piece)):
            drawing = scales[-1] != "0"
        elif not (is_override or drawing):
            kept.append(piece)
    words = re.sub(r"\\[Nn]", "\n", "".join(kept)).replace("\\h", " ")
    return re.sub(r"\\([{}])", r"\1", words)


def _field_names(format_row: str) -> list[str]:
    return [name.strip().lower() for name in format_row.split(",")]


def _event(row: str, names: list[str]) -> Cue | None:
    cells = row.split(",")
    spare = len(cells) - len(names)
    if spare < 0:
        return None
    # Only the Text field may hold commas, whichever column it is, so the spare cells belong to it.
    first = names.index("text")
    cells[first : first + spare + 1] = [",".join(cells[first : first + spare + 1])]
    fields = {name: cell.strip() for name, cell in zip(names, cells, strict=True)}
    if not (re.fullmatch(STAMP, fields["start"]) and re.fullmatch(STAMP, fields["end"])):
        return None
    start, end = stamp_seconds(fields["start"]), stamp_seconds(fields["end"])
    name = fields.get("name") or fields.get("actor", "")
    return Cue(start, end, event_text(fields["text"]), speaker(name))


def speaker(name: str) -> str:
    """Returns the speaker of an ASS subtitle cue, given the cue's Name field as `name`.

    The result is "" if the field has no letters, or holds an editor's label such as "Default" or
    "Sign". Otherwise it is `name` itself.
    """
    has_letters = any(character.isalpha() for character in name)
    return name if has_letters and not _NOT_A_SPEAKER.fullmatch(name.strip("*[]()!")) else ""
