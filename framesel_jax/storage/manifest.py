"""Questions about videos, from a benchmark's annotations or a user's own list."""

import ast
import collections
import dataclasses
import functools
import json
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from framesel_jax.errors import InputError, VideoError, check_query
from framesel_jax.storage.tables import Row, column_key, read_rows

# The column that names the video file also tells the benchmarks apart.
VIDEO_COLUMNS = ("video", "videoid", "video_path", "video_name")
VIDEO_SUFFIXES = (".mp4", ".mkv", ".webm", ".mov", ".avi", ".m4v", ".ts", ".flv", ".mpg", ".wmv")
# LongVideoBench's `position` behaves as seconds x 24, whatever the video's own rate.
POSITIONS_PER_SECOND = 24
POSITION_MARGIN_SECONDS = 2.0
RESULT_FIELDS = ("keyframe_indices", "keyframe_times", "lost_spans", "error")


@dataclasses.dataclass(frozen=True)
class Question:
    """One row of a manifest.

    Attributes:
      row: its fields, exactly as read.
      benchmark: "videomme", "longvideobench", "mlvu" or "custom".
      video: the file's name, perhaps without its extension.
      text: the question.
      query: what frames are scored against; for two benchmarks it includes the options.
      options: the answer choices.
      evidence: (start, end) seconds.
      duration_group: the benchmark's own length class, if it has one.
      task: the benchmark's task type, if any.
      split: such as "train" or "test", if given.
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

    def field(self, name: str) -> Any:
        """A field of the row, however its name is capitalised; None if absent."""
        return _by_key(self.row).get(name)

    def with_frames(
        self, indices: Sequence[int], times: Sequence[float], error: str | None, **more: Any
    ) -> Row:
        """The row with its keyframes and `more` added, or with an `error` and none."""
        earlier = RESULT_FIELDS if "keyframe_indices" in self.row else ()
        row = {name: value for name, value in self.row.items() if name not in earlier}
        row.update(keyframe_indices=list(indices), keyframe_times=[round(t, 6) for t in times])
        return row | more | ({"error": error} if error else {})


def read_manifest(path: Path) -> list[Question]:
    """Every question in the file, in order. A bad row is refused with its place and cause."""
    questions = []
    for where, row in read_rows(path, _is_header):
        try:
            questions.append(_question(row))
        except InputError as error:
            raise InputError(f"{path}, {where}: {error}") from None
    return questions


def _is_header(names: set[str]) -> bool:
    return bool(names & set(VIDEO_COLUMNS) and names & {"question", "query"})


def _by_key(row: Row) -> Row:
    """The row's non-blank fields, by `column_key`."""
    stripped = {k: value.strip() if isinstance(value, str) else value for k, value in row.items()}
    return {column_key(k): value for k, value in stripped.items() if value not in (None, "")}


def _question(row: Row) -> Question:
    fields = _by_key(row)
    column = next((name for name in VIDEO_COLUMNS if name in fields), None)
    if column is None or not isinstance(fields[column], str | int):
        raise InputError("no video is named; it needs a `video` field")
    if "question" not in fields and "query" not in fields:
        raise InputError("no question is given; it needs a `question` or `query` field")
    text = check_query(fields["question" if "question" in fields else "query"])
    listed = [fields.get(f"option{number}", "N/A") for number in range(5)]
    options = _list(
        fields.get("options", fields.get("candidates", [o for o in listed if o != "N/A"]))
    )

    benchmark, evidence, group = "custom", parse_spans(fields.get("evidence", [])), ""
    if column == "videoid" and "question_id" in fields:
        benchmark, group = "videomme", fields.get("duration", "")
    elif column == "video_path" and "duration_group" in fields:
        benchmark, group = "longvideobench", fields["duration_group"]
        moments = sorted(
            parse_seconds(p) / POSITIONS_PER_SECOND for p in _list(fields.get("position", []))
        )
        margin = POSITION_MARGIN_SECONDS
        evidence = evidence or [[max(0, t - margin), t + margin] for t in moments]
    elif (column == "video_name" and "task_type" in fields) or {
        "question_type",
        "candidates",
    } <= set(fields):
        benchmark = "mlvu"
    asked = [text, *map(str, options)] if benchmark in ("videomme", "longvideobench") else [text]
    tasks = (
        fields.get(name) for name in ("task_type", "question_category", "question_type", "task")
    )
    return Question(
        row,
        benchmark,
        video=str(fields[column]),
        text=text,
        query=check_query(fields.get("query", " ".join(asked))),
        options=[str(option) for option in options],
        evidence=evidence,
        duration_group=str(group),
        task=str(next(filter(None, tasks), "")),
        split=str(fields.get("split", "")).lower(),
    )


def _list(value: Any, separators: str = r"[|\n]") -> list[Any]:
    """A list, or a cell that spells one: as JSON, as Python prints it, or as "a | b | c"."""
    if isinstance(value, str) and value.startswith("["):
        for parse in (json.loads, ast.literal_eval):
            try:
                return list(parse(value))
            except (ValueError, SyntaxError):
                continue
        raise InputError(f"cannot read the list {value!r}")
    if isinstance(value, str):
        return [part.strip() for part in re.split(separators, value) if part.strip()]
    return list(value) if isinstance(value, list | tuple) else [value]


def parse_seconds(value: Any) -> float:
    """A number, or a time code such as 1:02:03.5."""
    try:
        parts = [float(part) for part in str(value).split(":")]
    except ValueError:
        parts = [math.nan]
    if not all(map(math.isfinite, parts)):
        raise InputError(f"{value!r} is not a time; write seconds such as 12.5, or 1:02.5")
    return functools.reduce(lambda total, part: 60 * total + part, parts)


def parse_spans(value: Any) -> list[list[float]]:
    """Evidence as [[start, end], ...], from that form, one pair, or text like "3-9; 1:20-1:25"."""
    spans = _list(value, r"[|;\n]")
    if len(spans) == 2 and all(isinstance(bound, int | float) for bound in spans):
        spans = [spans]
    parsed = []
    for span in spans:
        bounds = [parse_seconds(bound) for bound in _list(span, "[-\u2013]")]
        if len(bounds) != 2 or bounds[0] > bounds[1]:
            raise InputError(f"evidence must be spans of start and end seconds, got {span!r}")
        parsed.append(bounds)
    return parsed


class VideoFolder:
    """Finds the files that a manifest names."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise InputError(f"the video folder {folder} does not exist")
        self.folder = folder

    def find(self, name: str) -> Path:
        """The file or folder of images at `name`, or else the only video with that name or stem."""
        relative = Path(name.replace("\\", "/"))
        if (self.folder / relative).is_file():
            return self.folder / relative
        found = self._by_name.get(relative.name, []) if len(relative.parts) == 1 else []
        found = [path for path in found if path.parent == self.folder] or found
        if len(found) > 1:
            raise VideoError(f"the video {name} is ambiguous: it could be {found[0]} or {found[1]}")
        if not found and (self.folder / relative).is_dir():
            return self.folder / relative
        if not found:
            raise VideoError(f"the video {name} does not exist in {self.folder}")
        return found[0]

    @functools.cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        index = collections.defaultdict(list)
        for path in sorted(self.folder.rglob("*")):
            if path.suffix.lower() in VIDEO_SUFFIXES:
                index[path.name].append(path)
                index[path.stem].append(path)
        return index
