"""Removes markup from a cue's text. What only looks like a tag, as in `a<b and c>d`, stays."""

import html
import re
from typing import NamedTuple

# A longer speaker's name is dropped: it is no real name, and would be repeated with every line.
MAX_NAME_CHARACTERS = 80
_ANGLED = re.compile(r"(<[^<>]*>)")
_TAG = re.compile(r"<\s*+(/?)\s*+([A-Za-z][\w:-]*+)((?:\.[^\s.>]*+)*+)([^>]*)>")
_ATTRIBUTE = re.compile(r"\s+[\w:-]+\s*=")
_EMPTY_OR_TIME = re.compile(r"</?>|<\d+:[\d:.,]+>")
# These tags count as markup even without a closing tag.
_KNOWN_TAGS = frozenset(
    ["b", "i", "u", "s", "c", "v", "br", "font", "lang", "ruby", "rt", "rp", "span"]
)
# The style codes of ASS and MicroDVD, in braces, which survive conversion to SRT.
_CODES = re.compile(r"\{(?:\\|[yYcCfFsSpP]:(?! ))[^{}]*\}")
_WINDOWS_PATH = re.compile(r"\b[A-Za-z]:\\")
# An HTML entity needs its semicolon, or else the `&not` of `&notes` would be taken for one.
_ENTITY = re.compile(r"&#?\w{1,32};|&nbsp")
# Colour codes and other controls would reach the terminal with a frame's words.
_INVISIBLE = re.compile(
    r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f\x7f-\x84\x86-\x9f"
    r"\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufeff]"
)


class Row(NamedTuple):
    """One row of a subtitle cue as it appears on the screen, after its markup has been removed.

    `text` is the row's plain text, and `speaker` is the name of who says it, or "" if unknown.
    """

    speaker: str
    text: str


class _Tag(NamedTuple):
    name: str
    closes: bool
    annotation: str


def visible(text: str) -> str:
    """Returns `text` without control characters, colour codes and marks of writing direction."""
    return _INVISIBLE.sub("", text)


def plain_rows(text: str, speaker: str = "") -> list[Row]:
    """Returns the rows of a cue's `text` that are not blank, without their markup.

    Each row is attributed to `speaker`, unless a WebVTT tag `<v Name>` names someone else.
    """
    pieces = _ANGLED.split(_without_codes(text))
    matches = [_TAG.fullmatch(piece) for piece in pieces]
    closed = {match[2].lower() for match in matches if match and match[1]}
    by_speaker: list[tuple[str, list[str]]] = [(speaker, [])]
    in_ruby_text = False
    for place, (piece, match) in enumerate(zip(pieces, matches, strict=True)):
        tag = _tag(match, pieces[place - 1], closed) if match else None
        if tag is None:
            if not (in_ruby_text or _EMPTY_OR_TIME.fullmatch(piece)):
                by_speaker[-1][1].append(piece)
        elif tag.name in ("ruby", "rt", "rp"):
            # Ruby text, the pronunciation printed above a word, would split it from the next word.
            in_ruby_text = tag.name != "ruby" and not tag.closes
        elif tag.name == "br":
            by_speaker[-1][1].append("\n")
        elif tag.name == "v" and not tag.closes:
            by_speaker.append((tag.annotation, []))
    rows = []
    for name, parts in by_speaker:
        name = _plain(name) if len(name) <= MAX_NAME_CHARACTERS else ""
        rows += [Row(name, _plain(row)) for row in "".join(parts).splitlines()]
    return [row for row in rows if row.text]


def _without_codes(text: str) -> str:
    text = _CODES.sub("", text)
    if _WINDOWS_PATH.search(text):
        return text
    return re.sub(r"\\h(?![a-z])", " ", text.replace("\\N", "\n"))


def _tag(match: re.Match[str], before: str, closed: set[str]) -> _Tag | None:
    """Parses what looks like an HTML-style tag in a subtitle cue, or returns None if it is no tag.

    Angle brackets may be part of what is said, as in `Vec<U>`. `match` is the regular expression's
    match of the bracketed text, `before` is the text just before it, and `closed` has the names of
    all the closing tags in the cue.
    """
    slash, written, _, rest = match.groups()
    name, annotation = written.lower(), rest.strip().removesuffix("/")
    follows_word = before[-1:].isalnum()
    if slash or _ATTRIBUTE.match(rest):
        is_markup = True
    elif annotation:
        is_markup = name in ("v", "lang", "font") and (name in closed or not follows_word)
    elif name in closed or name == "br":
        is_markup = True
    else:
        is_type = follows_word and written != name  # Vec<U>
        is_comparison = match[0].startswith("< ") and match[0].endswith(" >")
        is_markup = name in _KNOWN_TAGS and not (is_type or is_comparison)
    return _Tag(name, bool(slash), annotation) if is_markup else None


def _plain(text: str) -> str:
    unescaped = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    return " ".join(visible(unescaped).split())
