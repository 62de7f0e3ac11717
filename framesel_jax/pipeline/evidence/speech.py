"""Subtitles that Whisper makes, a stretch of sound at a time, so that a killed run resumes."""

import collections
import itertools
import json
import math
from collections.abc import Callable, Iterator

import numpy as np

from framesel_jax.encoders.hub import Repository
from framesel_jax.pipeline.cache import Cache
from framesel_jax.pipeline.evidence.base import Evidence, Record
from framesel_jax.video.source import VideoSource
from framesel_jax.video.tracks import SAMPLE_RATE
from framesel_jax.words import whisper
from framesel_jax.words.sources import Transcript
from framesel_jax.words.subtitles import Line

# Each stretch is heard with a margin, so that no word is cut in two.
STRETCH_SECONDS, MARGIN_SECONDS = 120, 3
# Raised whenever the same model would hear other words, so that cached ones are not served.
VERSION = 3
# A track's number, a language, and each line's start, end and text, as they are cached.
Voice = tuple[int, str, list[tuple[float, float, str]]]


class Speech(Evidence):
    """The Whisper `model` that is named: a hub id or a folder."""

    def __init__(self, model: str) -> None:
        self._model, self._revision = model, Repository(model).revision()
        self.identity = f"{self._revision} {VERSION}"

    @property
    def provenance(self) -> str:
        """The model alone, so that a run which an earlier release began can resume."""
        return self._revision

    def transcripts(
        self,
        video: VideoSource,
        cache: Cache | None,
        span: tuple[float, float],
        report: Callable[[int, int], None],
    ) -> list[Transcript]:
        """What is said in the `span` of seconds. `report` takes seconds done and newly expected."""
        entry = self.entry(video, cache)
        shards = entry.read("lines") if entry else ()
        heard = dict(json.loads(shard["json"].tobytes()) for shard in shards)
        wanted = range(int(span[0] // STRETCH_SECONDS), math.ceil(span[1] / STRETCH_SECONDS))
        missing = {number for number in wanted if number not in heard}
        if missing:
            report(0, len(missing) * STRETCH_SECONDS)
        tracks = video.sound_tracks() if missing else []
        stretches = [_stretches(blocks) for blocks in tracks]
        for number in range(max(missing, default=-1) + 1):
            sounds = [next(each) for each in stretches]
            if number in missing:
                heard[number] = self._hear(number, sounds)
                if entry:
                    data = json.dumps([number, heard[number]]).encode()
                    entry.write("lines", {"json": np.frombuffer(data, np.uint8)})
                report(STRETCH_SECONDS, 0)
        Record(entry).close()
        return _joined([voice for number in wanted for voice in heard[number]])

    def _hear(self, number: int, sounds: list[np.ndarray]) -> list[Voice]:
        start, own = _start(number), number * STRETCH_SECONDS - _start(number)
        found = whisper.transcribe(self._model, sounds, own, own + STRETCH_SECONDS)
        return [
            (track, language, [(start + at.start, start + at.end, at.text) for at in lines])
            for track, language, lines in found
        ]


def _joined(voices: list[Voice]) -> list[Transcript]:
    """One transcript for each language of each track."""
    said: dict[tuple[int, str], list[Line]] = collections.defaultdict(list)
    for track, language, lines in voices:
        said[track, language] += [Line(*line) for line in lines]
    return [
        Transcript(sorted(lines), language, f"the video's sound track {track + 1}")
        for (track, language), lines in sorted(said.items())
        if lines
    ]


def _start(number: int) -> int:
    """The second at which a stretch's sound starts."""
    return max(0, number * STRETCH_SECONDS - MARGIN_SECONDS)


def _stretches(blocks: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
    """Each stretch's sound [channels, n], which is silent past the track's end."""
    held = np.zeros((1, 0), np.float32)
    for number in itertools.count():
        needed = ((number + 1) * STRETCH_SECONDS + MARGIN_SECONDS - _start(number)) * SAMPLE_RATE
        parts, size = [held], held.shape[1]
        while size < needed and (block := next(blocks, None)) is not None:
            parts.append(block)
            size += block.shape[1]
        # The number of channels can change on the way.
        sound, place = np.zeros((max(map(len, parts)), max(size, needed)), np.float32), 0
        for part in parts:
            sound[: len(part), place : place + part.shape[1]] = part
            place += part.shape[1]
        yield sound[:, :needed]
        held = sound[:, (_start(number + 1) - _start(number)) * SAMPLE_RATE :]
