"""Sparse sampling: a few typical frames, then more beside those that prove relevant."""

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
    """Each question has an allowance of frames. Tiny videos and large budgets get more."""

    LETS_METHODS_PROBE = PER_QUESTION = True
    _known: Mapping[tuple[int, int], np.ndarray] = {}

    def plan(self, queries: Sequence[Query]) -> Steps[Plan]:
        builder, candidates = self.builder, self.candidates
        share = int(self.sampling.share * len(candidates))
        allowance = max(share, 2 * self.budget, THRESHOLDS.least_sparse)
        if allowance >= len(candidates) or not builder.scorer:
            return Plan.encoding_all(candidates)
        # Picks that need a score of their own may use up to `budget` of the allowance.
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
        """The position of one candidate in each of `count` runs, and every one's thumbnail."""
        yield Need(candidates, [COLOURS], self.builder.looking)
        thumbnails = self.builder.state.record(COLOURS).channels(candidates)["colour"]
        if (key := (len(candidates), count)) not in self._known:  # Every question asks the same.
            self._known = {
                key: runs.representatives(thumbnails, runs.run_starts(thumbnails, count))
            }
        return self._known[key], thumbnails


def refine(
    thumbnails: np.ndarray, scored: np.ndarray, relevance: np.ndarray, count: int
) -> np.ndarray:
    """Up to `count` more frames to encode, given the `relevance` of those `scored` so far.

    A frame is worth encoding if it differs from its stand-in and lies beside a relevant frame.
    """
    representative, difference = runs.nearest_scored(thumbnails, scored)
    scaled = masked.min_max(relevance)
    gap = np.searchsorted(scored, np.arange(len(thumbnails)))
    beside = np.maximum(np.pad(scaled, (1, 0)), np.pad(scaled, (0, 1)))[gap]
    priority = np.sqrt(difference) * (0.05 + beside**2)
    best_first = np.argsort(-priority, kind="stable")[: len(thumbnails) - len(scored)]
    # Frames between the same two scored ones tell much the same, so one of them goes per pass.
    leaders = np.unique((gap + representative)[best_first], return_index=True)[1]
    return best_first[np.sort(leaders)[:count]]
