"""Finding a video's subtitles: in a file that is named, beside it, or in a track of its own."""

import logging
import os
from pathlib import Path
from typing import NamedTuple

from framesel_jax.datasets.cells import parse_seconds
from framesel_jax.datasets.question import Question, VideoFolder
from framesel_jax.errors import InputError, VideoError
from framesel_jax.video.source import VideoSource
from framesel_jax.words.formats.cue import USUAL_SECONDS, Cue
from framesel_jax.words.formats.substation import event_text, speaker
from framesel_jax.words.lines import Line, spoken_lines
from framesel_jax.words.sidecars import language_of, sidecars
from framesel_jax.words.subtitles import read_subtitles

# Where the benchmarks keep the files that their rows name, from the videos' folder.
FOLDERS = (".", "subtitle", "subtitles", "../subtitle", "../subtitles")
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
    lines = read_subtitles(file.path, file.offset, language, video.fps)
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


def named_subtitles(question: Question) -> tuple[str, float] | None:
    """The name of the file that a manifest's row gives, and its offset."""
    name = question.field("subtitle_path") or question.field("subtitles")
    offset = parse_seconds(question.field("starting_timestamp_for_subtitles") or 0)
    return (name, offset) if isinstance(name, str) else None


def find_named(
    name: str, offset: float, videos: VideoFolder, folder: Path | None
) -> SubtitleFile | None:
    """That file, below `folder` or else the videos' own."""
    if folder and not folder.is_dir():
        return None
    root = VideoFolder(folder) if folder else videos
    below = root.inside(name).relative_to(root.folder)
    paths = [root.folder / place / below for place in (FOLDERS[:1] if folder else FOLDERS)]
    if not (found := next(filter(Path.is_file, paths), None)):
        raise VideoError(f"the subtitles {name} do not exist in {root.folder}")
    return SubtitleFile(found, offset)
