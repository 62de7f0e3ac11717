"""Subtitles that Whisper makes, a stretch of sound at a time, so that a killed run resumes."""

import json
import math
from collections.abc import Callable, Iterator

import numpy as np

from framesel_jax.encoders.hub import Repository
from framesel_jax.evidence.base import Evidence, Record
from framesel_jax.storage.cache import Cache
from framesel_jax.video.source import VideoSource
from framesel_jax.video.tracks import SAMPLE_RATE
from framesel_jax.words import whisper
from framesel_jax.words.sources import Transcript
from framesel_jax.words.subtitles import Line

# Each stretch is heard with a margin, so that no word is cut in two.
STRETCH_SECONDS, MARGIN_SECONDS = 120, 3


class Speech(Evidence):
    """The Whisper `model` that is named: a hub id or a folder."""

    def __init__(self, model: str) -> None:
        self._model, self.identity = model, Repository(model).revision()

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
        for number, start, audio in _stretches(video, max(missing)) if missing else ():
            if number in missing:
                own = number * STRETCH_SECONDS - start
                lines, language = whisper.transcribe(self._model, audio, own, own + STRETCH_SECONDS)
                heard[number] = language, [(start + a, start + b, text) for a, b, text in lines]
                if entry:
                    data = json.dumps([number, heard[number]]).encode()
                    entry.write("lines", {"json": np.frombuffer(data, np.uint8)})
                report(STRETCH_SECONDS, 0)
        Record(entry).close()
        lines = [Line(*line) for number in wanted for line in heard[number][1]]
        language = max((heard[number] for number in wanted), key=lambda each: len(each[1]))[0]
        return [Transcript(lines, language, "the video's sound")] if lines else []


def _stretches(video: VideoSource, last: int) -> Iterator[tuple[int, float, np.ndarray]]:
    """Each stretch's number, the second at which its sound starts, and that sound."""
    blocks, held, start = video.audio(), np.zeros(0, np.float32), 0
    for number in range(last + 1):
        needed = ((number + 1) * STRETCH_SECONDS + MARGIN_SECONDS - start) * SAMPLE_RATE
        parts, size = [held], len(held)
        while size < needed and (block := next(blocks, None)) is not None:
            parts.append(block)
            size += len(block)
        audio = np.concatenate(parts)
        yield number, start, audio[:needed]
        following = (number + 1) * STRETCH_SECONDS - MARGIN_SECONDS
        held, start = audio[(following - start) * SAMPLE_RATE :], following
