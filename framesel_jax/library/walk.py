"""Lists the videos below a folder, each with a fingerprint that shows whether it has changed."""

import bisect
import collections
import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from framesel_jax.support import files
from framesel_jax.support.errors import InputError
from framesel_jax.video.formats import VIDEO_SUFFIXES
from framesel_jax.words import sidecars

SUBTITLE_SUFFIXES = (*sidecars.SUFFIXES, *sidecars.FOLDER_SUFFIXES, ".txt")


class Found(NamedTuple):
    """A video file to be searched, with a fingerprint that tells if its saved index is current.

    Attributes:
      path: the video's file.
      state: a fingerprint that changes whenever the video does, or any file that may be its
        subtitles.
    """

    path: Path
    state: str


def videos(folder: Path, root: Path | None = None, subtitles: Path | None = None) -> list[Found]:
    """Returns the videos below `folder`, each with a fingerprint of it and its subtitle files.

    They are sorted by name within each folder. Hidden files, links to folders and links that lead
    out of the folder `root` are skipped. `subtitles` is a folder of subtitle files, if the user
    named one.
    """
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder; for one video, there is `select`")
    paths = [*_files(folder, root)]
    found = [Path(path) for path in paths if path.lower().endswith(VIDEO_SUFFIXES)]
    # The benchmarks keep subtitles beside the folder of videos.
    beside = [subtitles] if subtitles else sidecars.subfolders(folder / "..")
    for each in beside:
        if subtitles or root is None or files.lies_below(each, root):
            paths += _files(each, root)
    # Asking `sidecars` for each video's subtitles would take too long. So files are matched by the
    # start of their name or their folder's, which errs towards too many.
    texts = sorted(
        (sidecars.folded(name), path)
        for path in paths
        if path.lower().endswith(SUBTITLE_SUFFIXES)
        for name in (Path(path).name, Path(path).parent.name, f"{Path(path).parent.parent}{os.sep}")
    )
    counts = collections.Counter(path.parent for path in found)

    def state(video: Path) -> str:
        # Zoom adds the frame size to a video's name, but not to its transcript's. If a folder has
        # only one video, any file in a subfolder such as Subs/ may be its subtitles.
        related = _with_prefix(texts, sidecars.SIZE.sub("", video.stem))
        related += (
            _with_prefix(texts, f"{video.parent}{os.sep}") if counts[video.parent] == 1 else []
        )
        return files.fingerprint([_state(each) for each in (video, *map(Path, related))])

    return [Found(video, state(video)) for video in found]


def _files(folder: Path, root: Path | None) -> Iterator[str]:
    for place, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for path in (Path(place, name) for name in sorted(names) if not name.startswith(".")):
            if root is None or not path.is_symlink() or files.lies_below(path, root):
                yield str(path)


def _with_prefix(texts: list[tuple[str, str]], name: str) -> list[str]:
    """Returns the paths in the sorted (key, path) pairs `texts` whose key begins with `name`."""
    first, last = (
        bisect.bisect(texts, (sidecars.folded(name) + end, "")) for end in ("", "\U0010ffff")
    )
    return [path for _, path in texts[first:last]]


def _state(path: Path) -> Any:
    # A broken link has no state, and fails later, when it is opened.
    with contextlib.suppress(OSError):
        return path.name, files.state(path)
