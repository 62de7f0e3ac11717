"""MEC's position-adaptive greedy ranking."""

from typing import Any, NamedTuple

import chex
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from framesel_jax.core import cues, greedy, loops, masked
from framesel_jax.core.unit_vectors import UnitRows
from framesel_jax.support.errors import check_choice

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


DEFAULT_WEIGHTS = RankWeights(first=0.8, last=0.2, horizon=64.0, diversity=0.1)


def matryoshka_ranking(
    evidence: ArrayLike,
    features: ArrayLike | None,
    budget: int,
    *,
    times: ArrayLike | None = None,
    first_weight: ArrayLike = DEFAULT_WEIGHTS.first,
    last_weight: ArrayLike = DEFAULT_WEIGHTS.last,
    horizon: ArrayLike = DEFAULT_WEIGHTS.horizon,
    diversity_weight: ArrayLike = DEFAULT_WEIGHTS.diversity,
    schedule: str = "cosine",
    length: ArrayLike | None = None,
) -> Array:
    """Ranks frames as MEC does, so that the picks for each budget begin those for any larger one.

    Rank 1 is the best evidence. Rank k maximises we(k) E + wc(k) H + wd D. E is the evidence, H is
    the time to the nearest ranked frame as a share of the longest such time, and D is half the
    distance between unit features and the nearest ranked one. The weights sum to 1.

    Args:
      evidence: [N] from 0 to 1.
      features: [N, D] of any scale, or None to leave diversity out.
      budget: the number of ranks K. It must be static under `jit`.
      times: [N] seconds, if the frames are not evenly spaced.
      first_weight: we at rank 1.
      last_weight: we from the rank `horizon` on.
      horizon: the rank at which we stops falling.
      diversity_weight: wd.
      schedule: how we falls: "cosine", "linear" or "constant".
      length: how many frames are real, if the video is padded.

    Returns:
      [K] the positions in the order of their ranks, and then -1 if there are too few frames.
    """
    check_choice("schedule", schedule, SCHEDULES)
    evidence = masked.as_floats(evidence)
    features = None if features is None else jnp.asarray(features)
    valid = masked.real_frames(len(evidence), length)
    times = masked.as_floats(jnp.arange(len(evidence)) if times is None else times)
    weights = RankWeights(first_weight, last_weight, horizon, diversity_weight)
    ranks = rank(evidence, times, features, valid, valid, weights, schedule, budget)
    return greedy.ranks_to_indices(ranks, budget)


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
