"""AKS (Tang et al., CVPR 2025)."""

import math
from typing import ClassVar

import jax
import jax.numpy as jnp
from jax import Array

from framesel_jax.core import greedy, loops, masked, segments
from framesel_jax.core.timeline import Timeline
from framesel_jax.selectors.base import Selector


class AKS(Selector):
    """Adaptive keyframe sampling: halve the video until a part has a clear peak.

    Unlike the original, the depth stops at log2(budget) and any shortfall is filled by score,
    so the whole budget is always used.

    Attributes:
      threshold: a part is a leaf if the mean of its top K exceeds its mean by more than this.
      max_depth: the most halvings.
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
            # Each frame carries the start and length of its part, and whether that is still open.
            start, length, undecided, chosen = state
            part = jnp.where(valid, start, size)
            by_part = best_first[jnp.argsort(part[best_first], stable=True)]
            place = jnp.zeros_like(positions).at[by_part].set(positions) - start
            top = segments.statistics(scores, jnp.where(place < count, part, size), size).mean
            lift = top - segments.statistics(scores, part, size).mean
            leaf = undecided & ((lift[start] > self.threshold) | (depth == deepest))
            chosen |= leaf & (place < count >> depth)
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
