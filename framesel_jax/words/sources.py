"""Loads a video's subtitles from a given file, from files near it, or from embedded tracks."""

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
    """The subtitles that the user named for a video: the `path` of a file, or of a folder of them.

    `offset` seconds are subtracted from the subtitles' times to put them on the video's clock.
    """

    path: Path
    offset: float = 0.0


class Transcript(NamedTuple):
    """The timed text of one subtitle file, subtitle track or other source.

    Attributes:
      lines: the lines, in order of time.
      language: the code of their language, or "" if it is unknown.
      source: where they come from, in words for the user, such as a file's path.
    """

    lines: list[Line]
    language: str
    source: str


def files_for(video: Path, folder: Path | None = None) -> list[Path]:
    """Returns the readable subtitle files whose names show that they clearly belong to `video`.

    It looks in `folder` if that is given. Otherwise it looks beside the video, and in nearby
    folders with names such as `subs`.
    """
    paths = [each.path for each in sidecars(video, folder) if each.sure]
    return [path for path in paths if os.access(path, os.R_OK) and path.is_file()]


def transcripts(
    video: VideoSource, named: SubtitleFile | None, root: Path | None = None
) -> list[Transcript]:
    """Returns the video's subtitles, as one transcript for each file or track that has lines.

    If `named` is a file, only that file is read. If it is a folder, the video's files in it are
    read. Without `named`, the files around the video are read, and if they have no lines, the
    subtitle tracks embedded in the video. The search for files ignores any outside `root`.
    """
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
    """Finds the subtitle files that are named after `video`, and returns a transcript for each.

    `named` gives the folder to look in and the offset of the times. If it is None, the search is
    around the video. If `root` is given, files outside it are ignored. The user did not ask for
    these files in particular, so a bad one is skipped with a warning.
    """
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
