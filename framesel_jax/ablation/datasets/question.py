"""A question about a video, and finding the video that it names."""

import collections
import dataclasses
import functools
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from framesel_jax.ablation.datasets.cells import Spans, parse_list, parse_scenes, parse_spans
from framesel_jax.ablation.datasets.rows import Row
from framesel_jax.support.errors import InputError, VideoError
from framesel_jax.support.json_stream import column_key
from framesel_jax.video.formats import VIDEO_SUFFIXES

RESULT_FIELDS = re.compile("keyframe_(indices|times|words|scales|shares)|lost_spans|error")


@dataclasses.dataclass(frozen=True)
class Question:
    """One row of a manifest.

    Attributes:
      row: its fields, exactly as read.
      benchmark: the name of its benchmark, or "custom".
      video: the file's name, perhaps without its extension.
      text: the question.
      query: what frames are scored against; for the benchmarks it includes the options.
      options: the answer choices.
      evidence: (start, end) seconds.
      duration_group: the benchmark's own length class, if it has one.
      task: the benchmark's task type, if any.
      split: such as "train" or "test", if given.
      scenes: for each span of `evidence`, the number of its scene; empty if each is its own.
      facets: the row's own, as texts or dicts.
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

    def field(self, name: str) -> Any:
        """A field of the row, however its name is capitalised; None if absent."""
        return by_key(self.row).get(name)

    @property
    def id(self) -> str:
        """The data set's own, or ""."""
        given = (self.field(name) for name in ("question_id", "id", "qid"))
        return next((str(each) for each in given if each is not None), "")

    @property
    def identity(self) -> tuple[str, ...]:
        """What it is known by in any file that holds it."""
        text = self.text or str(self.field("question") or self.field("query") or self.id)
        options = self.options or parse_list(self.field("options") or [])
        return (self.video, text.strip(), *(str(option).strip() for option in options))

    @property
    def spans(self) -> tuple[tuple[float, float, int], ...]:
        """The start, end and scene of each span of `evidence`."""
        scenes = self.scenes or range(len(self.evidence))
        return tuple((a, b, scene) for (a, b), scene in zip(self.evidence, scenes, strict=True))

    def with_frames(
        self, indices: Sequence[int], times: Sequence[float], error: str | None, **more: Any
    ) -> Row:
        """The row with its keyframes and `more` added, or with an `error` and none."""
        row = dict(self.row)
        if "keyframe_indices" in row:
            row = {name: value for name, value in row.items() if not RESULT_FIELDS.fullmatch(name)}
        row.update(keyframe_indices=list(indices), keyframe_times=[round(t, 6) for t in times])
        return row | more | ({"error": error} if error else {})


def line_up(questions: Sequence[Question]) -> list[tuple[Any, ...]]:
    """A key for each question, the same in any file. Repeats are told apart by their order."""
    seen, keys = collections.Counter[Any](), []
    for question in questions:
        seen[question.identity] += 1
        keys.append((*question.identity, seen[question.identity]))
    return keys


def by_key(row: Row) -> Row:
    """The row's non-blank fields, by `column_key`."""
    stripped = {k: value.strip() if isinstance(value, str) else value for k, value in row.items()}
    return {column_key(k): value for k, value in stripped.items() if not _blank(value)}


def _blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value)


def labels(fields: Row) -> dict[str, Any]:
    """The `evidence`, `scenes` and `split` of a `Question`, from a row's `fields`."""
    found: dict[str, Any] = {"split": str(fields.get("split", "")).lower()}
    if "scenes" not in fields:
        return found | {"evidence": parse_spans(fields.get("evidence", []))}
    scenes: list[Spans] = parse_scenes(fields["scenes"])
    found["evidence"] = [span for spans in scenes for span in spans]
    return found | {"scenes": [number for number, spans in enumerate(scenes) for _ in spans]}


def evidence_arrays(questions: Sequence[Question]) -> tuple[np.ndarray, np.ndarray]:
    """Spans [Q, S, 2], with NaN for unused rows, and their scenes [Q, S], for the metrics."""
    most = max(1, *(len(question.evidence) for question in questions))
    spans = np.full((len(questions), most, 2), np.nan)
    scenes = np.tile(np.arange(most), (len(questions), 1))
    for position, question in enumerate(questions):
        spans[position, : len(question.evidence)] = np.reshape(question.evidence, (-1, 2))
        scenes[position, : len(question.scenes)] = question.scenes
    return spans, scenes


class VideoFolder:
    """Finds the files that a manifest names. It never looks outside the `folder`."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise InputError(f"the video folder {folder} does not exist")
        self.folder = folder

    def inside(self, name: str) -> Path:
        """`name` as a path below the folder, or a refusal. Links that lie there are followed."""
        root = Path(os.path.abspath(self.folder))  # noqa: PTH100
        path = Path(os.path.normpath(root / name.replace("\\", "/")))
        if not path.is_relative_to(root):
            raise VideoError(f"{name} lies outside {self.folder}; give a --video_dir that holds it")
        return self.folder / path.relative_to(root)

    def find(self, name: str) -> Path:
        """The file or folder of images at `name`, or else the only video with that name or stem."""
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
        index = collections.defaultdict(list)
        for path in sorted(self.folder.rglob("*")):
            if path.suffix.lower() in VIDEO_SUFFIXES:
                index[path.name].append(path)
                index[path.stem].append(path)
        return index
