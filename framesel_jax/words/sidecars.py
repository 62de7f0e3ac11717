"""Finds a video's sidecars: the subtitle files that lie in or around its folder.

A tag is a word that a file's name adds to the video's name, such as "en" in talk.en.srt.
"""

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
# These count only in a folder of subtitles. Beside a video, such a file more likely holds its
# questions or its metadata.
FOLDER_SUFFIXES = (".json", ".jsonl", ".json3")
# Tags that name a kind of subtitles, a region or a script.
_KINDS = re.compile(
    r"sdh|cc|forced|default|full|auto|generated|orig|subs?|subtitles?|captions?|transcript"
    r"|us|gb|br|mx|419|cn|tw|hk|hans|hant|simplified|traditional"
)
_NOT_SPEECH = re.compile(r"thumb(nail)?s?|sprites?|storyboard|chapters|metadata|info|chat")
# Such a tag names another recording, even if that recording is not in the folder.
_OTHER_PART = re.compile(r"(part|pt|cd|dis[ck]|ep?|episode|s\d+e)?\d+|part|trailer|sample")
# Zoom adds the view and the size to a video's name, but not to its transcript's.
SIZE = re.compile(r"(?<=.)(?:_(?:gallery|speaker|avo|gvo|as))?_\d{3,4}x\d{3,4}$")


class Sidecar(NamedTuple):
    """A subtitle file that was found for a video.

    Attributes:
      path: where the file is.
      language: the code of the language that its name mentions, or "".
      sure: False if its name suggests that it may belong to another video.
    """

    path: Path
    language: str
    sure: bool = True


def sidecars(video: Path, folder: Path | None = None, root: Path | None = None) -> list[Sidecar]:
    """Returns the subtitle files of `video`, leaving out any that lie outside `root`.

    It looks in `folder` if that is given. Otherwise it looks beside the video, and in folders such
    as `subs` that lie beside the video or beside the video's folder.
    """
    found = _search(video, folder, root)
    if not any(each.sure for each in found) and SIZE.search(video.stem):
        found += _search(video.with_stem(SIZE.sub("", video.stem)), folder, root)
    return _unique_below(None, found)


def _search(video: Path, folder: Path | None, root: Path | None) -> list[Sidecar]:
    """Returns the subtitle files that are found under exactly the name that the path `video` has.

    It looks in `folder` if that is given. Otherwise it looks beside the video and in subfolders
    such as `subs`, and failing that in such folders one level up. If `root` is given, files outside
    it are left out.
    """
    beside, above = video.parent, video.parent / ".."
    if folder:
        return _unique_below(root, _in_folder(video, folder, SUFFIXES + FOLDER_SUFFIXES))
    found = _in_folder(video, beside, SUFFIXES)
    for place in subfolders(beside):
        found += _in_folder(video, place, SUFFIXES + FOLDER_SUFFIXES)
        # Subs/English.srt names no video, so it counts only if there is just one.
        if not (_has_other_videos(video, beside) or _has_other_videos(video, place)):
            found += _named_by_tags(place)
    found = _unique_below(root, found)
    if any(each.sure for each in found):
        return found
    # The benchmarks keep subtitles beside the folder of videos.
    namesakes = [path for path in _starting_with_name(video, above) if path.stem == video.stem]
    if not any(_is_video(path.name) for path in namesakes):
        for place in subfolders(above):
            found += _in_folder(video, place, SUFFIXES + FOLDER_SUFFIXES)
    return _unique_below(root, found)


def language_of(path: Path, video: Path | None) -> str:
    """Returns the code of the language that the name of the subtitle file `path` mentions, or "".

    If the name begins with the name of `video`, only the rest is read, so that a word of the
    video's title is not taken for a language.
    """
    tags = _after(video.stem, path.stem) if video else None
    if tags is not None:
        return language_in(tag_words(tags))
    # Any word of a title could be a language's code, so only the last tags count.
    last = []
    for word in reversed(tag_words(path.stem)):
        if not _is_known_tag(word):
            break
        last.append(word)
    return language_in(last[::-1])


def _unique_below(root: Path | None, found: list[Sidecar]) -> list[Sidecar]:
    """Returns the `found` subtitle files, each path once, without any outside the folder `root`.

    If `root` is None, files in any folder are kept.
    """
    by_path = {each.path: each for each in found}
    return [each for each in by_path.values() if root is None or lies_below(each.path, root)]


