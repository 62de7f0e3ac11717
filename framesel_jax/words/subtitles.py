"""Reads subtitle files as timed lines of plain text, and writes such lines as SRT."""

import logging
import re
from collections.abc import Iterable
from pathlib import Path

from framesel_jax.support.errors import MAX_DURATION_HOURS, InputError, first_line
from framesel_jax.words.formats import blocks, json_rows, sami, single_rows, substation, ttml
from framesel_jax.words.formats.cue import USUAL_SECONDS, Broken, Cue
from framesel_jax.words.lines import Line, spoken_lines
from framesel_jax.words.markup import visible

MAX_BYTES = 50_000_000
MAX_SECONDS = MAX_DURATION_HOURS * 3600
_IF_WRONG = (
    "if its letters are wrong, it has another code page, or is UTF-8 with a stray byte or cut in "
    "the middle of a character: save it as UTF-8"
)
_log = logging.getLogger(__name__)


def read_subtitles(path: Path, offset: float = 0.0, fps: float | None = None) -> list[Line]:
    """Reads a subtitle file in any supported format and encoding, and returns its lines.

    `offset` seconds are subtracted from every time. `fps` is the frame rate for a file that gives
    times as frame numbers. Broken cues are skipped with a warning. Raises `InputError` if the file
    cannot be read, or if all its cues are broken.
    """
    try:
        text, encoding = _decoded(_content(path))
        cues, broken = _valid_and_broken(_cues(_with_newlines(visible(text)), fps), offset)
    except OSError as error:
        raise InputError(f"cannot read the subtitles {path}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"cannot read the subtitles {path}: {first_line(error)}") from None
    if broken:
        example = broken[0].row.strip()[:80]
        if not cues:
            raise InputError(f"cannot read the subtitles {path}: no cue is whole: {example!r}")
        _log.warning("skipped %d of the cues in %s as broken: %r", len(broken), path, example)
    if not encoding.startswith(("ascii", "utf")):
        _log.warning("read %s as %s, since it is not valid UTF-8; %s", path, encoding, _IF_WRONG)
    return spoken_lines(cues)


def as_srt(lines: Iterable[Line]) -> str:
    """Returns the text of an SRT file, with a cue for each line that is not blank."""
    cues: list[str] = []
    for start, end, text in lines:
        # A blank row would end the cue.
        if words := " ".join(text.split()):
            times = f"{_srt_stamp(start)} --> {_srt_stamp(max(start, end))}"
            cues.append(f"{len(cues) + 1}\n{times}\n{words}\n\n")
    return "".join(cues)


def _srt_stamp(seconds: float) -> str:
    whole, milliseconds = divmod(max(0, round(seconds * 1000)), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02},{milliseconds:03}"


def _content(path: Path) -> bytes:
    if not path.is_file():
        raise ValueError("they are not a file" if path.exists() else "they do not exist")
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"they are larger than the limit of {MAX_BYTES:,} bytes")
    return path.read_bytes()


def _decoded(data: bytes) -> tuple[str, str]:
    """Decodes a subtitle file's bytes, and returns the text and the name of its encoding."""
    import chardet  # Imported late, since that takes a tenth of a second.

    eras = chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_ISO
    found = chardet.detect(data, encoding_era=eras, max_bytes=MAX_BYTES, compat_names=False)
    # chardet names no encoding for text with control characters, such as a terminal's colour codes.
    encoding = found["encoding"] or "utf-8"
    try:
        return data.decode(encoding), encoding
    except UnicodeDecodeError:
        raise ValueError(
            "it is not text, or has a stray byte, or is cut in the middle of a character"
        ) from None


def _with_newlines(text: str) -> str:
    """Converts every kind of line end to a newline.

    Several carriage returns before a newline count as one line end, since a file that was converted
    to Windows' line ends twice has two.
    """
    return re.sub(r"(?<!\r)\r++\n", "\n", text).replace("\r", "\n")


def _cues(text: str, fps: float | None) -> list[Cue | Broken]:
    """Parses a subtitle file's `text` into cues, with a `Broken` for each that cannot be read.

    The format is told from the content, since file suffixes are often wrong. `fps` is the frame
    rate for a format that gives times as frame numbers. Raises `ValueError` for an unknown format.
    """
    if json_rows.is_json(text):
        return list(json_rows.read(text))
    if ttml.is_ttml(text):
        return ttml.read(text)
    if sami.is_sami(text):
        return list(sami.read(text))
    found = list(blocks.read(text))
    if blocks.is_webvtt(text) or any(isinstance(cue, Cue) for cue in found):
        return found
    if substation.is_substation(text):
        return list(substation.read(text))
    found = list(single_rows.read(text, fps)) or found
    if text.strip() and not found:
        raise ValueError("it is not SRT, WebVTT, ASS or another format with times")
    return found


def _valid_and_broken(found: list[Cue | Broken], offset: float) -> tuple[list[Cue], list[Broken]]:
    """Sorts the entries `found` in a subtitle file into usable cues and broken ones, as two lists.

    `offset` seconds are subtracted from each cue's times. A cue that starts after `MAX_SECONDS`,
    the longest duration of a video, counts as broken. One that only ends after it is cut to
    `USUAL_SECONDS`.
    """
    cues, broken = [], []
    for cue in found:
        if isinstance(cue, Broken):
            broken.append(cue)
            continue
        start, end = cue.start - offset, cue.end - offset
        if not start <= MAX_SECONDS:
            broken.append(Broken(cue.text))
        else:
            end = end if end <= MAX_SECONDS else start + USUAL_SECONDS
            cues.append(cue._replace(start=start, end=end))
    return cues, broken
