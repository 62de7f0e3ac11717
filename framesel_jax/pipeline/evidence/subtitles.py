"""Subtitles or transcribed speech as evidence, in the channel `speech`."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from framesel_jax.core import channels, fusion
from framesel_jax.pipeline import meaning
from framesel_jax.pipeline.cache import Cache
from framesel_jax.pipeline.evidence.base import Evidence, Record
from framesel_jax.support.arrays import Arrays
from framesel_jax.video.source import VideoSource
from framesel_jax.words.excerpts import excerpt
from framesel_jax.words.matching import Spoken
from framesel_jax.words.passages import is_translation, passages, spans_of
from framesel_jax.words.sources import Transcript
from framesel_jax.words.subtitles import Line
from framesel_jax.words.terms import telling

# A frame is shown to a model with the lines that are spoken within this many seconds of it.
NEAR_SECONDS = 6.0
LABEL = "Said: "


class Said(Record):
    """The record that rates a video's frames by how well the speech there matches a question.

    A question is matched against every transcript, in whichever language, and each frame keeps its
    best match. The record also gives the lines that are spoken around a frame, to show with it.
    """

    def __init__(
        self, times: np.ndarray, transcripts: Sequence[Transcript], reader: meaning.Reader
    ) -> None:
        super().__init__()
        self._times, self._transcripts = times, transcripts
        self._spoken = [Spoken(each.lines, each.language) for each in transcripts]
        self._passages = [one for each in transcripts for one in passages(each.lines)]
        self._meaning = meaning.Meaning(reader, [each.text for each in self._passages])

    def missing(self, frames: np.ndarray) -> np.ndarray:
        return frames[:0]

    def channels(self, frames: np.ndarray) -> Arrays:
        return {}

    def relevance(self, frames: np.ndarray, query: str) -> Arrays:
        curves = [each.match(query, self._times[frames]) for each in self._spoken]
        curve = np.max([np.zeros(len(frames), np.float32), *curves], axis=0)
        if (alike := self._meaning.match(query)).any():
            curve = meaning.combined(
                curve, meaning.over_time(self._passages, alike, self._times[frames])
            )
        return {channels.SPEECH: curve}

    def words(self, frames: np.ndarray, queries: Sequence[str], limit: int) -> list[str]:
        question = "\n".join(queries)
        choices = [_QueriedTranscript(each, question) for each in self._transcripts]
        if len(choices) > 1:
            choices.sort(key=lambda each: (-each.fitness(each.lines), -len(each.lines)))
        return [_said_at(time, choices, question, limit) for time in self._times[frames]]


class _QueriedTranscript:
    """One of a video's transcripts, prepared for finding the lines that bear on a `question`.

    It holds the stems of the question's content words in the transcript's language. It is used to
    choose which transcript's lines are shown beside a keyframe.
    """

    def __init__(self, transcript: Transcript, question: str) -> None:
        self.lines, self.language = transcript.lines, transcript.language
        self.asked = telling(question, self.language)
        self._spans = spans_of(self.lines)

    def near(self, time: float, reach: float = NEAR_SECONDS) -> list[Line]:
        """Returns the lines that are spoken within `reach` seconds of `time`."""
        starts, ends = self._spans
        places = np.flatnonzero(np.maximum(starts - time, time - ends) < reach)
        return [self.lines[place] for place in places]

    def fitness(self, lines: Sequence[Line]) -> int:
        """Returns how many of the question's content words occur in the subtitle `lines`.

        Words are compared by their stems. A higher count means that the lines suit the question
        better.
        """
        return len(self.asked & telling(" ".join(line.text for line in lines), self.language))


def _said_at(time: float, choices: list[_QueriedTranscript], question: str, limit: int) -> str:
    """Returns what is said around `time` seconds, to show beside a keyframe, or "" if nothing is.

    `choices` are the video's transcripts, such as one for each language. The lines come from the
    one that matches the `question` best at that time, and lines of the others are added where they
    fall in its pauses. The text is cut to `limit` characters.
    """
    near = [(each, lines) for each in choices if (lines := each.near(time))]
    if not near:
        return ""
    if len(near) > 1:
        near.sort(key=lambda pair: -pair[0].fitness(pair[1]))
    best, kept = near[0]
    for _, lines in near[1:]:
        around = spans_of(best.near(time, 2 * NEAR_SECONDS) + kept)
        kept = kept + [line for line in lines if not is_translation(line, around)]
    kept.sort(key=lambda line: line.start)
    distances = [max(line.start - time, time - line.end) for line in kept]
    texts = [line.text for line in kept]
    return LABEL + excerpt(texts, question, limit - len(LABEL), distances, best.language)


class Subtitles(Evidence):
    """The evidence that matches questions against the `transcripts` of one video."""

    NEEDS_PICTURES: ClassVar = False
    CHANNEL, WEIGHT = channels.SPEECH, fusion.WEIGHTS[channels.SPEECH]

    def __init__(self, transcripts: Sequence[Transcript], reader: meaning.Reader) -> None:
        self.transcripts, self._reader = transcripts, reader

    def open(self, video: VideoSource, queries: Sequence[str], cache: Cache | None) -> Record:
        return Said(video.times, self.transcripts, self._reader)
