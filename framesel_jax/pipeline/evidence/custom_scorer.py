"""A user's scorer as evidence. It can be any object with a `score` method, from any framework."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from framesel_jax.pipeline.cache import Cache
from framesel_jax.pipeline.evidence.base import Portion, Record, distribute
from framesel_jax.pipeline.evidence.scorer import (
    Matches,
    ScorerEvidence,
    distribute_scores,
    unscored,
)
from framesel_jax.questions.query import Query
from framesel_jax.support import plugins
from framesel_jax.support.arrays import checked
from framesel_jax.support.errors import InputError, check_batch_size
from framesel_jax.video.source import VideoSource


class Scorer(Protocol):
    """The interface of a user's own scorer, which rates how well frames match queries.

    Only `score` is required. A scorer may also have `embed`, which returns features for a batch of
    images; `identity`, a text that changes whenever its scores would, and turns caching on; `name`,
    which labels it in results; `batch_size`, the most frames in one call; and `resize`, a function
    that is applied to each decoded frame first.
    """

    def score(self, images: Any, queries: Any, /) -> Any:
        """Returns scores [Q, n] for a list of Q `queries` and the uint8 `images` [n, H, W, 3]."""


class CustomScorer(ScorerEvidence):
    """The evidence that runs a user's scorer, one call at a time. Its scores are min-max scaled."""

    def __init__(self, scorer: Scorer, batch_size: int | None) -> None:
        if not callable(getattr(scorer, "score", None)):
            raise InputError(
                f"a scorer must be a name or have score(images, queries); got {scorer!r}"
            )
        self.scorer, self._embed = scorer, getattr(scorer, "embed", None)
        self.name = str(getattr(scorer, "name", plugins.name_of(scorer)))
        self.identity = getattr(scorer, "identity", None)
        if not isinstance(self.identity, str | None):
            raise InputError(f"{self.name}.identity must be text, got {self.identity!r}")
        self.batch_size = batch_size or getattr(scorer, "batch_size", None) or self.batch_size
        check_batch_size(self.batch_size)
        self.resize = getattr(scorer, "resize", None)

    @property
    def provenance(self) -> str:
        return plugins.describe(self.scorer) if self.identity is None else self.identity

    def open_for(self, video: VideoSource, queries: Sequence[Query], cache: Cache | None) -> Record:
        return Matches(self.entry(video, cache), queries, False, features=bool(self._embed))

    def fill(self, parts: Sequence[Portion], images: Sequence[np.ndarray]) -> None:
        batch = np.stack(images)
        if queries := unscored(parts):
            asked = [query.text if query.image is None else query.image for query in queries]
            scores = self.scorer.score(batch, asked)
            shape = (len(queries), len(images))
            distribute_scores(parts, queries, checked(scores, shape, f"{self.name}.score"))
        if self._embed and any(len(record.table.missing(frames)) for record, frames in parts):
            features = checked(self._embed(batch), (len(images),), f"{self.name}.embed", 1)
            distribute(parts, features=features.reshape(len(images), -1))
