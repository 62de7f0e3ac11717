"""The videos below a folder, and what shows that one has changed."""

import bisect
import contextlib
import os
import string
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from framesel_jax import files
from framesel_jax.datasets.question import VIDEO_SUFFIXES
from framesel_jax.errors import InputError
from framesel_jax.words import sidecars
from framesel_jax.words.languages import language_in, tag_words

SUBTITLE_SUFFIXES = sidecars.SUFFIXES + sidecars.FOLDER_SUFFIXES


class Found(NamedTuple):
    """A video's `path`, and the `state` of it and of any file that may be its subtitles."""

    path: Path
    state: str


def videos(folder: Path, root: Path | None = None, subtitles: Path | None = None) -> list[Found]:
    """In order. Hidden files and linked folders are passed over, and so is what leaves `root`."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    paths = [path for path in _files(folder) if root is None or _stays_below(path, root)]
    # The benchmarks keep subtitles beside the folder of videos.
    beside = [subtitles] if subtitles else [folder / ".." / name for name in sidecars.FOLDERS]
    others = [*paths, *(path for each in beside for path in _files(each))]
    texts = sorted(
        (name.casefold(), path)
        for path in others
        if path.lower().endswith(SUBTITLE_SUFFIXES)
        for name in _names_for(path)
    )
    found = []
    for path in map(Path, filter(is_video, paths)):
        own = [
            text for name in (path.stem, str(path.parent) + os.sep) for text in _like(texts, name)
        ]
        found.append(Found(path, files.fingerprint([_state(each) for each in (str(path), *own)])))
    return found


def is_video(name: str) -> bool:
    """By its suffix."""
    return name.lower().endswith(VIDEO_SUFFIXES)


def _files(folder: Path) -> Iterator[str]:
    for place, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (f"{place}{os.sep}{name}" for name in sorted(names) if name[0] != ".")


def _stays_below(path: str, root: Path) -> bool:
    return not Path(path).is_symlink() or files.lies_below(Path(path), root)


def _names_for(subtitles: str) -> list[str]:
    """What a file of subtitles may be known by: talk.srt, talk/English.srt, or Subs/English.srt."""
    path = Path(subtitles)
    names = [path.name, path.parent.name]
    if language_in(tag_words(path.stem.strip(string.digits + "_"))[:1]):
        names.append(str(path.parent.parent) + os.sep)
    return names


def _like(texts: list[tuple[str, str]], name: str) -> list[str]:
    first, last = (bisect.bisect(texts, (name.casefold() + end, "")) for end in ("", "\U0010ffff"))
    return [path for _, path in texts[first:last]]


def _state(path: str) -> Any:
    with contextlib.suppress(OSError):  # A broken link has none, and fails when it is opened.
        return Path(path).name, files.state(Path(path))
