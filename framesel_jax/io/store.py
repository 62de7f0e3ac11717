"""The score store: what sweeps and learning need, with no video and no model.

A folder holds `store.json` and one memory-mappable safetensors file for each video.
"""

import dataclasses
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from framesel_jax.core.timeline import Timeline
from framesel_jax.errors import InputError
from framesel_jax.io import files
from framesel_jax.io.manifest import Question

FORMAT, VERSION = "framesel-store", 1
INDEX, VIDEOS = "store.json", "videos"
CUES = ("appearance", "observability")


class Location(NamedTuple):
    """Where a question's curve is: a `row` of the scores in a `part`; or why there is none."""

    part: str | None
    row: int = 0
    error: str | None = None


class Curve(NamedTuple):
    """One question's timeline, with the `frames` [N] and float64 `times` [N] behind it."""

    position: int
    timeline: Timeline
    frames: np.ndarray
    times: np.ndarray
    duration: float


def encode_part(
    scores: np.ndarray, frames: np.ndarray, times: np.ndarray, duration: float, **more: np.ndarray
) -> bytes:
    """One video's file: `scores` [Q, N], and optionally `features` [N, D] and the cues."""
    arrays = {
        "scores": np.asarray(scores, np.float32),
        "frames": np.asarray(frames, np.int64),
        "times": np.asarray(times, np.float64),
        "duration": np.array([duration], np.float64),
        **more,
    }
    return safetensors.numpy.save({k: np.ascontiguousarray(v) for k, v in arrays.items()})


def write_index(
    folder: Path,
    made: Mapping[str, Any],
    questions: Sequence[Question],
    locations: Sequence[Location],
) -> None:
    """Completes a store whose parts are written. `made` records how the scores were made."""
    entries = [
        {**vars(question), "location": location._asdict()}
        for question, location in zip(questions, locations, strict=True)
    ]
    content = {"format": FORMAT, "version": VERSION, "made": made, "questions": entries}
    files.write_bytes(folder / INDEX, json.dumps(content, default=str).encode())


class Store:
    """An existing store. Arrays are read one video at a time.

    Attributes:
      made: how the scores were made.
      questions: every row of the manifest, in order.
      locations: for each question, where its curve is.
    """

    def __init__(self, folder: files.PathLike) -> None:
        self.folder = Path(folder).expanduser()
        if not (self.folder / INDEX).is_file():
            raise InputError(
                f"{folder} is not a finished score store; `framesel extract` makes one"
            )
        content = files.read_versioned(self.folder / INDEX, FORMAT, VERSION)
        self.made: dict[str, Any] = content["made"]
        names = [field.name for field in dataclasses.fields(Question)]
        self.questions = [Question(*map(entry.get, names)) for entry in content["questions"]]
        self.locations = [Location(**entry["location"]) for entry in content["questions"]]

    def __len__(self) -> int:
        return len(self.questions)

    def curves(self, cues: bool = True, shard: tuple[int, int] = (0, 1)) -> Iterator[Curve]:
        """Every stored curve, video by video. A video's questions share its arrays.

        `shard` (i, n) gives only every n-th video, from the i-th.
        """
        parts: dict[str, list[int]] = {}
        for position, location in enumerate(self.locations):
            if location.part:
                parts.setdefault(location.part, []).append(position)
        for part in list(parts)[shard[0] :: shard[1]]:
            path = self.folder / VIDEOS / part
            try:
                with safe_open(path, "numpy") as file:
                    wanted = [name for name in file.keys() if cues or name not in CUES]  # noqa: SIM118
                    arrays = {name: file.get_tensor(name) for name in wanted}
            except (SafetensorError, OSError) as error:
                raise InputError(
                    f"the store's file {path} is missing or damaged: {error}"
                ) from None
            scores, frames, duration = (
                arrays.pop(name) for name in ("scores", "frames", "duration")
            )
            for position in parts[part]:
                timeline = Timeline(scores[self.locations[position].row], **arrays)
                yield Curve(position, timeline, frames, arrays["times"], duration.item())
