"""Reads and writes score stores, which let sweeps and training run with no video and no model.

A store is a folder with the index `store.json` and one memory-mappable safetensors file for each
video. Such a file is called a part.
"""

import copy
import dataclasses
import functools
import itertools
import json
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from framesel_jax.ablation.datasets.question import Question
from framesel_jax.ablation.sources import SUFFIX, Source
from framesel_jax.core.facets import CHANNEL, CURVES, ROLES, padded_facets
from framesel_jax.core.timeline import Timeline
from framesel_jax.support import files
from framesel_jax.support.errors import InputError
from framesel_jax.support.version import __version__

FORMAT, VERSION = "framesel-store", 3
INDEX, VIDEOS = "store.json", "videos"
# The prefix of the arrays, other than the scores, that have a row for each question.
ASKED = "asked."
WORDS, ENCODED = "words.json", "frames.encoded"
ALWAYS_READ = ("scores", "frames", "times", "duration", "every.frame", "every.time", ENCODED)


class Location(NamedTuple):
    """The place of a question's result, or the reason why it has none.

    Attributes:
      part: the name of the file that holds the results for the question's video, or None.
      row: the question's row in that file.
      error: why the question has no result, if it failed.
    """

    part: str | None
    row: int = 0
    error: str | None = None


class Curve(NamedTuple):
    """One question's stored timeline over N candidate frames, with the facts of its video.

    Attributes:
      position: the question's index in the store.
      timeline: the scores, features and channels that a selector reads.
      frames: [N] the candidates' frame numbers in the video.
      times: [N] the candidates' times, in seconds, as float64.
      duration: the length of the video, in seconds.
      encoded: how many of the candidates went through the scorer.
      all_frames: the numbers of all frames, whether candidates or not. They are stored only for a
        short video, where a budget may exceed N.
      all_times: the times of `all_frames`, in seconds.
    """

    position: int
    timeline: Timeline
    frames: np.ndarray
    times: np.ndarray
    duration: float
    encoded: int
    all_frames: np.ndarray | None = None
    all_times: np.ndarray | None = None

    @property
    def checksum(self) -> int:
        """A number that changes when the curve's frames or scores do."""
        scores = np.asarray(self.timeline.scores)
        return zlib.crc32(scores.tobytes(), zlib.crc32(self.frames.tobytes()))

    def times_of(self, frames: Sequence[int]) -> np.ndarray:
        """Estimates the seconds of any frame numbers, linearly from the candidates' times."""
        beyond = np.asarray(frames) - np.clip(frames, self.frames[0], self.frames[-1])
        step = np.ptp(self.times) / max(1, np.ptp(self.frames))
        return np.asarray(np.interp(frames, self.frames, self.times) + step * beyond)

    def spread(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Returns the numbers and times of up to `count` frames, evenly spaced over the video.

        The frames need not be candidates.
        """
        frames, times = self.all_frames, self.all_times
        if frames is None or times is None:
            frames = np.arange(self.frames[0], self.frames[-1] + 1)
            times = np.interp(frames, self.frames, self.times)
        chosen = np.unique(np.linspace(0, len(frames) - 1, count).astype(int))
        return frames[chosen], times[chosen]


class Part(NamedTuple):
    """The content of one video's file in a store, for N candidate frames and Q questions.

    Attributes:
      frames: [N] the candidates' frame numbers.
      times: [N] the candidates' times, in seconds.
      duration: the length of the video, in seconds.
      shared: `features` and the other arrays [N] or [N, W] that do not depend on the question.
      asked: `scores` and the other arrays [Q, N] that have a row for each question.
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
        """Returns the bytes of the safetensors file."""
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
    """Writes `store.json`, which completes a store whose video files are already written.

    `made` holds the settings with which the scores were computed.
    """
    entries = [
        {**vars(question), "location": location._asdict()}
        for question, location in zip(questions, locations, strict=True)
    ]
    made = {"release": __version__, **made}
    content = {"format": FORMAT, "version": VERSION, "made": made, "questions": entries}
    files.write_bytes(folder / INDEX, json.dumps(content, default=str).encode())


class Store:
    """A finished score store, opened for reading. Arrays are read one video at a time.

    Attributes:
      made: the settings with which the scores were computed.
      questions: every row of the manifest, in order.
      locations: for each question, where its curve is, or why it has none.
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
        """The weight with which each channel is fused into the relevance curve, by channel name.

        They were recorded when the store was made. Only stored channels that depend on the question
        are included.
        """
        declared = self.made.get("weights", {})
        part = next((location.part for location in self.locations if location.part), None)
        arrays = self._read(part, declared) if part else {}
        return {name: weight for name, weight in declared.items() if ASKED + name in arrays}

    @property
    def has_facets(self) -> bool:
        """Whether the questions were split into facets, judging by the first stored curve."""
        return any(curve.timeline.facets for curve in itertools.islice(self.curves([CURVES]), 1))

    @property
    def missing(self) -> dict[str, str]:
        """The reason for each video that has no scores, by the video's name."""
        pairs = zip(self.questions, self.locations, strict=True)
        return {question.video: location.error for question, location in pairs if location.error}

    @functools.cached_property
    def _notes(self) -> dict[str, dict[str, Any]]:
        parts = dict.fromkeys(location.part for location in self.locations if location.part)
        paths = {part: (self.folder / VIDEOS / part).with_suffix(SUFFIX) for part in parts}
        return {part: files.read_json(p) if p.exists() else {} for part, p in paths.items()}

    def videos(self) -> dict[str, Source]:
        """Returns the path and fingerprint that each video had when it was scored, by its name."""
        pairs = zip(self.questions, self.locations, strict=True)
        notes = {q.video: self._notes[location.part] for q, location in pairs if location.part}
        return {name: Source.of(note) for name, note in notes.items() if note}

    def fingerprint(self) -> str:
        """Returns a text that changes when the store's questions, settings or videos do."""
        sources = [note and [note["video"][1], note["subtitles"]] for note in self._notes.values()]
        return files.fingerprint(self.made, self.locations, sources)

    def only(self, positions: Sequence[int]) -> "Store":
        """Returns a view of this store that has only the questions at `positions`."""
        subset = copy.copy(self)
        vars(subset).pop("_notes", None)
        subset.questions = [self.questions[position] for position in positions]
        subset.locations = [self.locations[position] for position in positions]
        return subset

    def curves(
        self, names: Collection[str] | None = None, shard: tuple[int, int] = (0, 1)
    ) -> Iterator[Curve]:
        """Yields every stored curve, video by video. The questions on a video share its arrays.

        Args:
          names: the timeline's fields and channels to read besides the scores and times, or None
            for all.
          shard: (i, n) yields only every n-th video, starting from the i-th.
        """
        parts: dict[str, list[int]] = {}
        for position, location in enumerate(self.locations):
            if location.part:
                parts.setdefault(location.part, []).append(position)
        for part in list(parts)[shard[0] :: shard[1]]:
            arrays = self._read(part, names)
            arrays.pop(WORDS, None)
            frames = arrays.pop("frames")
            duration = arrays.pop("duration").item()
            encoded = arrays.pop(ENCODED, np.array(len(frames))).item()
            every = arrays.pop("every.frame", None), arrays.pop("every.time", None)
            asked = [name for name in arrays if name == "scores" or name.startswith(ASKED)]
            rows = {name.removeprefix(ASKED): arrays.pop(name) for name in asked}
            for position in parts[part]:
                row = self.locations[position].row
                of_question = {name: each[row] for name, each in rows.items()}
                timeline = Timeline.from_arrays(arrays | padded_facets(of_question))
                yield Curve(position, timeline, frames, arrays["times"], duration, encoded, *every)

    def words(self, part: str) -> dict[int, str]:
        """Returns what is said or written at each candidate in the file `part`, by frame number."""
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
                    if names is None or _requested_as(name) in (*names, *ALWAYS_READ)
                }
        except (SafetensorError, OSError) as error:
            raise InputError(f"the store's file {path} is missing or damaged: {error}") from None


def _requested_as(name: str) -> str:
    """Returns the name that a reader must ask for to load the array stored under `name`.

    It lacks the prefix that marks arrays with a row for each question. All arrays about facets are
    loaded together, under the name of the facets' curves.
    """
    name = name.removeprefix(ASKED)
    return CURVES if name == ROLES or name.startswith(CHANNEL) else name
