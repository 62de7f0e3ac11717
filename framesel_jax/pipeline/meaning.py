"""Matching a question against passages by what they mean, where their words differ."""

import functools
import logging
import threading
from collections.abc import Sequence

import numpy as np

from framesel_jax.encoders.sentences import SentenceEncoder
from framesel_jax.pipeline.cache import Cache
from framesel_jax.support import files
from framesel_jax.support.errors import ModelError
from framesel_jax.support.startup_cache import NOTHING_KEPT
from framesel_jax.words.lines import Line
from framesel_jax.words.terms import NOT_WORDS, tokens

# A best cosine this low says nothing, and one this high is as sure as meaning gets.
UNRELATED, RELATED = 0.3, 0.5
_log = logging.getLogger(__name__)


class Reader:
    """The sentence encoder that is named, loaded on first use, with its results in the `cache`.

    Args:
      needed: whether a model that cannot be had is an error. Otherwise words alone are matched.
    """

    def __init__(self, name: str, cache: Cache | None, needed: bool) -> None:
        self._name, self._cache, self._needed = name, cache, needed
        self._loading = threading.Lock()

    @property
    def encoder(self) -> SentenceEncoder | None:
        """The model, if there is one."""
        with self._loading:
            return self._encoder

    @property
    def identity(self) -> str:
        """That of the model, or "" if there is none."""
        return self.encoder.identity if self.encoder else ""

    @functools.cached_property
    def _encoder(self) -> SentenceEncoder | None:
        if self._name == "none":
            return None
        try:
            return SentenceEncoder(self._name, self._cache.startup if self._cache else NOTHING_KEPT)
        except ModelError as error:
            if self._needed:
                raise
            _log.warning("paraphrases are not matched: %s", error)
            return None

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """[n, D] for passages; [n, 0] without a model."""
        if not (texts and self.encoder):
            return np.zeros((len(texts), 0), np.float32)
        key, entry = [self.encoder.identity, files.fingerprint(texts)], None
        if self._cache:
            entry = self._cache.entry(key, f"{len(texts)} passages", self._name)
            for shard in entry.read("passages"):
                return shard["features"]
        features = self.encoder.passages(texts)
        if entry:
            entry.write("passages", {"features": features})
            entry.cache.trim(entry.bytes_written)
        return features


class Meaning:
    """What some `texts` mean. They are encoded when a question first needs it."""

    def __init__(self, reader: Reader, texts: Sequence[str]) -> None:
        self._reader, self._texts = reader, list(texts)
        self._spelled = spelled(" ".join(texts))

    @functools.cached_property
    def _features(self) -> np.ndarray:
        return self._reader.embed(self._texts)

    def match(self, query: str) -> np.ndarray:
        """[n] 1 at the best text if it is surely related, and 0 from the mean one down.

        A query that is there word for word gets zeros, so that the quotation wins.
        """
        if not query or spelled(query) in self._spelled or not self._features.size:
            return np.zeros(len(self._texts), np.float32)
        assert self._reader.encoder
        cosines = self._features @ self._reader.encoder.question(query)
        usual = min(cosines.mean(), UNRELATED)
        above = np.maximum(cosines - usual, 0)
        return np.asarray(above / (above.max() or 1) * sureness(cosines.max()), np.float32)


def sureness(cosines: np.ndarray) -> np.ndarray:
    """From 0 for an unrelated text to 1."""
    return np.asarray(np.clip((cosines - UNRELATED) / (RELATED - UNRELATED), 0, 1))


def combined(by_words: np.ndarray, by_meaning: np.ndarray) -> np.ndarray:
    """[N] both curves as one, whose peak is that of the surer.

    Meaning chooses among the places where words match, and adds its own best, more so if those
    are unsure.
    """
    sure = by_words.max(initial=0)
    best = by_meaning * (by_meaning / (by_meaning.max(initial=0) or 1)) ** 2
    total = by_words * (1 + 2 * by_meaning) + (1.25 - sure) * best
    peak = max(sure, by_meaning.max(initial=0))
    return np.asarray(total * (peak / (total.max(initial=0) or 1)), np.float32)


def spelled(text: str) -> str:
    """Its words alone, each between spaces."""
    return f" {' '.join(token for token in tokens(text) if token not in NOT_WORDS)} "


def over_time(spans: Sequence[Line], values: np.ndarray, times: np.ndarray) -> np.ndarray:
    """[N] at the ascending `times`, the mean of the `values` of the `spans` that hold each."""
    total, weights = np.zeros((2, len(times)), np.float32)
    edges = np.searchsorted(times, [(span.start - 0.5, span.end + 0.5) for span in spans])
    for (first, last), span, value in zip(edges, spans, values, strict=True):
        inside = times[first:last]
        # A passage speaks most for its middle.
        weight = 1 + np.minimum(inside - span.start, span.end - inside)
        total[first:last] += weight * value
        weights[first:last] += weight
    return np.asarray(total / np.maximum(weights, 1e-6))