def _in_folder(video: Path, folder: Path, suffixes: tuple[str, ...]) -> list[Sidecar]:
    """Returns the subtitle files in `folder` that are named after `video`.

    `suffixes` are the file extensions that count as subtitles. It also looks in any subfolder that
    has the video's name, where a file may be named only by its language, such as English.srt.
    """
    alike = _starting_with_name(video, folder)
    video_folders = [path for path in alike if folded(path.name) == folded(video.stem)]
    alike += [
        path for video_folder in video_folders for path in _starting_with_name(video, video_folder)
    ]
    # A browser or an editor may add .txt.
    paths = [path for path in alike if path.name.lower().removesuffix(".txt").endswith(suffixes)]
    around = _starting_with_name(video, video.parent) if paths and folder != video.parent else []
    rivals = [path for path in alike + around if _is_video(path.name)]
    found = list(_named_after(video, paths, rivals))
    for video_folder in video_folders:
        if not _has_other_videos(video, video_folder):
            found += _named_by_tags(video_folder)
    return found


def _named_after(video: Path, paths: list[Path], rivals: list[Path]) -> Iterator[Sidecar]:
    """Yields those of the subtitle files `paths` whose names begin with the name of `video`.

    `rivals` are videos with similar names, and a file whose name fits one of them better is left
    out. So is a file that is named as something other than speech, such as chapters or thumbnails.
    """
    for path in paths:
        tags = _after(video.stem, path.stem)
        if tags is None or any(_name_fit(rival, path) > _name_fit(video, path) for rival in rivals):
            continue
        words = tag_words(tags)
        if any(map(_NOT_SPEECH.fullmatch, words)):
            continue
        # After a dot anything may be a tag, but talk_final.srt is more likely another talk's.
        only_tags = tags.startswith(".") or all(map(_is_known_tag, words))
        other_part = words and _OTHER_PART.fullmatch(words[0])
        yield Sidecar(path, language_in(words), sure=only_tags and not other_part)


def _named_by_tags(folder: Path) -> Iterator[Sidecar]:
    """Yields the subtitle files in `folder` that are named only by their language or kind.

    Examples are English.srt, 2_eng.srt and forced.srt, which do not mention any video's name.
    """
    for path in (folder / name for name in _names(folder)):
        words = [word for word in tag_words(path.stem) if not word.isdigit()]
        if path.suffix.lower() in SUFFIXES and words and all(map(_is_known_tag, words)):
            yield Sidecar(path, language_in(words))


def _name_fit(video: Path, path: Path) -> tuple[int, bool]:
    """Returns a sort key for how well the name of the subtitle file `path` fits `video`.

    A file belongs to the video with the longest name that it begins with. A tie goes to the name in
    the same letter case.
    """
    for name in (video.name, video.stem):
        if _after(name, path.stem) is not None:
            return len(folded(name)), path.stem.startswith(name)
    return 0, False


def _after(name: str, stem: str) -> str | None:
    """Returns what follows a video's `name` in `stem`, a subtitle file's name without extension.

    Letter case is ignored. The result is None if `stem` does not begin with `name`. The name must
    end where a word does, so ep10 does not begin with ep1.
    """
    name, stem = folded(name), folded(stem)
    rest = stem.removeprefix(name)
    return rest if stem.startswith(name) and not rest[:1].isalnum() else None


def folded(name: str) -> str:
    """Normalises a file name for comparison, since file systems differ in case and in accents.

    The result is case-folded, with its accents composed (NFC).
    """
    return unicodedata.normalize("NFC", name).casefold()


def _is_known_tag(word: str) -> bool:
    return bool(language_in([word]) or _KINDS.fullmatch(word))


def _is_video(name: str) -> bool:
    return name.lower().endswith(VIDEO_SUFFIXES)


def _has_other_videos(video: Path, folder: Path) -> bool:
    return any(_is_video(name) and name != video.name for name in _names(folder))


def _starting_with_name(video: Path, folder: Path) -> list[Path]:
    """Returns the files and folders in `folder` whose names begin with the video's name."""
    stem = folded(video.stem)
    return [folder / name for name in _names(folder) if folded(name).startswith(stem)]


def subfolders(folder: Path) -> list[Path]:
    """Returns the entries of `folder` that are named like a folder of subtitles, such as `subs`."""
    return [folder / name for name in _names(folder) if name.lower() in FOLDERS]


def _names(folder: Path) -> list[str]:
    try:
        return sorted(os.listdir(folder))  # noqa: PTH208
    except OSError:
        return []
