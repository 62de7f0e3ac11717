"""Transcription of a video's sound by Whisper, cached in chunks so that a killed run resumes."""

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

# The sound is transcribed in chunks of this length, each with a margin at both ends so that no word
# is cut in two.
STRETCH_SECONDS, MARGIN_SECONDS = 120, 3
# Increase this whenever a change makes the same model give other text, so that stale cached
# transcripts are not used.
VERSION = 3
# The cached speech of one audio track in one language: the track's number, the language, and each
# line's start, end and text.
Voice = tuple[int, str, list[tuple[float, float, str]]]


class Speech(Evidence):
    """A transcriber that runs the Whisper `model`, which is given as a hub id or a folder."""

    def __init__(self, model: str) -> None:
        self._model, self._revision = model, Repository(model).revision()
        self.identity = f"{self._revision} {VERSION}"

    @property
    def provenance(self) -> str:
        """The Whisper model's revision, which must be unchanged for an interrupted run to resume.

        It omits this package's own version number for cached transcripts, so that a run that an
        earlier release started can resume.
        """
        return self._revision

    def transcripts(
        self,
        video: VideoSource,
        cache: Cache | None,
        span: tuple[float, float],
        report: Callable[[int, int], None],
    ) -> list[Transcript]:
        """Transcribes the video's sound, and returns a transcript for each language of each track.

        Args:
          cache: where the text is kept for later runs, or None.
          span: the start and end, in seconds, of the range to cover. The sound is transcribed in
            two-minute chunks, and every chunk that overlaps this range is transcribed whole.
          report: a progress callback, given the seconds of sound just transcribed and the seconds
            to add to the total.
        """
        entry = self.entry(video, cache)
        shards = entry.read("lines") if entry else ()
        transcribed = dict(json.loads(shard["json"].tobytes()) for shard in shards)
        wanted = range(int(span[0] // STRETCH_SECONDS), math.ceil(span[1] / STRETCH_SECONDS))
        missing = {number for number in wanted if number not in transcribed}
        if missing:
            report(0, len(missing) * STRETCH_SECONDS)
        tracks = video.sound_tracks() if missing else []
        chunks = [_chunks(blocks) for blocks in tracks]
        for number in range(max(missing, default=-1) + 1):
            sounds = [next(each) for each in chunks]
            if number in missing:
                transcribed[number] = self._transcribe_chunk(number, sounds)
                if entry:
                    data = json.dumps([number, transcribed[number]]).encode()
                    entry.write("lines", {"json": np.frombuffer(data, np.uint8)})
                report(STRETCH_SECONDS, 0)
        Record(entry).close()
        return _joined([voice for number in wanted for voice in transcribed[number]])

    def _transcribe_chunk(self, number: int, sounds: list[np.ndarray]) -> list[Voice]:
        """Runs Whisper on the two-minute chunk of a video's sound that has the index `number`.

        `sounds` holds each audio track's samples for the chunk, with a margin at its ends. The
        result is a list of (track number, language, lines). Each line is (start, end, text), with
        times in seconds from the start of the video.
        """
        start = _chunk_start(number)
        margin = number * STRETCH_SECONDS - start
        found = whisper.transcribe(self._model, sounds, margin, margin + STRETCH_SECONDS)
        return [
            (track, language, [(start + at.start, start + at.end, at.text) for at in lines])
            for track, language, lines in found
        ]


def _joined(voices: list[Voice]) -> list[Transcript]:
    """Joins separately transcribed pieces of sound into a transcript for each track and language.

    Each of the `voices` is (audio track number, language, lines), and a line is (start, end, text).
    """
    said: dict[tuple[int, str], list[Line]] = collections.defaultdict(list)
    for track, language, lines in voices:
        said[track, language] += [Line(*line) for line in lines]
    return [
        Transcript(sorted(lines), language, f"the video's sound track {track + 1}")
        for (track, language), lines in sorted(said.items())
        if lines
    ]


def _chunk_start(number: int) -> int:
    """Returns the second of the video at which Whisper's input for chunk `number` starts.

    Sound is transcribed in two-minute chunks, counted from 0. Each but the first starts a few
    seconds early, so that no word is cut in two.
    """
    return max(0, number * STRETCH_SECONDS - MARGIN_SECONDS)


def _chunks(blocks: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
    """Cuts an audio track into two-minute chunks for Whisper, and yields each as [channels, n].

    `blocks` are the track's consecutive decoded samples, as arrays [channels, any length]. Chunks
    overlap by a few seconds, so that no word is cut in two. The iterator never ends: past the end
    of the track, the chunks are silent.
    """
    carried_over = np.zeros((1, 0), np.float32)
    for number in itertools.count():
        needed = (
            (number + 1) * STRETCH_SECONDS + MARGIN_SECONDS - _chunk_start(number)
        ) * SAMPLE_RATE
        parts, size = [carried_over], carried_over.shape[1]
        while size < needed and (block := next(blocks, None)) is not None:
            parts.append(block)
            size += block.shape[1]
        # The number of audio channels can change in the middle of a track.
        sound = np.zeros((max(map(len, parts)), max(size, needed)), np.float32)
        place = 0
        for part in parts:
            sound[: len(part), place : place + part.shape[1]] = part
            place += part.shape[1]
        yield sound[:, :needed]
        carried_over = sound[:, (_chunk_start(number + 1) - _chunk_start(number)) * SAMPLE_RATE :]
