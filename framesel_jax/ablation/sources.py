"""Remembers which video and subtitle files a result was made from, to notice when they change."""

from pathlib import Path
from typing import Any, NamedTuple

from framesel_jax.support import files

SUFFIX = ".source"


class Source(NamedTuple):
    """A video file as it was when it was read: its absolute `path`, if known, and its `stamp`."""

    path: str
    stamp: files.Stamp

    @classmethod
    def of(cls, note: dict[str, Any]) -> "Source":
        """Returns the source in the content of a `.source` file."""
        return cls(note.get("path", ""), note["video"])


def sources_in(folder: Path) -> dict[str, Source]:
    """Returns the source of each finished video in a folder of progress, by the video's name."""
    paths = sorted(folder.glob(f"*{SUFFIX}"), key=lambda path: path.stat().st_mtime_ns)
    notes = map(files.read_json, paths)
    return {note["name"]: Source.of(note) for note in notes if "name" in note}
