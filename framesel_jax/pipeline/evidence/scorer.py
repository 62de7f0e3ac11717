"""The base classes of scorers, the evidence that rates how well a frame matches a query."""

from collections.abc import Sequence

import numpy as np

from framesel_jax.core import channels, fusion, masked
from framesel_jax.encoders.scorer import BATCHES_IN_FLIGHT, PretrainedScorer
from framesel_jax.pipeline.cache import Entry
from framesel_jax.pipeline.evidence.base import Evidence, Portion, Record, spans
from framesel_jax.pipeline.frame_table import FrameTable
from framesel_jax.questions.query import Query
from framesel_jax.support import files
from framesel_jax.support.arrays import Arrays


class ScorerEvidence(Evidence):
    """The base class of scorers. Their records give `scores` for a query, and often `features`."""

    CHANNEL, WEIGHT = channels.PICTURES, fusion.WEIGHTS[channels.PICTURES]
    truncate, has_cosines = False, True
    stage = "Encoding"

    def check(self, query: Query) -> None:
        """Refuses a query that the scorer cannot read, before any frame is decoded."""

    def calibrate(self, scores: np.ndarray, calibration: str) -> np.ndarray:
        """Returns one video's raw `scores` [N] on the scale that selectors expect."""
        return scores if calibration == "paper" else masked.min_max(scores)

    def unit(self, scores: np.ndarray) -> float:
        """Returns the difference in raw `scores` [N] that equals 1 in the scorer's channel."""
        return float(np.ptp(scores)) or 1.0

    def strength(self, scores: np.ndarray) -> np.ndarray:
        """Returns the raw `scores` [N] scaled so that a value below 1 is a weak match."""
        return np.asarray(2 * masked.min_max(scores))

    def channels(self, scores: np.ndarray) -> Arrays:
        """Returns the scorer's channels [N], given one video's raw `scores` [N].

        `CHANNEL` is scaled to between 0 and 1 for fusion. A subclass may keep it lower where the
        scores say little. The channel `cosine`, if there is one, holds the raw scores.
        """
        return {self.CHANNEL: masked.min_max(scores), channels.COSINE: scores}


class PretrainedEvidence(ScorerEvidence):
    """A scorer that runs one of the built-in pretrained models."""

    concurrency = BATCHES_IN_FLIGHT

    def __init__(self, model: PretrainedScorer) -> None:
        self.model, self.name, self.identity = model, model.name, model.identity
        self.resize, self.batch_size, self.truncate = model.resize, model.batch_size, model.truncate

    @property
    def cache_key(self) -> str:
        return self.model.identity

    @property
    def provenance(self) -> str:
        return self.model.identity + self.model.head_identity

    def check(self, query: Query) -> None:
        self.model.check(query.prompt)


class Matches(Record):
    """The record of a scorer that must process the frames again for each new query.

    It has a table of scores for each query, and a table of features if `features` is true.
    """

    def __init__(
        self, entry: Entry | None, queries: Sequence[Query], truncate: bool, features: bool = True
    ) -> None:
        super().__init__(entry, ["features"])
        self.tables = {query: FrameTable(entry, _column(query, truncate)) for query in queries}
        self._features = features

    def missing(self, frames: np.ndarray) -> np.ndarray:
        lacking = [table.missing(frames) for table in self.tables.values()]
        if self._features:
            lacking.append(self.table.missing(frames))
        return np.unique(np.concatenate(lacking))

    def channels(self, frames: np.ndarray) -> Arrays:
        return self.table.get(frames) if self._features else {}

    def scores(self, frames: np.ndarray, query: Query) -> np.ndarray:
        """Returns the raw scores [n] of `frames` for `query`."""
        return self.tables[query].get(frames)["score"]

    def unscored(self, frames: np.ndarray) -> list[Query]:
        """Returns the queries that lack a score for any of the `frames`."""
        return [query for query, table in self.tables.items() if len(table.missing(frames))]

    def flush(self) -> None:
        for table in self.tables.values():
            table.flush()
        super().flush()


def _column(query: Query, truncate: bool) -> str:
    """Returns the name under which a cache entry stores the scores for `query`."""
    # Truncating also leaves a query's typography as it is, which matters only outside ASCII.
    mode = "as written" if truncate and not query.text.isascii() else truncate
    return f"scores-{files.fingerprint(query.key, mode)}"


def unscored(parts: Sequence[Portion]) -> list[Query]:
    """Returns the queries, from all the videos in a batch, that still lack scores for it."""
    lacking = (query for record, frames in parts for query in record.unscored(frames))
    return list(dict.fromkeys(lacking))


def distribute_scores(parts: Sequence[Portion], queries: list[Query], scores: np.ndarray) -> None:
    """Stores a batch's `scores` [Q, n], giving each record those for its queries and its frames."""
    for (record, frames), rows in zip(parts, spans(parts), strict=True):
        for query, row in zip(queries, scores, strict=True):
            if query in record.tables:
                record.tables[query].add(frames, score=row[rows])
