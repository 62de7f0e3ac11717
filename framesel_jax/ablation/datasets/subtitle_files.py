"""Finds the subtitle file that a row of a manifest names."""

from pathlib import Path

from framesel_jax.ablation.datasets.question import Question, VideoFolder
from framesel_jax.support.clock import parse_seconds
from framesel_jax.support.errors import VideoError
from framesel_jax.words.sources import SubtitleFile

# Where the benchmarks keep the files that their rows name, from the videos' folder.
FOLDERS = (".", "subtitle", "subtitles", "../subtitle", "../subtitles")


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
