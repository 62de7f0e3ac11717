"""Finds the stretches of speech in each audio channel of a video.

Channels are never mixed: a voice may cancel itself, or drown in another channel's voice or music.
"""

from collections.abc import Sequence

import numpy as np
from numpy.linalg import norm

from framesel_jax.support import plugins
from framesel_jax.video.tracks import SAMPLE_RATE

# An utterance is a stretch of speech of at most UTTERANCE_SECONDS. It ends at a pause, where the
# language may change, and includes a margin of sound before and after it.
UTTERANCE_SECONDS, PAUSE_MILLISECONDS, MARGIN_MILLISECONDS = 10, 200, 1000
# A channel whose peak amplitude is no higher than this is skipped.
SILENCE = 1e-4
# An utterance repeats another channel if their correlation exceeds ALIKE in every voiced second. A
# second is voiced if its amplitude exceeds the share VOICED of the loudest second's.
ALIKE, VOICED = 0.7, 0.1


def distinct_speech(tracks: Sequence[np.ndarray]) -> list[tuple[int, np.ndarray, list[slice]]]:
    """Finds the stretches of speech in each audio channel, except repeats of another channel.

    `tracks` holds the samples [channels, n] of each audio track, at 16 kHz. The result has an entry
    for each channel that has speech of its own: its track's index, its samples [n] scaled to a peak
    of 1, and its stretches of speech as slices of them. Speech that several channels carry goes to
    the earliest track, and within that to the loudest channel.
    """
    found = []
    taken: list[tuple[np.ndarray, np.ndarray]] = []
    for number, track in enumerate(tracks):
        for channel in sorted(track, key=lambda each: -float(np.square(each).sum())):
            if not (peak := np.abs(channel).max(initial=0)) > SILENCE:
                continue
            sound = channel / peak  # The voice detector misses a quiet recording.
            distinct = [
                part
                for part in _utterances(sound)
                if not any(_repeats(sound[part], other[part], kept[part]) for other, kept in taken)
            ]
            if distinct:
                found.append((number, sound, distinct))
                taken.append((sound, alone(sound, distinct)))
    return found


def alone(sound: np.ndarray, utterances: Sequence[slice]) -> np.ndarray:
    """Returns a copy of the samples `sound` [n] that is silent outside the `utterances`."""
    kept = np.zeros_like(sound)
    for utterance in utterances:
        kept[utterance] = sound[utterance]
    return kept


def _utterances(sound: np.ndarray) -> list[slice]:
    detector = plugins.extra("faster_whisper.vad", "speech")
    spans = detector.get_speech_timestamps(
        sound,
        max_speech_duration_s=UTTERANCE_SECONDS,
        min_silence_duration_ms=PAUSE_MILLISECONDS,
        speech_pad_ms=MARGIN_MILLISECONDS,
    )
    return [slice(span["start"], span["end"]) for span in spans]


def _repeats(sound: np.ndarray, other: np.ndarray, kept: np.ndarray) -> bool:
    """Returns whether the audio samples `sound` repeat speech already found in another channel.

    `other` holds that channel's samples over the same time. `kept` is `other` silenced outside the
    stretches of speech that were chosen from it for transcription. A copy counts even if it is
    inverted or a little late.
    """
    size = 1 << (2 * len(sound)).bit_length()
    spectrum = np.fft.rfft(sound, size) * np.fft.rfft(kept, size).conj()
    at_each_lag = np.abs(np.fft.irfft(spectrum, size))
    if not at_each_lag.max() > ALIKE * norm(sound) * norm(kept):
        return False
    # Each second is compared separately, because an audio description equals the main mix except in
    # the seconds in which its narrator speaks.
    aligned = np.roll(np.pad(other, (0, size - len(other))), at_each_lag.argmax())[: len(sound)]
    seconds = np.array_split(np.stack([sound, aligned]), len(sound) // SAMPLE_RATE + 1, axis=1)
    quiet = VOICED * max(norm(second) for second, _ in seconds)
    return all(abs(a @ b) > ALIKE * norm(a) * norm(b) for a, b in seconds if norm(a) > quiet)
