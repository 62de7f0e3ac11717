"""Reads a user's own relevance curves, with their features, frame numbers and times."""

import functools
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from framesel_jax.ablation.datasets.question import Question, labels
from framesel_jax.ablation.datasets.rows import read_rows
from framesel_jax.core.timeline import FAR_SECONDS, Timeline
from framesel_jax.support.errors import InputError
from framesel_jax.support.files import read_array
from framesel_jax.support.json_stream import column_key

ARRAY_FIELDS = ("scores", "features", "frames", "times", "appearance", "observability")
RESERVED = ("duration", "probes")


class Imported(NamedTuple):
    """One question's relevance curve over N frames, computed elsewhere. None means unknown.

    Attributes:
      question: the question that the frames were scored against.
      scores: [N] the relevance of each frame.
      frames: [N] the frames' numbers in the video.
      times: [N] the frames' times, in seconds.
      duration: the length of the video, in seconds.
      arrays: `features` [N, D] and any other arrays with a value for each frame, by name.
    """

    question: Question
    scores: np.ndarray
    frames: np.ndarray | None = None
    times: np.ndarray | None = None
    duration: float | None = None
    arrays: Mapping[str, np.ndarray] = {}


def read_curves(path: Path) -> list[Imported]:
    """Reads a file with one curve in each row, and min-max scales each curve's scores."""
    rows = read_rows(path, lambda names: "scores" in names)
    return parse_curves(((f"{path}, {where}", row) for where, row in rows), path.parent, True)


def parse_curves(
    rows: Iterable[tuple[str, Mapping[str, Any]]], folder: Path, scale: bool
) -> list[Imported]:
    """Checks rows with `scores` and related arrays, and returns them as curves.

    Args:
      rows: pairs of a place for error messages, such as "row 3", and a row.
      folder: where to find the .npy files that a row may name in place of its arrays.
      scale: whether to min-max scale each curve's scores.
    """
    load = functools.cache(lambda name: read_array(folder / name))
    curves = []
    for where, row in rows:
        try:
            curves.append(_curve(row, load, scale))
        except InputError as error:
            raise InputError(f"{where}: {error}") from None
    return curves


def _curve(
    row: Mapping[str, Any], load: Callable[[str | Path], np.ndarray], scale: bool
) -> Imported:
    fields = {column_key(name): value for name, value in row.items() if value is not None}
    channels = fields.get("channels", {})
    if not isinstance(channels, Mapping) or channels.keys() & {*ARRAY_FIELDS, *RESERVED}:
        raise InputError("`channels` must give arrays by names of your own")
    arrays = {name: fields[name] for name in ARRAY_FIELDS if name in fields} | dict(channels)
    arrays = {k: load(v) if isinstance(v, str | Path) else v for k, v in arrays.items()}
    if "scores" not in arrays:
        raise InputError("there is no `scores` field")
    checked = Timeline.from_arrays(arrays).frame_arrays()
    scores = np.asarray(checked.pop("scores"))
    frames = _frame_numbers(arrays["frames"]) if checked.pop("frames", None) is not None else None
    times = np.asarray(arrays["times"], float) if checked.pop("times", None) is not None else None
    if times is not None and np.abs(times).max() > FAR_SECONDS:
        raise InputError("times must be seconds from the video's first frame")
    fps, duration = fields.get("fps"), fields.get("duration")
    if times is None and (fps is not None or frames is None):
        times = _even_times(len(scores), fps, frames)
    if times is not None and not (isinstance(duration, int | float) and duration >= times[-1]):
        step = np.ptp(times) / (len(times) - 1) if len(times) > 1 else 1 / (fps or 1)
        duration = float(times[-1] + step)

    bulky = (*ARRAY_FIELDS, "channels")
    rest = {name: value for name, value in row.items() if column_key(name) not in bulky}
    named: dict[str, Any] = {name: str(fields.get(name, "")) for name in ("video", "task")}
    question = Question(rest, **named | labels(fields))
    scores = (scores - scores.min()) / (np.ptp(scores) or 1) if scale else scores
    return Imported(question, scores, frames, times, duration, checked)


def _frame_numbers(values: Any) -> np.ndarray:
    frames = np.asarray(values, np.float64)
    if frames.ndim != 1 or (frames % 1).any() or frames[0] < 0 or (np.diff(frames) <= 0).any():
        raise InputError("frames must be ascending whole numbers from 0")
    return frames.astype(np.int64)


def _even_times(count: int, fps: Any, frames: np.ndarray | None) -> np.ndarray | None:
    """Returns the times, in seconds, of `count` scores that were sampled at `fps` per second.

    `frames` are their frame numbers in the video, if known, and set the time of the first. If those
    are not evenly spaced, the times cannot be derived from a rate, and the result is None.
    """
    if not isinstance(fps, int | float) or not 0 < fps < np.inf:
        raise InputError(f"it needs `times`, or an `fps` that is a number above 0; got {fps!r}")
    if frames is None or count == 1:
        return np.arange(count) / fps
    steps = np.diff(frames)
    # Rounding to whole frames makes even steps differ by one.
    return None if np.ptp(steps) > 1 else (np.arange(count) + frames[0] / steps.mean()) / fps
