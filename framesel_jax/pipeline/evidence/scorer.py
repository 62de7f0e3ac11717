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
    """The base class through which the pipeline runs a scorer, which rates frames against a query.

    The record that it opens for a video gives the frames' `scores` for a query, and often their
    `features`. Its methods convert those raw scores to the scales that selectors and fusion use.
    """

    CHANNEL, WEIGHT = channels.PICTURES, fusion.WEIGHTS[channels.PICTURES]
    truncate, has_cosines = False, True
    stage = "Encoding"

    def check(self, query: Query) -> None:
        """Refuses a query that the scorer cannot read, before any frame is decoded."""

    def calibrate(self, scores: np.ndarray, calibration: str) -> np.ndarray:
        """Returns one video's raw `scores` [N] on the scale that selectors expect.

        By default they are scaled to between 0 and 1. If `calibration` is "paper", they are treated
        as the WFS-SB authors do, which in this base class leaves them unchanged.
        """
        return scores if calibration == "paper" else masked.min_max(scores)

    def unit(self, scores: np.ndarray) -> float:
        """Returns the raw score difference that equals 1 on the scale on which channels are fused.

        By default it is the range of one video's raw `scores` [N]. It is used to express what
        matching speech or screen text adds to a frame in the scorer's own units.
        """
        return float(np.ptp(scores)) or 1.0

    def strength(self, scores: np.ndarray) -> np.ndarray:
        """Rescales one video's raw `scores` [N] so that a frame below 1 matches the query poorly.

        It is used to flag picks as weak matches. By default, the lower half of the range is below
        1.
        """
        return np.asarray(2 * masked.min_max(scores))

    def channels(self, scores: np.ndarray) -> Arrays:
        """Returns the channels [N] that the scorer adds to a timeline, from its raw `scores` [N].

        The one named `self.CHANNEL` holds the scores scaled to between 0 and 1, for fusion with
        other channels such as speech. A subclass may keep it below 1 if the scores hardly differ
        between frames. The one named "cosine", if there is one, holds the raw scores.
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
        """Returns this video's queries that lack a score for any of the frame numbers `frames`."""
        return [query for query, table in self.tables.items() if len(table.missing(frames))]

    def flush(self) -> None:
        for table in self.tables.values():
            table.flush()
        super().flush()


def _column(query: Query, truncate: bool) -> str:
    """Returns the name of the table in a cache entry that holds the frames' scores for `query`.

    `truncate` is whether the scorer cuts a long query to fit its text encoder. It is part of the
    name because it can change the scores.
    """
    # Truncating also leaves a query's typography as it is, which matters only outside ASCII.
    mode = "as written" if truncate and not query.text.isascii() else truncate
    return f"scores-{files.fingerprint(query.key, mode)}"


def unscored(parts: Sequence[Portion]) -> list[Query]:
    """Returns the distinct queries that a batch of frames must still be scored against.

    `parts` has one (record, frame numbers) pair for each video in the batch. A query is included if
    its video's record lacks its score for any of those frames.
    """
    lacking = (query for record, frames in parts for query in record.unscored(frames))
    return list(dict.fromkeys(lacking))


def distribute_scores(parts: Sequence[Portion], queries: list[Query], scores: np.ndarray) -> None:
    """Stores the `scores` [Q, n] of n frames for Q `queries` in the records of the frames' videos.

    `parts` has one (record, frame numbers) pair for each video, in the order of the n frames. A
    record gets only the scores of its own frames, for the queries that were asked of its video.
    """
    for (record, frames), rows in zip(parts, spans(parts), strict=True):
        for query, row in zip(queries, scores, strict=True):
            if query in record.tables:
                record.tables[query].add(frames, score=row[rows])
