"""Finding a video's subtitles: in a file that is named, beside it, or in a track of its own."""

import logging
import os
from pathlib import Path
from typing import NamedTuple

from framesel_jax.support.errors import InputError
from framesel_jax.video.source import VideoSource
from framesel_jax.words.formats.cue import USUAL_SECONDS, Cue
from framesel_jax.words.formats.substation import event_text, speaker
from framesel_jax.words.lines import Line, spoken_lines
from framesel_jax.words.sidecars import language_of, sidecars
from framesel_jax.words.subtitles import read_subtitles

_log = logging.getLogger(__name__)


class SubtitleFile(NamedTuple):
    """A file whose clock is `offset` seconds ahead of the video's."""

    path: Path
    offset: float = 0.0


class Transcript(NamedTuple):
    """Timed `lines` in a `language` (a code, or "" if unknown), from the `source` that is named."""

    lines: list[Line]
    language: str
    source: str


def files_for(video: Path, folder: Path | None = None) -> list[Path]:
    """The video's subtitle files that can be opened, in `folder` or in the usual places."""
    paths = [each.path for each in sidecars(video, folder) if each.sure]
    return [path for path in paths if os.access(path, os.R_OK) and path.is_file()]


def transcripts(
    video: VideoSource, named: SubtitleFile | None, root: Path | None = None
) -> list[Transcript]:
    """The `named` file's lines; or else those of each file for the video, or of each track."""
    if named and not named.path.is_dir():
        found = [_from_file(video, named, language_of(named.path, video.path))]
    else:
        found = _from_sidecars(video, named, root)
    if not (named or any(each.lines for each in found)):
        found = _from_tracks(video)
    if named and not found:
        _log.warning("found no subtitles for %s in %s", video.path or "the video", named.path)
    for lines, _, source in found:
        if lines and lines[0].start >= video.duration:
            late = f"begin at {lines[0].start:.0f} s, after the video's {video.duration:.0f} s"
            _log.warning("the subtitles in %s %s; they have another clock or video", source, late)
    return [each for each in found if each.lines]


def _from_file(video: VideoSource, file: SubtitleFile, language: str) -> Transcript:
    lines = read_subtitles(file.path, file.offset, video.fps)
    return Transcript(lines, language, str(file.path))


def _from_sidecars(
    video: VideoSource, named: SubtitleFile | None, root: Path | None
) -> list[Transcript]:
    """Nobody asked for these files, so none of them stops a run."""
    folder, offset = named or (None, 0.0)
    found = []
    for path, language, sure in sidecars(video.path, folder, root) if video.path else ():
        if not sure:
            _log.warning("passed over %s, which may be another video's; name it to use it", path)
            continue
        try:
            found.append(_from_file(video, SubtitleFile(path, offset), language))
        except InputError as error:
            _log.warning("%s; passed over", error)
    return found


def _from_tracks(video: VideoSource) -> list[Transcript]:
    found = []
    for number, (language, events) in enumerate(video.text_tracks(), 1):
        lines = spoken_lines(
            Cue(start, start + (length or USUAL_SECONDS), event_text(text), speaker(name))
            for start, length, name, text in events
        )
        found.append(Transcript(lines, language, f"the video's subtitle track {number}"))
    return found
