"""Matching of a question to passages of text by sentence embeddings, which finds paraphrases."""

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

# A passage with the first cosine to the question, or less, is taken to be unrelated to it. One with
# the second cosine, or more, is taken to be clearly related.
UNRELATED, RELATED = 0.3, 0.5
_log = logging.getLogger(__name__)


class Reader:
    """A sentence encoder that is loaded on first use, and whose embeddings are cached.

    Args:
      name: a hub id, a folder, or "none" for no encoder.
      cache: where the embeddings of passages are kept, or None.
      needed: whether it is an error if the model cannot be loaded. Otherwise a warning is logged,
        and text is matched by its words alone.
    """

    def __init__(self, name: str, cache: Cache | None, needed: bool) -> None:
        self._name, self._cache, self._needed = name, cache, needed
        self._loading = threading.Lock()

    @property
    def encoder(self) -> SentenceEncoder | None:
        """The sentence encoder, or None if it is switched off or could not be loaded."""
        with self._loading:
            return self._encoder

    @property
    def identity(self) -> str:
        """The text that identifies the encoder's version, or "" if there is no encoder."""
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
        """Returns the embeddings [n, D] of the passages `texts`, or [n, 0] without an encoder."""
        if not (texts and self.encoder):
            return np.zeros((len(texts), 0), np.float32)
        key = [self.encoder.identity, files.fingerprint(texts)]
        entry = None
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
    """Matches questions to the passages `texts` by meaning, so that paraphrases are found.

    The subtitles and the screen text each use one. The passages' sentence embeddings are computed
    by the `reader`, a sentence encoder, when a question first needs them.
    """

    def __init__(self, reader: Reader, texts: Sequence[str]) -> None:
        self._reader, self._texts = reader, list(texts)
        self._spelled = spelled(" ".join(texts))

    @functools.cached_property
    def _features(self) -> np.ndarray:
        return self._reader.embed(self._texts)

    def match(self, query: str) -> np.ndarray:
        """Returns how closely each passage matches the `query` in meaning, as [n] from 0 to 1.

        A passage gets 0 if its cosine is at or below both the mean cosine and `UNRELATED`. The best
        passage gets 1 if it is clearly related to the query. If the query occurs word for word in
        the passages, all get 0, so that the exact quotation decides.
        """
        if not query or spelled(query) in self._spelled or not self._features.size:
            return np.zeros(len(self._texts), np.float32)
        assert self._reader.encoder
        cosines = self._features @ self._reader.encoder.question(query)
        baseline = min(cosines.mean(), UNRELATED)
        above = np.maximum(cosines - baseline, 0)
        return np.asarray(above / (above.max() or 1) * sureness(cosines.max()), np.float32)


def sureness(cosines: np.ndarray) -> np.ndarray:
    """Returns how sure it is, from 0 to 1, that each passage of text is related to a question.

    `cosines` compare their sentence embeddings. The result rises linearly from 0 at a cosine of
    `UNRELATED` (0.3) to 1 at `RELATED` (0.5).
    """
    return np.asarray(np.clip((cosines - UNRELATED) / (RELATED - UNRELATED), 0, 1))


def combined(by_words: np.ndarray, by_meaning: np.ndarray) -> np.ndarray:
    """Merges two curves [N] of how well speech or screen text matches a question into one.

    `by_words` comes from the words that they share, and `by_meaning` from sentence embeddings.
    Where words match, a match in meaning raises the result. The best matches by meaning also count
    on their own, with more weight when the words match poorly everywhere. The result's maximum is
    the higher of the two curves' maxima.
    """
    words_peak = by_words.max(initial=0)
    sharpened = by_meaning * (by_meaning / (by_meaning.max(initial=0) or 1)) ** 2
    total = by_words * (1 + 2 * by_meaning) + (1.25 - words_peak) * sharpened
    peak = max(words_peak, by_meaning.max(initial=0))
    return np.asarray(total * (peak / (total.max(initial=0) or 1)), np.float32)


def spelled(text: str) -> str:
    """Returns the words of `text` joined by single spaces, with a space at each end.

    If one such result is a substring of another, the first text occurs word for word in the second.
    """
    return f" {' '.join(token for token in tokens(text) if token not in NOT_WORDS)} "


def over_time(spans: Sequence[Line], values: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Turns one value for each timed passage into a curve [N] over the ascending `times` [N].

    Each time gets the weighted mean of the `values` of the `spans` that contain it, give or take
    half a second. A time that lies in no span gets 0.
    """
    total, weights = np.zeros((2, len(times)), np.float32)
    edges = np.searchsorted(times, [(span.start - 0.5, span.end + 0.5) for span in spans])
    for (first, last), span, value in zip(edges, spans, values, strict=True):
        inside = times[first:last]
        # Where passages overlap, each has the most weight near its middle.
        weight = 1 + np.minimum(inside - span.start, span.end - inside)
        total[first:last] += weight * value
        weights[first:last] += weight
    return np.asarray(total / np.maximum(weights, 1e-6))
