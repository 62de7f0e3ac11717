"""Sparse sampling: a few typical frames, then more beside those that prove relevant."""

from collections.abc import Sequence

import numpy as np

from framesel_jax.core import masked
from framesel_jax.engine.plan import Plan
from framesel_jax.engine.video_state import Need, Steps
from framesel_jax.evidence.thumbnails import CUE_THUMBNAILS
from framesel_jax.questions.query import Query
from framesel_jax.sampling import runs
from framesel_jax.sampling.dense import Sampler
from framesel_jax.sampling.thresholds import THRESHOLDS


class Sparse(Sampler):
    """Each question has an allowance of frames. Tiny videos and large budgets get more."""

    LETS_METHODS_PROBE = PER_QUESTION = True

    def plan(self, queries: Sequence[Query]) -> Steps[Plan]:
        builder, candidates = self.builder, self.candidates
        share = int(self.sampling.share * len(candidates))
        allowance = max(share, 2 * self.budget, THRESHOLDS.least_sparse)
        if allowance >= len(candidates) or not builder.scorer:
            return Plan.encoding_all(candidates)
        # Picks that need a score of their own may use up to `budget` of the allowance.
        free = allowance - self.budget
        thumbnails = yield from self._scan(candidates)
        scored = runs.representatives(thumbnails, min(int(THRESHOLDS.first_pass * allowance), free))
        for passes_left in range(THRESHOLDS.refinements, 0, -1):
            yield builder.need(candidates[scored])
            raw = builder.raw_scores(candidates[scored], queries)
            relevance = np.max([masked.min_max(row) for row in raw], axis=0)
            more = refine(thumbnails, scored, relevance, (free - len(scored)) // passes_left)
            scored = np.union1d(scored, more)
        return Plan(candidates, scored[runs.stand_ins(thumbnails, scored)[0]], {})

    def spread(self, count: int) -> Steps[np.ndarray]:
        candidates = self.window.candidates(count)
        thumbnails = yield from self._scan(candidates)
        return np.asarray(candidates[runs.representatives(thumbnails, count)])

    def _scan(self, candidates: np.ndarray) -> Steps[np.ndarray]:
        yield Need(candidates, [CUE_THUMBNAILS], self.builder.looking)
        return self.builder.state.record(CUE_THUMBNAILS).channels(candidates)["colour"]


def refine(
    thumbnails: np.ndarray, scored: np.ndarray, relevance: np.ndarray, count: int
) -> np.ndarray:
    """Up to `count` more frames to encode, given the `relevance` of those `scored` so far.

    A frame is worth encoding if it differs from its stand-in and lies beside a relevant frame.
    """
    stand_in, difference = runs.stand_ins(thumbnails, scored)
    scaled = masked.min_max(relevance)
    gap = np.searchsorted(scored, np.arange(len(thumbnails)))
    beside = np.maximum(np.pad(scaled, (1, 0)), np.pad(scaled, (0, 1)))[gap]
    priority = np.sqrt(difference) * (0.05 + beside**2)
    best_first = np.argsort(-priority, kind="stable")[: len(thumbnails) - len(scored)]
    # Frames between the same two scored ones tell much the same, so one of them goes per pass.
    leaders = np.unique((gap + stand_in)[best_first], return_index=True)[1]
    return best_first[np.sort(leaders)[:count]]
