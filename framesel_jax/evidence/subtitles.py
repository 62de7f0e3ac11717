"""What is said, from subtitles: the channel `speech`."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from framesel_jax.core import channels, fusion
from framesel_jax.core.pytree import Arrays
from framesel_jax.evidence.base import Evidence, Record
from framesel_jax.storage.cache import Cache
from framesel_jax.video.source import VideoSource
from framesel_jax.words.matching import Spoken
from framesel_jax.words.sources import Transcript
from framesel_jax.words.terms import words

# A frame travels with the lines this near to it.
NEAR_SECONDS = 6.0


class Said(Record):
    """Each question is matched against every language, and the best match is kept."""

    def __init__(self, times: np.ndarray, transcripts: Sequence[Transcript]) -> None:
        super().__init__()
        self._times, self._transcripts = times, transcripts
        self._spoken = [Spoken(each.lines, each.language) for each in transcripts]

    def missing(self, frames: np.ndarray) -> np.ndarray:
        return frames[:0]

    def channels(self, frames: np.ndarray) -> Arrays:
        return {}

    def relevance(self, frames: np.ndarray, query: str) -> Arrays:
        curves = [each.match(query, self._times[frames]) for each in self._spoken]
        return {channels.SPEECH: np.max([np.zeros(len(frames), np.float32), *curves], axis=0)}

    def words(self, frames: np.ndarray, queries: Sequence[str], limit: int) -> list[str]:
        if not self._transcripts:
            return [""] * len(frames)
        asked = {word for query in queries for word in words(query)}

        def fitness(each: Transcript) -> tuple[int, int]:
            said = words(" ".join(line.text for line in each.lines))
            return len(asked.intersection(said)), len(each.lines)

        several = len(self._transcripts) > 1
        lines = (max(self._transcripts, key=fitness) if several else self._transcripts[0]).lines
        starts, ends = np.array([line[:2] for line in lines]).T
        lengths, found = np.array([len(line.text) + 1 for line in lines]), []
        for time in self._times[frames]:
            distance = np.maximum(starts - time, time - ends)
            near = np.flatnonzero(distance < NEAR_SECONDS)
            near = near[np.argsort(distance[near], kind="stable")]
            # The nearest lines that fit, and always the very nearest.
            kept = np.sort(near[: max(1, (np.cumsum(lengths[near]) <= limit - 6).sum())])
            found.append("Said: " + " ".join(lines[n].text for n in kept) if len(kept) else "")
        return found


class Subtitles(Evidence):
    """The `transcripts` of one video."""

    NEEDS_PICTURES: ClassVar = False
    CHANNEL, WEIGHT = channels.SPEECH, fusion.WEIGHTS[channels.SPEECH]

    def __init__(self, transcripts: Sequence[Transcript]) -> None:
        self._transcripts = transcripts

    def open(self, video: VideoSource, queries: Sequence[str], cache: Cache | None) -> Record:
        return Said(video.times, self._transcripts)
