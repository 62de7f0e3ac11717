"""BLIP and BLIP-2 as scorers. The ViT encodes a frame once for all the questions on its video."""

import itertools
from collections.abc import Sequence

import numpy as np

from framesel_jax.core.padding import fill_batch
from framesel_jax.encoders.scorer import PretrainedScorer
from framesel_jax.pipeline.cache import Cache, Entry
from framesel_jax.pipeline.evidence.base import Portion, Record, distribute, spans
from framesel_jax.pipeline.evidence.scorer import (
    Matches,
    PretrainedEvidence,
    distribute_scores,
    unscored,
)
from framesel_jax.questions.query import Query
from framesel_jax.support.arrays import Arrays
from framesel_jax.video.source import VideoSource

# One video's ViT tokens may fill only this share of the cache, which leaves room for its scores.
TOKEN_ROOM = 0.9


class TokenMatches(Matches):
    """One video's scores from an image-text matching (ITM) model such as BLIP-2, for each question.

    If the output tokens of the model's vision transformer are cached for a frame, a new question is
    scored from them without decoding the frame.
    """

    def __init__(
        self, entry: Entry | None, model: PretrainedScorer, queries: Sequence[Query]
    ) -> None:
        super().__init__(entry, queries, model.truncate)
        self._model = model
        self.texts = dict(zip(queries, model.encode_queries(queries), strict=True))

    def missing(self, frames: np.ndarray) -> np.ndarray:
        wanted = set(super().missing(frames).tolist())
        rows = (
            (index, tokens.view(self._model.precision.floats))
            for shard in (self.entry.read("tokens") if self.entry and wanted else ())
            for index, tokens in zip(shard["index"].tolist(), shard["tokens"], strict=True)
            if index in wanted
        )
        while batch := dict(itertools.islice(rows, self._model.batch_size)):
            tokens = fill_batch(list(batch.values()), self._model.batch_size)
            _match(self._model, [(self, np.array(list(batch)))], tokens)
        return super().missing(frames)


class ITM(PretrainedEvidence):
    """A scorer that runs an image-text matching (ITM) model, BLIP or BLIP-2, on the frames.

    The model gives the probability that a frame matches a text, which selectors get unscaled.
    """

    has_cosines = False

    @property
    def cache_key(self) -> str:
        # The suffix keeps out cached scores that came from logits rounded to bfloat16, which are
        # stored under the identity alone.
        return self.model.identity + ("" if self.model.dtype == "float32" else " float32 logits")

    def open_for(self, video: VideoSource, queries: Sequence[Query], cache: Cache | None) -> Record:
        return TokenMatches(self.entry(video, cache), self.model, queries)

    def fill(self, parts: Sequence[Portion], images: Sequence[np.ndarray]) -> None:
        features, tokens = self.model.encode_images(images)
        _match(self.model, parts, tokens)
        distribute(parts, features=features)
        for (record, frames), rows in zip(parts, spans(parts), strict=True):
            if record.entry and record.entry.cache.tokens:
                # Tokens are stored as bytes, because safetensors' NumPy reader has no bfloat16.
                data = np.ascontiguousarray(tokens)[rows].view(np.uint8)
                record.entry.write("tokens", {"index": frames, "tokens": data}, TOKEN_ROOM)

    def channels(self, scores: np.ndarray) -> Arrays:
        return {self.CHANNEL: scores}

    def unit(self, scores: np.ndarray) -> float:
        return 1.0

    def strength(self, scores: np.ndarray) -> np.ndarray:
        return 2 * scores

    def calibrate(self, scores: np.ndarray, calibration: str) -> np.ndarray:
        return scores


def _match(model: PretrainedScorer, parts: Sequence[Portion], tokens: np.ndarray) -> None:
    """Scores a batch of frames against the queries that still need it, and stores the scores.

    Args:
      model: an image-text matching model, such as BLIP-2.
      parts: one (record, frame numbers) pair for each video in the batch, in the batch's order. A
        record holds its video's queries, and receives their scores.
      tokens: the output of the model's vision transformer for each frame of the batch.
    """
    texts = {query: text for record, _ in parts for query, text in record.texts.items()}
    queries = unscored(parts)
    distribute_scores(parts, queries, model.compare(tokens, [texts[query] for query in queries]))
