"""Telling apart the languages of a recording, since Whisper translates all but the first."""

import collections
from collections.abc import Sequence
from typing import Any

import numpy as np

from framesel_jax.video.tracks import SAMPLE_RATE
from framesel_jax.words.voices import UTTERANCE_SECONDS

# In nats. An accent or a name must not pass for another language.
CHANGE_COST = 1.0
LEAST_PROBABILITY, LIKELY = 0.01, 0.25
# A shorter utterance counts for less.
SURE_SECONDS = 3.0
# What Whisper hears at once.
WINDOW_SECONDS = 30


def by_language(
    model: Any, sound: np.ndarray, utterances: Sequence[slice]
) -> dict[str, list[slice]]:
    """The `utterances` by the code of their language, as the faster-whisper `model` hears them."""
    if not model.model.is_multilingual:
        return {"en": list(utterances)}
    heard = [_probabilities(model, sound[each], UTTERANCE_SECONDS) for each in utterances]
    codes = list(heard[0])
    probabilities = np.array([[each[code] for code in codes] for each in heard])
    weights = [min(1, len(sound[each]) / SAMPLE_RATE / SURE_SECONDS) for each in utterances]
    evidence = np.log(np.maximum(probabilities, LEAST_PROBABILITY)) * np.array(weights)[:, None]
    groups = collections.defaultdict(list)
    for place, utterance in zip(steadiest(evidence), utterances, strict=True):
        groups[codes[place]].append(utterance)
    return _confirmed(model, sound, groups)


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


def _confirmed(
    model: Any, sound: np.ndarray, groups: dict[str, list[slice]]
) -> dict[str, list[slice]]:
    """Each lesser language must be likely, and beat the greater ones, on all of its speech."""
    joined = {code: np.hstack([sound[each] for each in group]) for code, group in groups.items()}
    main, *others = sorted(groups, key=lambda code: -len(joined[code]))
    kept = {main: groups[main]}
    for code in others:
        heard = _probabilities(model, joined[code], WINDOW_SECONDS)
        best = max([*kept, code] if heard[code] >= LIKELY else kept, key=heard.__getitem__)
        kept[best] = kept.get(best, []) + groups[code]
    return kept


def _probabilities(model: Any, sound: np.ndarray, seconds: int) -> dict[str, float]:
    """Of each language, in a window of so many `seconds`. A short one costs far less."""
    window = np.zeros(seconds * SAMPLE_RATE, np.float32)
    window[: len(sound)] = sound[: len(window)]
    features = model.feature_extractor(window)[:, :-1]
    (found,) = model.model.detect_language(model.encode(features))
    return {token.strip("<|>"): probability for token, probability in found}
