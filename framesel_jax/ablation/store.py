"""The score store: what sweeps and learning need, with no video and no model.

A folder holds `store.json` and one memory-mappable safetensors file for each video.
"""

import copy
import dataclasses
import functools
import itertools
import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from framesel_jax.ablation.datasets.question import Question
from framesel_jax.core.facets import CHANNEL, CURVES, ROLES, padded_facets
from framesel_jax.core.timeline import Timeline
from framesel_jax.support import files
from framesel_jax.support.errors import InputError
from framesel_jax.support.version import __version__

FORMAT, VERSION = "framesel-store", 2
INDEX, VIDEOS = "store.json", "videos"
# Marks the arrays, other than the scores, that have a row for each question.
ASKED = "asked."
WORDS, ENCODED = "words.json", "frames.encoded"
ALWAYS_READ = ("scores", "frames", "times", "duration", "every.frame", "every.time", ENCODED)


class Location(NamedTuple):
    """Where a question's curve is: a `row` of the scores in a `part`; or why there is none."""

    part: str | None
    row: int = 0
    error: str | None = None


class Curve(NamedTuple):
    """One question's timeline, with the `frames` [N] and float64 `times` [N] behind it.

    `encoded` of them were scored. For a short video, there are also `all_frames` and `all_times`.
    """

    position: int
    timeline: Timeline
    frames: np.ndarray
    times: np.ndarray
    duration: float
    encoded: int
    all_frames: np.ndarray | None = None
    all_times: np.ndarray | None = None

    def times_of(self, frames: Sequence[int]) -> np.ndarray:
        """The seconds of any frames, from those of the candidates around them."""
        beyond = np.asarray(frames) - np.clip(frames, self.frames[0], self.frames[-1])
        step = np.ptp(self.times) / max(1, np.ptp(self.frames))
        return np.asarray(np.interp(frames, self.frames, self.times) + step * beyond)

    def spread(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The numbers and times of up to `count` frames, evenly spaced over all the video's."""
        frames, times = self.all_frames, self.all_times
        if frames is None or times is None:
            frames = np.arange(self.frames[0], self.frames[-1] + 1)
            times = np.interp(frames, self.frames, self.times)
        chosen = np.unique(np.linspace(0, len(frames) - 1, count).astype(int))
        return frames[chosen], times[chosen]


class Part(NamedTuple):
    """One video's file in a store.

    Attributes:
      frames: [N] the candidates' frame numbers.
      times: [N] their seconds.
      duration: the video's.
      shared: `features` and other arrays [N] or [N, W] that its questions share.
      asked: `scores` and other arrays [Q, N], with a row for each question.
      words: [N] what is said or written at each frame.
      encoded: how many of the frames went through the scorer, if that is known.
    """

    frames: np.ndarray
    times: np.ndarray
    duration: float
    shared: Mapping[str, np.ndarray]
    asked: Mapping[str, np.ndarray]
    words: Sequence[str] = ()
    encoded: int | None = None

    def encode(self) -> bytes:
        """The file's content."""
        arrays = {
            "frames": np.asarray(self.frames, np.int64),
            "times": np.asarray(self.times, np.float64),
            "duration": np.array([self.duration], np.float64),
            **self.shared,
        }
        if self.encoded is not None:
            arrays[ENCODED] = np.array([self.encoded])
        if any(self.words):
            arrays[WORDS] = np.frombuffer(json.dumps(list(self.words)).encode(), np.uint8)
        for name, rows in self.asked.items():
            arrays[name if name == "scores" else ASKED + name] = np.asarray(rows, np.float32)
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
    made = {"release": __version__, **made}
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
        self.questions = [
            Question(**{name: entry[name] for name in names if name in entry})
            for entry in content["questions"]
        ]
        self.locations = [Location(**entry["location"]) for entry in content["questions"]]

    def __len__(self) -> int:
        return len(self.questions)

    @functools.cached_property
    def weights(self) -> dict[str, float]:
        """What each kind of evidence whose channel depends on the question declared."""
        declared = self.made.get("weights", {})
        part = next((location.part for location in self.locations if location.part), None)
        arrays = self._read(part, declared) if part else {}
        return {name: weight for name, weight in declared.items() if ASKED + name in arrays}

    @property
    def has_facets(self) -> bool:
        """Whether its questions were split."""
        return any(curve.timeline.facets for curve in itertools.islice(self.curves([CURVES]), 1))

    def only(self, positions: Sequence[int]) -> "Store":
        """The same store with only these questions."""
        subset = copy.copy(self)
        subset.questions = [self.questions[position] for position in positions]
        subset.locations = [self.locations[position] for position in positions]
        return subset

    def curves(
        self, names: Collection[str] | None = None, shard: tuple[int, int] = (0, 1)
    ) -> Iterator[Curve]:
        """Every stored curve, video by video. A video's questions share its arrays.

        Args:
          names: the fields and channels to read beside the scores and times; None for all.
          shard: (i, n) gives only every n-th video, from the i-th.
        """
        parts: dict[str, list[int]] = {}
        for position, location in enumerate(self.locations):
            if location.part:
                parts.setdefault(location.part, []).append(position)
        for part in list(parts)[shard[0] :: shard[1]]:
            arrays = self._read(part, names)
            arrays.pop(WORDS, None)
            frames, duration = arrays.pop("frames"), arrays.pop("duration").item()
            encoded = arrays.pop(ENCODED, np.array(len(frames))).item()
            every = arrays.pop("every.frame", None), arrays.pop("every.time", None)
            asked = [name for name in arrays if name == "scores" or name.startswith(ASKED)]
            rows = {name.removeprefix(ASKED): arrays.pop(name) for name in asked}
            for position in parts[part]:
                own = {name: each[self.locations[position].row] for name, each in rows.items()}
                timeline = Timeline.from_arrays(arrays | padded_facets(own))
                yield Curve(position, timeline, frames, arrays["times"], duration, encoded, *every)

    def words(self, part: str) -> dict[int, str]:
        """What is said or written at each candidate of one video, by frame number."""
        arrays = self._read(part, [WORDS])
        listed = json.loads(arrays[WORDS].tobytes()) if WORDS in arrays else []
        return dict(zip(arrays["frames"].tolist(), listed, strict=False))

    def _read(self, part: str, names: Collection[str] | None) -> dict[str, np.ndarray]:
        path = self.folder / VIDEOS / part
        try:
            with safe_open(path, "numpy") as file:
                return {
                    name: file.get_tensor(name)
                    for name in file.keys()  # noqa: SIM118
                    if names is None or _family(name) in (*names, *ALWAYS_READ)
                }
        except (SafetensorError, OSError) as error:
            raise InputError(f"the store's file {path} is missing or damaged: {error}") from None


def _family(name: str) -> str:
    """The name by which an array is asked for. All those of the facets go together."""
    name = name.removeprefix(ASKED)
    return CURVES if name == ROLES or name.startswith(CHANNEL) else name
