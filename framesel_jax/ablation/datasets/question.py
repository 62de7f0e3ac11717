"""The class `Question`, which is one row of a manifest, and the search for its video file."""

import collections
import dataclasses
import functools
import math
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from framesel_jax.ablation.datasets.cells import Spans, parse_list, parse_scenes, parse_spans
from framesel_jax.ablation.datasets.rows import Row
from framesel_jax.support.clock import parse_seconds
from framesel_jax.support.errors import InputError, VideoError
from framesel_jax.support.json_stream import column_key
from framesel_jax.video.formats import VIDEO_SUFFIXES

RESULT_FIELDS = re.compile("keyframe_(indices|times|words|scales|shares)|lost_spans|error")


@dataclasses.dataclass(frozen=True)
class Question:
    """A question about a video, read from one row of a manifest.

    Attributes:
      row: the row's fields, exactly as they were read.
      benchmark: the name of its benchmark, or "custom".
      video: the name of the video file, perhaps without its extension.
      text: the wording of the question.
      query: the text that frames are scored against. For the benchmarks it includes the options.
      options: the answer choices.
      evidence: the labelled spans that hold the answer, as (start, end) in seconds.
      duration_group: the benchmark's class for the video's length, if it has such classes.
      task: the benchmark's task type, if any.
      split: the name of its split, such as "train" or "test", if given.
      scenes: the scene number of each span of `evidence`. The spans of one scene show the same
        thing, so any one of them is enough. If it is empty, each span is a separate scene.
      facets: the things to find in the video, as texts or dicts, if the row lists them.
      start: the second from which the question is asked, or None for the video's beginning.
      end: the second before which it is asked, or None for the video's end.
    """

    row: Row
    benchmark: str = "custom"
    video: str = ""
    text: str = ""
    query: str = ""
    options: Sequence[str] = ()
    evidence: Sequence[Sequence[float]] = ()
    duration_group: str = ""
    task: str = ""
    split: str = ""
    scenes: Sequence[int] = ()
    facets: Sequence[Any] = ()
    start: float | None = None
    end: float | None = None

    def field(self, name: str) -> Any:
        """Returns a field of the row, or None if it is absent or blank.

        Give `name` in lower case with underscores. The row may spell it with capitals, spaces or
        hyphens.
        """
        return by_key(self.row).get(name)

    @property
    def id(self) -> str:
        """The question's id in its data set, or "" if it has none."""
        fields = by_key(self.row)
        given = (fields.get(name) for name in ("question_id", "id", "qid", "uid", "q_uid"))
        return next((str(each) for each in given if each is not None), "")

    @property
    def identity(self) -> tuple[str, ...]:
        """The video's name, the text and the options, which identify the question in any file."""
        text = self.text or str(self.field("question") or self.field("query") or self.id)
        options = self.options or parse_list(self.field("options") or [])
        return (self.video, text.strip(), *(str(option).strip() for option in options))

    @property
    def spans(self) -> tuple[tuple[float, float, int], ...]:
        """The start and end, in seconds, and the scene number of each span of `evidence`."""
        scenes = self.scenes or range(len(self.evidence))
        return tuple((a, b, scene) for (a, b), scene in zip(self.evidence, scenes, strict=True))

    def with_frames(
        self, indices: Sequence[int], times: Sequence[float], error: str | None, **more: Any
    ) -> Row:
        """Returns a copy of the row with the picked frames and the fields `more` added.

        `indices` are frame numbers and `times` are seconds. Both are empty for a question that
        failed, whose `error` is added. Any earlier result in the row is dropped.
        """
        row = dict(self.row)
        if "keyframe_indices" in row:
            row = {name: value for name, value in row.items() if not RESULT_FIELDS.fullmatch(name)}
        row.update(keyframe_indices=list(indices), keyframe_times=[round(t, 6) for t in times])
        return row | more | ({"error": error} if error else {})


def line_up(questions: Sequence[Question]) -> list[tuple[Any, ...]]:
    """Returns a key for each question, by which it can be matched with its copy in another file.

    The key is the question's `identity` and a count, which tells repeats apart by their order.
    """
    seen = collections.Counter[Any]()
    keys = []
    for question in questions:
        seen[question.identity] += 1
        keys.append((*question.identity, seen[question.identity]))
    return keys


