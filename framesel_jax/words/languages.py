"""Telling apart the languages of a recording, since Whisper translates all but the first."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from framesel_jax.video.tracks import SAMPLE_RATE
from framesel_jax.words.voices import UTTERANCE_SECONDS

# In nats. An accent or a name must not pass for another language.
CHANGE_COST = 1.0
LEAST_PROBABILITY = 0.01
# A shorter utterance counts for less.
SURE_SECONDS = 3.0


def by_language(model: Any, sound: np.ndarray, utterances: Sequence[slice]) -> list[list[slice]]:
    """The `utterances` in groups of one language, as the faster-whisper `model` hears them."""
    if len(utterances) == 1 or not model.model.is_multilingual:
        return [list(utterances)]
    chosen = steadiest(np.stack([_evidence(model, sound[each]) for each in utterances]))
    groups: dict[int, list[slice]] = {}
    for language, utterance in zip(chosen, utterances, strict=True):
        groups.setdefault(language, []).append(utterance)
    return list(groups.values())


def steadiest(evidence: np.ndarray) -> list[int]:
    """Viterbi: a language for each row of `evidence` [U, L], where every change has its cost."""
    totals = [evidence[0]]
    for row in evidence[1:]:
        totals.append(row + np.maximum(totals[-1], totals[-1].max() - CHANGE_COST))
    path = [int(totals[-1].argmax())]
    for total in reversed(totals[:-1]):
        stays = total[path[-1]] >= total.max() - CHANGE_COST
        path.append(path[-1] if stays else int(total.argmax()))
    return path[::-1]


def _evidence(model: Any, sound: np.ndarray) -> np.ndarray:
    """[L] weighted log-probabilities, in the order of the languages' codes."""
    # A third of Whisper's window does as well for this, in a fifth of the time.
    window = np.zeros(UTTERANCE_SECONDS * SAMPLE_RATE, np.float32)
    window[: len(sound)] = sound[: len(window)]
    features = model.feature_extractor(window)[:, :-1]
    (found,) = model.model.detect_language(model.encode(features))
    probabilities = np.array([probability for _, probability in sorted(found)])
    weight = min(1, len(sound) / SAMPLE_RATE / SURE_SECONDS)
    return weight * np.log(np.maximum(probabilities, LEAST_PROBABILITY))
