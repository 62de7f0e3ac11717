"""Sparse sampling, which encodes a few typical frames and then more near the relevant ones."""

from collections.abc import Mapping, Sequence

import numpy as np

from framesel_jax.core import masked
from framesel_jax.pipeline.engine.plan import Plan
from framesel_jax.pipeline.engine.video_state import Need, Steps
from framesel_jax.pipeline.evidence.thumbnails import COLOURS
from framesel_jax.pipeline.sampling import runs
from framesel_jax.pipeline.sampling.base import Sampler
from framesel_jax.pipeline.sampling.thresholds import THRESHOLDS
from framesel_jax.questions.query import Query


class Sparse(Sampler):
    """The sampler that encodes only a limited number of the candidates for each question.

    It encodes typical frames from all over the video, and then more near those that prove relevant.
    The limit is the fraction of the candidates that the setting `share` gives, or more for a very
    short video or a large budget.
    """

    LETS_METHODS_PROBE = PER_QUESTION = True
    _typical_positions: Mapping[tuple[int, int], np.ndarray] = {}

    def plan(self, queries: Sequence[Query]) -> Steps[Plan]:
        builder, candidates = self.builder, self.candidates
        share = int(self.sampling.share * len(candidates))
        allowance = max(share, 2 * self.budget, THRESHOLDS.least_sparse)
        if allowance >= len(candidates) or not builder.scorer:
            return Plan.encoding_all(candidates)
        # Up to `budget` of the allowance is reserved for scoring picks that were not yet encoded.
        free = allowance - self.budget
        first = min(int(THRESHOLDS.first_pass * allowance), free)
        scored, thumbnails = yield from self._typical(candidates, first)
        for passes_left in range(THRESHOLDS.refinements, 0, -1):
            yield builder.need(candidates[scored])
            raw = builder.raw_scores(candidates[scored], [p for q in queries for p in q.prompts])
            relevance = np.max([masked.min_max(row) for row in raw], axis=0)
            more = refine(thumbnails, scored, relevance, (free - len(scored)) // passes_left)
            scored = np.union1d(scored, more)
        return Plan(candidates, scored[runs.nearest_scored(thumbnails, scored)[0]], {})

    def spread(self, count: int) -> Steps[np.ndarray]:
        candidates = self.window.candidates(count)
        typical, _ = yield from self._typical(candidates, count)
        return np.asarray(candidates[typical])

    def _typical(self, candidates: np.ndarray, count: int) -> Steps[tuple[np.ndarray, np.ndarray]]:
        """Splits the frame numbers `candidates` into `count` runs of consecutive similar frames.

        Returns the position in `candidates` of each run's most typical frame, and the flattened
        thumbnails [N, 192] of all of them. This is a generator, which first yields a request that
        the caller make those thumbnails.
        """
        yield Need(candidates, [COLOURS], self.builder.picture_evidence)
        thumbnails = self.builder.state.record(COLOURS).channels(candidates)["colour"]
        # The runs are the same for every question, so they are computed once.
        if (key := (len(candidates), count)) not in self._typical_positions:
            self._typical_positions = {
                key: runs.representatives(thumbnails, runs.run_starts(thumbnails, count))
            }
        return self._typical_positions[key], thumbnails


def refine(
    thumbnails: np.ndarray, scored: np.ndarray, relevance: np.ndarray, count: int
) -> np.ndarray:
    """Returns the positions of up to `count` more candidates to encode, the most promising first.

    A candidate is promising if it looks unlike the scored candidates just before and after it, and
    one of those two is relevant to the question.

    Args:
      thumbnails: [N, A] the thumbnail of each candidate.
      scored: [n] the ascending positions of the candidates that have been scored.
      relevance: [n] the relevance of those candidates.
    """
    representative, difference = runs.nearest_scored(thumbnails, scored)
    scaled = masked.min_max(relevance)
    gap = np.searchsorted(scored, np.arange(len(thumbnails)))
    beside = np.maximum(np.pad(scaled, (1, 0)), np.pad(scaled, (0, 1)))[gap]
    priority = np.sqrt(difference) * (0.05 + beside**2)
    best_first = np.argsort(-priority, kind="stable")[: len(thumbnails) - len(scored)]
    # Candidates that lie between the same two scored frames and share a representative are much
    # alike, so only one of them is encoded in each pass.
    leaders = np.unique((gap + representative)[best_first], return_index=True)[1]
    return best_first[np.sort(leaders)[:count]]