def by_key(row: Row) -> Row:
    """Returns the row's non-blank fields, with texts stripped and names put in lower case.

    Spaces and hyphens in the names become underscores.
    """
    stripped = {k: value.strip() if isinstance(value, str) else value for k, value in row.items()}
    return {column_key(k): value for k, value in stripped.items() if not _blank(value)}


def _blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value)


def labels(fields: Row) -> dict[str, Any]:
    """Reads a question's labels from the `fields` of its manifest row, as arguments for `Question`.

    The dict has `evidence`, the [start, end] seconds of the spans that hold the answer, and
    `split`, such as "train". If the row groups its spans into scenes, `scenes` gives each span's
    scene number.
    """
    found: dict[str, Any] = {"split": str(fields.get("split", "")).lower()}
    if "scenes" not in fields:
        return found | {"evidence": parse_spans(fields.get("evidence", []))}
    scenes: list[Spans] = parse_scenes(fields["scenes"])
    found["evidence"] = [span for spans in scenes for span in spans]
    return found | {"scenes": [number for number, spans in enumerate(scenes) for _ in spans]}


def time_range(fields: Row) -> dict[str, float]:
    """Returns the stretch of video that a question asks about, from its manifest row's `fields`.

    The dict has `start` and `end` in seconds, each only if the row gives it. A range that is empty
    or begins before 0 is refused.
    """
    names: list[str] = [name for name in ("start", "end") if name in fields]
    found = {name: parse_seconds(fields[name]) for name in names}
    if not 0 <= found.get("start", 0) < found.get("end", math.inf):
        raise InputError(f"`start` must be from 0 and before `end`, got {found}")
    return found


def evidence_arrays(questions: Sequence[Question]) -> tuple[np.ndarray, np.ndarray]:
    """Returns the evidence of Q questions as the padded arrays that the metrics take.

    These are the spans [Q, S, 2] in seconds, with NaN as padding, and their scene numbers [Q, S].
    """
    most = max(1, *(len(question.evidence) for question in questions))
    spans = np.full((len(questions), most, 2), np.nan)
    scenes = np.tile(np.arange(most), (len(questions), 1))
    for position, question in enumerate(questions):
        spans[position, : len(question.evidence)] = np.reshape(question.evidence, (-1, 2))
        scenes[position, : len(question.scenes)] = question.scenes
    return spans, scenes


class VideoFolder:
    """A folder in which to find the videos that a manifest names. No name may lead out of it."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise InputError(f"the video folder {folder} does not exist")
        self.folder = folder

    def inside(self, name: str) -> Path:
        """Returns the path of `name` below the folder, and refuses a name that leads out of it.

        Symbolic links inside the folder are allowed, wherever they point.
        """
        root = Path(os.path.abspath(self.folder))  # noqa: PTH100
        path = Path(os.path.normpath(root / name.replace("\\", "/")))
        if not path.is_relative_to(root):
            raise VideoError(f"{name} lies outside {self.folder}; give a --video_dir that holds it")
        return self.folder / path.relative_to(root)

    def find(self, name: str) -> Path:
        """Returns the path of the video called `name`, which may be a folder of images.

        If no file has that exact path, a bare name is looked up in all subfolders, with or without
        its extension. A video that is missing or ambiguous is refused.
        """
        if (path := self.inside(name)).is_file():
            return path
        found = self._by_name.get(path.name, []) if path.parent == self.folder else []
        found = [each for each in found if each.parent == self.folder] or found
        if len(found) > 1:
            raise VideoError(f"the video {name} is ambiguous: it could be {found[0]} or {found[1]}")
        if not (found or path.is_dir()):
            raise VideoError(f"the video {name} does not exist in {self.folder}")
        return found[0] if found else path

    @functools.cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        """The paths of all videos below the folder, by file name with and without the extension."""
        index = collections.defaultdict(list)
        for path in sorted(self.folder.rglob("*")):
            if path.suffix.lower() in VIDEO_SUFFIXES:
                index[path.name].append(path)
                index[path.stem].append(path)
        return index
