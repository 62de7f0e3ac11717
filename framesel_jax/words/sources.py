"""Finding a video's subtitles: in a file that is named, beside it, or in a track of its own."""

import glob
import re
from pathlib import Path
from typing import NamedTuple

from framesel_jax.datasets.cells import parse_seconds
from framesel_jax.datasets.question import Question, VideoFolder
from framesel_jax.errors import VideoError
from framesel_jax.files import lies_below
from framesel_jax.video.source import VideoSource
from framesel_jax.words.subtitles import (
    SUFFIXES,
    USUAL_SECONDS,
    Line,
    ass_text,
    cleaned,
    read_subtitles,
)

# Where the benchmarks keep theirs, from the video's folder.
FOLDERS = (".", "subtitle", "subtitles", "../subtitle", "../subtitles")
# What may stand between the video's name and the suffix, as in talk.en-GB.forced.srt.
_TAGS = r"(\.[A-Za-z]{2,3}([-_][A-Za-z0-9]+)*)?(\.(sdh|cc|forced|default))*"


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
    """The subtitle files that bear the video's name, in `folder` or in the usual places."""
    for place in [folder] if folder else [video.parent / name for name in FOLDERS]:
        # A JSON file beside a video is more likely its questions or its metadata.
        suffixes = SUFFIXES[:4] if place == video.parent and not folder else SUFFIXES
        named = sorted(place.glob(glob.escape(video.stem) + ".*"))
        tagged = [p for p in named if re.fullmatch(_TAGS, p.stem[len(video.stem) :])]
        if found := [path for path in tagged if path.suffix.lower() in suffixes]:
            return found
    return []


def transcripts(
    video: VideoSource, named: SubtitleFile | None, root: Path | None = None
) -> list[Transcript]:
    """The `named` file's lines; or else those of each file for the video, or of each track."""
    if named and not named.path.is_dir():
        paths = [named.path]
    else:
        paths = files_for(video.path, named.path if named else None) if video.path else []
        paths = [path for path in paths if root is None or lies_below(path, root)]
    offset = named.offset if named else 0
    found = [Transcript(read_subtitles(p, offset), Path(p.stem).suffix[1:], str(p)) for p in paths]
    if not (named or any(each.lines for each in found)):
        for number, (language, events) in enumerate(video.text_tracks(), 1):
            lines = cleaned(
                Line(start, start + (length or USUAL_SECONDS), ass_text(text))
                for start, length, text in events
            )
            found.append(Transcript(lines, language, f"the video's subtitle track {number}"))
    return [each for each in found if each.lines]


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
