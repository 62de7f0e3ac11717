"""Which files in and around a video's folder are its subtitles."""

import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from framesel_jax.support.files import lies_below
from framesel_jax.video.formats import VIDEO_SUFFIXES
from framesel_jax.words.languages import language_in, tag_words

FOLDERS = ("subtitle", "subtitles", "sub", "subs")
SUFFIXES = (".srt", ".vtt", ".ass", ".ssa", ".sbv", ".sub", ".smi", ".sami", ".ttml", ".dfxp")
# Beside a video, such a file is more likely its questions or its metadata.
FOLDER_SUFFIXES = (".json", ".jsonl", ".json3")
_KINDS = re.compile(
    r"sdh|cc|forced|default|full|auto|generated|orig|subs?|subtitles?|captions?|transcript"
    r"|us|gb|br|mx|419|cn|tw|hk|hans|hant|simplified|traditional"
)
_NOT_SPEECH = re.compile(r"thumb(nail)?s?|sprites?|storyboard|chapters|metadata|info|chat")
# Such a tag names another recording, even if that is not here.
_OTHER_PART = re.compile(r"(part|pt|cd|dis[ck]|ep?|episode|s\d+e)?\d+|part|trailer|sample")
# Zoom adds the view and the size to a video's name, but not to its transcript's.
SIZE = re.compile(r"(?<=.)(?:_(?:gallery|speaker|avo|gvo|as))?_\d{3,4}x\d{3,4}$")


class Sidecar(NamedTuple):
    """A subtitle file in a `language`. Unless it is `sure`, it may be another video's."""

    path: Path
    language: str
    sure: bool = True


def sidecars(video: Path, folder: Path | None = None, root: Path | None = None) -> list[Sidecar]:
    """The video's files in `folder`, or else in the usual places, but none outside `root`."""
    found = _around(video, folder, root)
    if not any(each.sure for each in found) and SIZE.search(video.stem):
        found += _around(video.with_stem(SIZE.sub("", video.stem)), folder, root)
    return _below(None, found)


def _around(video: Path, folder: Path | None, root: Path | None) -> list[Sidecar]:
    beside, above = video.parent, video.parent / ".."
    if folder:
        return _below(root, _in_folder(video, folder, SUFFIXES + FOLDER_SUFFIXES))
    found = _in_folder(video, beside, SUFFIXES)
    for place in subfolders(beside):
        found += _in_folder(video, place, SUFFIXES + FOLDER_SUFFIXES)
        # Subs/English.srt can only be for a folder's one video.
        if not (_other_videos(video, beside) or _other_videos(video, place)):
            found += _bearing_only_tags(place)
    found = _below(root, found)
    if any(each.sure for each in found):
        return found
    # The benchmarks keep subtitles beside the folder of videos.
    namesakes = [path for path in _like(video, above) if path.stem == video.stem]
    if not any(_is_video(path.name) for path in namesakes):
        for place in subfolders(above):
            found += _in_folder(video, place, SUFFIXES + FOLDER_SUFFIXES)
    return _below(root, found)


def language_of(path: Path, video: Path | None) -> str:
    """The language in a file's name, after the video's own name if it begins with that."""
    tags = _after(video.stem, path.stem) if video else None
    if tags is not None:
        return language_in(tag_words(tags))
    # Any word of a title could be a language's code, so only the last tags count.
    last = []
    for word in reversed(tag_words(path.stem)):
        if not _is_known(word):
            break
        last.append(word)
    return language_in(last[::-1])


def _below(root: Path | None, found: list[Sidecar]) -> list[Sidecar]:
    """Those inside `root`, each once."""
    by_path = {each.path: each for each in found}
    return [each for each in by_path.values() if root is None or lies_below(each.path, root)]


def _in_folder(video: Path, folder: Path, suffixes: tuple[str, ...]) -> list[Sidecar]:
    """The files there that bear the video's name, and those in a folder that has its name."""
    alike = _like(video, folder)
    own_folders = [path for path in alike if folded(path.name) == folded(video.stem)]
    alike += [path for own in own_folders for path in _like(video, own)]
    # A browser or an editor may add .txt.
    paths = [path for path in alike if path.name.lower().removesuffix(".txt").endswith(suffixes)]
    around = _like(video, video.parent) if paths and folder != video.parent else []
    rivals = [path for path in alike + around if _is_video(path.name)]
    found = list(_bearing_name(video, paths, rivals))
    for own in own_folders:
        if not _other_videos(video, own):
            found += _bearing_only_tags(own)
    return found


def _bearing_name(video: Path, paths: list[Path], rivals: list[Path]) -> Iterator[Sidecar]:
    for path in paths:
        tags = _after(video.stem, path.stem)
        if tags is None or any(_claim(rival, path) > _claim(video, path) for rival in rivals):
            continue
        words = tag_words(tags)
        if any(map(_NOT_SPEECH.fullmatch, words)):
            continue
        # After a dot anything may be a tag, but talk_final.srt is more likely another talk's.
        only_tags = tags.startswith(".") or all(map(_is_known, words))
        other_part = words and _OTHER_PART.fullmatch(words[0])
        yield Sidecar(path, language_in(words), sure=only_tags and not other_part)


def _bearing_only_tags(folder: Path) -> Iterator[Sidecar]:
    """Files such as English.srt and 2_eng.srt."""
    for path in (folder / name for name in _names(folder)):
        words = [word for word in tag_words(path.stem) if not word.isdigit()]
        if path.suffix.lower() in SUFFIXES and words and all(map(_is_known, words)):
            yield Sidecar(path, language_in(words))


def _claim(video: Path, path: Path) -> tuple[int, bool]:
    """A file belongs to the longest name that it bears, and then to the one in the same case."""
    for name in (video.name, video.stem):
        if _after(name, path.stem) is not None:
            return len(folded(name)), path.stem.startswith(name)
    return 0, False


def _after(name: str, stem: str) -> str | None:
    """What follows `name` in `stem`, or None if it does not begin with it: ep10 is not ep1."""
    name, stem = folded(name), folded(stem)
    rest = stem.removeprefix(name)
    return rest if stem.startswith(name) and not rest[:1].isalnum() else None


def folded(name: str) -> str:
    """Systems differ in case, and in how they compose accents."""
    return unicodedata.normalize("NFC", name).casefold()


def _is_known(word: str) -> bool:
    return bool(language_in([word]) or _KINDS.fullmatch(word))


def _is_video(name: str) -> bool:
    return name.lower().endswith(VIDEO_SUFFIXES)


def _other_videos(video: Path, folder: Path) -> bool:
    return any(_is_video(name) and name != video.name for name in _names(folder))


def _like(video: Path, folder: Path) -> list[Path]:
    """Whatever in `folder` begins with the video's name."""
    stem = folded(video.stem)
    return [folder / name for name in _names(folder) if folded(name).startswith(stem)]


def subfolders(folder: Path) -> list[Path]:
    """Those that are named for subtitles."""
    return [folder / name for name in _names(folder) if name.lower() in FOLDERS]


def _names(folder: Path) -> list[str]:
    try:
        return sorted(os.listdir(folder))  # noqa: PTH208
    except OSError:
        return []
