"""Where someone speaks, in each channel of a video's sound.

Channels are never mixed: a voice may cancel itself, or drown in another channel's voice or music.
"""

from collections.abc import Sequence

import numpy as np
from numpy.linalg import norm

from framesel_jax.support import plugins
from framesel_jax.video.tracks import SAMPLE_RATE

# An utterance ends at a pause, where the language may change, and keeps the sound around it.
UTTERANCE_SECONDS, PAUSE_MILLISECONDS, MARGIN_MILLISECONDS = 10, 200, 1000
SILENCE = 1e-4
# Speech repeats another channel's if the two correlate this well in every second that is voiced:
# that has this share of the loudest one's amplitude.
ALIKE, VOICED = 0.7, 0.1


def distinct_speech(tracks: Sequence[np.ndarray]) -> list[tuple[int, np.ndarray, list[slice]]]:
    """For each channel of the `tracks` [C, n] with speech of its own: track, sound, utterances.

    What several channels carry is left to the earliest track, and there to the loudest channel.
    """
    found = []
    taken: list[tuple[np.ndarray, np.ndarray]] = []
    for number, track in enumerate(tracks):
        for channel in sorted(track, key=lambda each: -float(np.square(each).sum())):
            if not (peak := np.abs(channel).max(initial=0)) > SILENCE:
                continue
            sound = channel / peak  # The voice detector misses a quiet recording.
            own = [
                part
                for part in _utterances(sound)
                if not any(_repeats(sound[part], one[part], kept[part]) for one, kept in taken)
            ]
            if own:
                found.append((number, sound, own))
                taken.append((sound, alone(sound, own)))
    return found


def alone(sound: np.ndarray, utterances: Sequence[slice]) -> np.ndarray:
    """The `sound`, silent outside the `utterances`."""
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
    """Whether `sound` is what was `kept` of `other`, even if it is inverted or a little late."""
    size = 1 << (2 * len(sound)).bit_length()
    spectrum = np.fft.rfft(sound, size) * np.fft.rfft(kept, size).conj()
    at_each_lag = np.abs(np.fft.irfft(spectrum, size))
    if not at_each_lag.max() > ALIKE * norm(sound) * norm(kept):
        return False
    # An audio description is the main mix but for the seconds in which its narrator speaks.
    aligned = np.roll(np.pad(other, (0, size - len(other))), at_each_lag.argmax())[: len(sound)]
    seconds = np.array_split(np.stack([sound, aligned]), len(sound) // SAMPLE_RATE + 1, axis=1)
    quiet = VOICED * max(norm(own) for own, _ in seconds)
    return all(abs(a @ b) > ALIKE * norm(a) * norm(b) for a, b in seconds if norm(a) > quiet)
