"""MEC's position-adaptive greedy ranking."""

from typing import Any, NamedTuple

import chex
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from framesel_jax.core import cues, greedy, loops, masked
from framesel_jax.core.directions import UnitRows

# How far the evidence weight has fallen, given the progress from rank 1 (0) to the horizon (1).
SCHEDULES = {
    "cosine": lambda progress: (1 - jnp.cos(jnp.pi * progress)) / 2,
    "linear": lambda progress: progress,
    "constant": lambda progress: 0 * progress,
}


class RankWeights(NamedTuple):
    """The weight of evidence at rank 1 and at the horizon, and the fixed weight of diversity."""

    first: ArrayLike
    last: ArrayLike
    horizon: ArrayLike
    diversity: ArrayLike


def utility(
    step: ArrayLike,
    evidence: Array,
    gap: Array,
    distance: Array,
    pool: Array,
    weights: RankWeights,
    schedule: str,
) -> Array:
    """[N] we(k) E + wc(k) H + wd D at rank k = `step` + 1.

    `gap` [N] and `distance` [N] measure time and appearance to the nearest ranked frame.
    """
    first, last, horizon, diversity = map(jnp.asarray, weights)
    progress = jnp.minimum(step / jnp.maximum(horizon - 1, 1), 1)
    weight = first + (last - first) * SCHEDULES[schedule](progress)
    widest = masked.highest(gap, pool)
    coverage = gap / jnp.where(widest > 0, widest, 1)
    blended = weight * evidence + (1 - weight - diversity) * coverage + diversity * distance
    return jnp.where(step == 0, evidence, blended)


def rank(
    evidence: Array,
    times: Array,
    looks: ArrayLike | None,
    pool: Array,
    valid: Array,
    weights: RankWeights,
    schedule: str,
    count: ArrayLike,
) -> Array:
    """Ranks [N] of the first `count` frames. No step reads `count`, so prefixes agree.

    Args:
      evidence: [N].
      times: [N] seconds.
      looks: [N, A] appearance of any scale, or None for no diversity term.
      pool: [N] bool. When it runs out, the other `valid` frames follow, farthest in time first.
      valid: [N] bool.
      weights: see `RankWeights`.
      schedule: a key of `SCHEDULES`.
      count: at most the number of valid frames.
    """
    chex.assert_equal_shape([evidence, times, pool, valid])

    def run(*arguments: Any) -> Array:
        evidence, times, looks, pool, valid, weights, count = arguments
        looks = None if looks is None else UnitRows.of(looks, valid)

        def pick(step: Array, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            gap, distance, ranks = state
            free = pool & (ranks < 0)
            value = utility(step, evidence, gap, distance, pool, weights, schedule)
            value, free = jnp.where(free.any(), value, gap), free | (~free.any() & (ranks < 0))
            best = masked.argmax(value, free & valid)
            gap = jnp.minimum(gap, jnp.abs(times - times[best]))
            if looks is not None:
                distance = jnp.minimum(distance, cues.half_distance(looks.take(), looks.take(best)))
            return gap, distance, ranks.at[best].set(step)

        start = (jnp.full_like(times, jnp.inf), jnp.ones_like(times), greedy.no_picks(len(times)))
        return loops.fori_loop(0, count, pick, start)[2]

    return greedy.one_video_at_a_time(run, evidence, times, looks, pool, valid, weights, count)
