"""What the three kinds of scorer share: pictures as evidence for a question."""

from collections.abc import Sequence

import numpy as np

from framesel_jax.encoders.model import BATCHES_IN_FLIGHT, Model
from framesel_jax.evidence.base import Evidence, Part, Record, spans
from framesel_jax.storage import files
from framesel_jax.storage.cache import Arrays, Entry
from framesel_jax.storage.table import Table


class Pictures(Evidence):
    """A scorer. Its records give `scores` for each question and, if it has them, `features`."""

    truncate, has_cosines = False, True
    stage = "Encoding"

    def check(self, queries: Sequence[str]) -> None:
        """Refuses a query that the scorer cannot read, before any frame is decoded."""

    def calibrate(self, scores: np.ndarray, calibration: str) -> np.ndarray:
        """One video's raw `scores` [N] on the scale that selectors expect."""
        if calibration == "paper":
            return scores
        return min_max(scores)

    def channels(self, scores: np.ndarray) -> Arrays:
        """From one video's raw `scores` [N]: `pictures`, scaled by how much they have to say."""
        return {"pictures": min_max(scores), "cosine": scores}


def min_max(scores: np.ndarray) -> np.ndarray:
    """`scores` [N] scaled to [0, 1]; zeros if they are constant."""
    return np.asarray((scores - scores.min()) / (np.ptp(scores) or 1))


class ModelPictures(Pictures):
    """One of the built-in models."""

    concurrency = BATCHES_IN_FLIGHT

    def __init__(self, model: Model) -> None:
        self.model, self.name, self.identity = model, model.name, model.identity
        self.resize, self.batch_size, self.truncate = model.resize, model.batch_size, model.truncate

    @property
    def cache_key(self) -> str:
        return self.model.identity

    @property
    def provenance(self) -> str:
        return self.model.identity + self.model.head_identity

    def check(self, queries: Sequence[str]) -> None:
        self.model.check(queries)


class Matches(Record):
    """For a scorer that must see the frames again for each question: the scores are kept.

    Attributes:
      scores: a table for each query.
    """

    def __init__(
        self, entry: Entry | None, queries: Sequence[str], truncate: bool, features: bool = True
    ) -> None:
        super().__init__(entry, ["features"])
        self._features = features
        self.scores = {query: Table(entry, _column(query, truncate)) for query in queries}

    def missing(self, frames: np.ndarray) -> np.ndarray:
        tables = [*self.scores.values(), *[self.table] * self._features]
        return np.unique(np.concatenate([table.missing(frames) for table in tables]))

    def channels(self, frames: np.ndarray) -> Arrays:
        return self.table.get(frames) if self._features else {}

    def relevance(self, frames: np.ndarray, query: str) -> Arrays:
        return {"scores": self.scores[query].get(frames)["score"]}

    def unscored(self, frames: np.ndarray) -> list[str]:
        """The queries that lack a score at any of `frames`."""
        return [query for query, table in self.scores.items() if len(table.missing(frames))]

    def close(self) -> None:
        for table in self.scores.values():
            table.flush()
        super().close()


def _column(query: str, truncate: bool) -> str:
    # Version 1 of the cache scored a truncated query with its typography altered.
    mode = "as written" if truncate and not query.isascii() else truncate
    return f"scores-{files.fingerprint(query, mode)}"


def unscored(parts: Sequence[Part]) -> list[str]:
    """The queries that a batch must be scored for: those of all its videos."""
    asked = (query for record, frames in parts for query in record.unscored(frames))
    return list(dict.fromkeys(asked))


def distribute_scores(parts: Sequence[Part], queries: Sequence[str], scores: np.ndarray) -> None:
    """Gives each record its own queries' `scores` [Q, n] of its own frames."""
    for (record, frames), rows in zip(parts, spans(parts), strict=True):
        for query, row in zip(queries, scores, strict=True):
            if query in record.scores:
                record.scores[query].add(frames, score=row[rows])
