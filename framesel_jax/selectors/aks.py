"""The baseline AKS, adaptive keyframe sampling (Tang et al., CVPR 2025)."""

import math
from typing import ClassVar

import jax
import jax.numpy as jnp
from jax import Array

from framesel_jax.core import greedy, loops, masked, segments
from framesel_jax.core.timeline import Timeline
from framesel_jax.selectors.base import Selector


class AKS(Selector):
    """Adaptive keyframe sampling, which halves the video until each part has a clear peak.

    For a budget of K, a part that results from d halvings gets its K / 2^d best frames, rounded
    down. Unlike in the original, the depth stops at log2(K) and any shortfall is filled by score,
    so the whole budget is always used.

    Attributes:
      threshold: a part is not halved further if the mean of its K best min-max scaled scores
        exceeds the mean of all its scores by more than this.
      max_depth: the largest number of halvings.
    """

    threshold: float = 0.8
    max_depth: float = 5.0

    RANGES: ClassVar = {"max_depth": (0, math.inf)}
    READS: ClassVar = {"scores"}

    def ranks(self, timeline: Timeline, count: Array) -> Array:
        size, valid = timeline.size, timeline.valid
        positions = jnp.arange(size)
        scores = masked.min_max(timeline.clean("scores"), valid)
        deepest = jnp.minimum(jnp.int32(self.max_depth), 31 - jax.lax.clz(count))
        best_first = jnp.argsort(jnp.where(valid, -scores, jnp.inf), stable=True)

        def visit(depth: Array, state: tuple[Array, ...]) -> tuple[Array, ...]:
            # For each frame, the state holds the start and length of its part, whether that part
            # may still be halved, and whether the frame is chosen.
            start, length, undecided, chosen = state
            part = jnp.where(valid, start, size)
            by_part = best_first[jnp.argsort(part[best_first], stable=True)]
            rank_in_part = jnp.zeros_like(positions).at[by_part].set(positions) - start
            top_mean = segments.statistics(
                scores, jnp.where(rank_in_part < count, part, size), size
            ).mean
            lift = top_mean - segments.statistics(scores, part, size).mean
            leaf = undecided & ((lift[start] > self.threshold) | (depth == deepest))
            chosen |= leaf & (rank_in_part < count >> depth)
            half = length // 2
            right = positions >= start + half
            start = jnp.where(right, start + half, start)
            length = jnp.where(right, length - half, half)
            return start, length, undecided & ~leaf, chosen

        whole = (jnp.zeros_like(positions), jnp.full(size, timeline.length, jnp.int32))
        start: tuple[Array, ...] = (*whole, valid, jnp.zeros(size, bool))
        chosen = loops.fori_loop(0, deepest + 1, visit, start)[3]
        ranks = greedy.fill_by_score(greedy.no_picks(size), scores, chosen, chosen.sum())
        return greedy.fill_by_score(ranks, scores, valid, count)
