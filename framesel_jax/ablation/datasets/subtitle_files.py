"""Finds the subtitle file that a row of a manifest names."""

from pathlib import Path

from framesel_jax.ablation.datasets.question import Question, VideoFolder
from framesel_jax.support.clock import parse_seconds
from framesel_jax.support.errors import VideoError
from framesel_jax.words.sources import SubtitleFile

# The folders in which the benchmarks keep their subtitle files, relative to the video folder.
FOLDERS = (".", "subtitle", "subtitles", "../subtitle", "../subtitles")


def named_subtitles(question: Question) -> tuple[str, float] | None:
    """Returns (file name, offset) for the subtitles that a question's row names, or None if none.

    The offset is the time, in seconds on the subtitles' clock, at which the video begins.
    """
    name = question.field("subtitle_path") or question.field("subtitles")
    offset = parse_seconds(question.field("starting_timestamp_for_subtitles") or 0)
    return (name, offset) if isinstance(name, str) else None


def find_named(
    name: str, offset: float, videos: VideoFolder, folder: Path | None
) -> SubtitleFile | None:
    """Finds the subtitle file called `name`, and returns it with its `offset` in seconds.

    It is looked for in `folder` if that is given, and otherwise in the `FOLDERS` in and beside the
    video folder. A missing file is refused. The result is None if `folder` is not a directory, as
    when the user gave one subtitle file in its place.
    """
    if folder and not folder.is_dir():
        return None
    root = VideoFolder(folder) if folder else videos
    below = root.inside(name).relative_to(root.folder)
    paths = [root.folder / place / below for place in (FOLDERS[:1] if folder else FOLDERS)]
    if not (found := next(filter(Path.is_file, paths), None)):
        raise VideoError(f"the subtitles {name} do not exist in {root.folder}")
    return SubtitleFile(found, offset)
