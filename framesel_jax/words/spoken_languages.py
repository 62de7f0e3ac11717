"""Finds the language of each utterance in a recording.

Whisper would otherwise translate all the speech into the first language that it detects.
"""

import collections
from collections.abc import Sequence
from typing import Any

import numpy as np

from framesel_jax.video.tracks import SAMPLE_RATE
from framesel_jax.words.voices import UTTERANCE_SECONDS

# The penalty, in nats, for a change of language between utterances. It keeps an accent or a name
# from passing for another language.
CHANGE_COST = 1.0
# An utterance's probabilities are raised to LEAST_PROBABILITY before their logarithm is taken. A
# language other than the main one must have the probability LIKELY on its utterances joined.
LEAST_PROBABILITY, LIKELY = 0.01, 0.25
# The log probabilities of an utterance that is shorter than this are scaled down in proportion.
SURE_SECONDS = 3.0
# The length of Whisper's input window.
WINDOW_SECONDS = 30


def by_language(
    model: Any, sound: np.ndarray, utterances: Sequence[slice]
) -> dict[str, list[slice]]:
    """Groups the `utterances` by the code of the language that the faster-whisper `model` detects.

    The utterances are slices of `sound`, the samples [n] of one channel at 16 kHz.
    """
    if not model.model.is_multilingual:
        return {"en": list(utterances)}
    detected = [_probabilities(model, sound[each], UTTERANCE_SECONDS) for each in utterances]
    codes = list(detected[0])
    probabilities = np.array([[each[code] for code in codes] for each in detected])
    weights = [min(1, len(sound[each]) / SAMPLE_RATE / SURE_SECONDS) for each in utterances]
    evidence = np.log(np.maximum(probabilities, LEAST_PROBABILITY)) * np.array(weights)[:, None]
    groups = collections.defaultdict(list)
    for place, utterance in zip(viterbi_languages(evidence), utterances, strict=True):
        groups[codes[place]].append(utterance)
    return _confirmed(model, sound, groups)


def viterbi_languages(evidence: np.ndarray) -> list[int]:
    """Returns the index of the likeliest language of each of U consecutive stretches of speech.

    `evidence` [U, L] holds the log probability of each of L languages for each stretch. The Viterbi
    algorithm finds the sequence with the highest total, where every change of language subtracts
    `CHANGE_COST`, so that an accent or a name does not pass for another language.
    """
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
    """Regroups a recording's utterances by language, after checking each minor language again.

    `groups` maps a language's code to its utterances, which are slices of the audio samples
    `sound`. For each language but the one with the most speech, the Whisper `model` hears its
    utterances joined together. The language is kept if it is likely, and more so than the kept
    languages that have more speech. Otherwise its utterances go to the likeliest of those.
    """
    joined = {code: np.hstack([sound[each] for each in group]) for code, group in groups.items()}
    main, *others = sorted(groups, key=lambda code: -len(joined[code]))
    kept = {main: groups[main]}
    for code in others:
        detected = _probabilities(model, joined[code], WINDOW_SECONDS)
        best = max([*kept, code] if detected[code] >= LIKELY else kept, key=detected.__getitem__)
        kept[best] = kept.get(best, []) + groups[code]
    return kept


def _probabilities(model: Any, sound: np.ndarray, seconds: int) -> dict[str, float]:
    """Returns the probability of each spoken language, by code, in the first `seconds` of `sound`.

    `sound` holds audio samples at 16 kHz, and `model` is a faster-whisper model. Listening to less
    than Whisper's usual 30 seconds takes far less computation.
    """
    window = np.zeros(seconds * SAMPLE_RATE, np.float32)
    window[: len(sound)] = sound[: len(window)]
    features = model.feature_extractor(window)[:, :-1]
    (found,) = model.model.detect_language(model.encode(features))
    return {token.strip("<|>"): probability for token, probability in found}
