"""Remembers which video and subtitle files a result was made from, to notice when they change."""

from pathlib import Path
from typing import Any, NamedTuple

from framesel_jax.support import files

SUFFIX = ".source"


class Source(NamedTuple):
    """The identity of a video file when a result was made from it, by which changes are noticed.

    `path` is its absolute path, or "" if unknown. `stamp` is a fingerprint of its content.
    """

    path: str
    stamp: files.Stamp

    @classmethod
    def of(cls, note: dict[str, Any]) -> "Source":
        """Returns a video's path and fingerprint from `note`, the JSON of a `.source` file.

        Such a file lies beside each saved result, and says which video that was made from.
        """
        return cls(note.get("path", ""), note["video"])


def sources_in(folder: Path) -> dict[str, Source]:
    """Returns the path and fingerprint of each video that a run has finished, by the video's name.

    They are read from the `.source` files in `folder`, where the run saves each video's result.
    """
    paths = sorted(folder.glob(f"*{SUFFIX}"), key=lambda path: path.stat().st_mtime_ns)
    notes = map(files.read_json, paths)
    return {note["name"]: Source.of(note) for note in notes if "name" in note}
