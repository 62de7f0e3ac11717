"""MEC's position-adaptive greedy ranking, which moves from evidence to context as it goes on."""

from typing import Any, NamedTuple

import chex
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from framesel_jax.core import checks, cues, greedy, loops, masked
from framesel_jax.core.unit_vectors import UnitRows
from framesel_jax.support.errors import check_budget, check_choice

# Each schedule maps the progress from rank 1 (0) to the horizon (1) to the fraction of its fall
# that the evidence weight has made.
SCHEDULES = {
    "cosine": lambda progress: (1 - jnp.cos(jnp.pi * progress)) / 2,
    "linear": lambda progress: progress,
    "constant": lambda progress: 0 * progress,
}


class RankWeights(NamedTuple):
    """The weights with which MEC balances evidence, visual diversity and coverage in time.

    MEC ranks frames greedily by a weighted sum of these three terms. The weight of coverage is not
    stored: at each rank it is 1 minus the other two weights.

    Attributes:
      first: the weight of evidence at rank 1.
      last: the weight of evidence from the rank `horizon` on.
      horizon: the rank at which the weight of evidence stops falling.
      diversity: the weight of visual diversity, which is the same at every rank.
    """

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
    """Ranks frames as MEC does, so that the picks for a budget are a prefix of any larger one's.

    The frame with the highest evidence gets rank 1. Rank k goes to the frame that maximises
    we(k) E + wc(k) H + wd D. E is its evidence. H is its time to the nearest ranked frame, as a
    fraction of the longest such time. D is half the distance from its unit-length feature to the
    nearest ranked frame's. The three weights sum to 1.

    Args:
      evidence: [N] each frame's evidence score, from 0 to 1.
      features: [N, D] of any scale, or None to leave diversity out.
      budget: the number of ranks K. It must be static under `jit`.
      times: [N] seconds, if the frames are not evenly spaced.
      first_weight: the evidence weight we(k) at rank 1.
      last_weight: the evidence weight from the rank `horizon` on.
      horizon: the rank at which the evidence weight stops falling.
      diversity_weight: the diversity weight wd.
      schedule: how the evidence weight falls: "cosine", "linear" or "constant".
      length: how many frames are real, if the video is padded.

    Returns:
      [K] the positions in the order of their ranks, and then -1 if there are too few frames.
    """
    check_choice("schedule", schedule, SCHEDULES)
    evidence, budget = checks.scores("evidence", evidence, length), check_budget(budget)
    features = checks.features(features, len(evidence))
    valid = masked.real_frames(len(evidence), length)
    if times is not None and not isinstance(times, Array):
        # Only differences matter, and float32 could not hold those of Unix times.
        times = np.asarray(times) - np.asarray(times)[:1]
    times = checks.curve("times", jnp.arange(len(evidence)) if times is None else times)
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
    """Returns each frame's value [N] as the next pick in MEC's ranking, after `step` picks.

    The value is a weighted sum of evidence, coverage in time and visual diversity, whose weights
    sum to 1. For the first pick it is the evidence alone.

    Args:
      step: the number of frames ranked so far.
      evidence: [N] each frame's evidence score.
      gap: [N] the time to the nearest ranked frame. Coverage is this over its maximum in `pool`.
      distance: [N] the visual distance to the most similar ranked frame, which is the diversity.
      pool: [N] bool, true for the frames that compete.
      weights: the weight of evidence, which falls with the rank, and the weight of diversity.
      schedule: how the weight of evidence falls with the rank: "cosine", "linear" or "constant".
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
    """Returns ranks [N] for the first `count` frames of MEC's ranking.

    Each pick is the frame with the highest utility, a weighted sum of its evidence, its time from
    the earlier picks and its visual difference from them. No pick depends on `count`, so a shorter
    ranking is a prefix of a longer one.

    Args:
      evidence: [N] each frame's evidence score.
      times: [N] each frame's time in seconds.
      looks: [N, A] appearance vectors of any scale, or None to leave diversity out.
      pool: [N] bool, the frames that are ranked by their utility. When they run out, the other
        `valid` frames follow, each time the one farthest in time from all ranked frames.
      valid: [N] bool, true for the real frames.
      weights: the weights of the utility's terms.
      schedule: how the weight of evidence falls with the rank: "cosine", "linear" or "constant".
      count: the number of frames to rank, at most the number of valid frames.
    """
    chex.assert_equal_shape([evidence, times, pool, valid])

    def run(*arguments: Any) -> Array:
        evidence, times, looks, pool, valid, weights, count = arguments
        looks = None if looks is None else UnitRows.of(looks, valid)

        def pick(step: Array, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            gap, distance, ranks = state
            free = pool & (ranks < 0)
            value = utility(step, evidence, gap, distance, pool, weights, schedule)
            # Once the pool is used up, every unranked frame competes, by its gap in time alone.
            value = jnp.where(free.any(), value, gap)
            free = free | (~free.any() & (ranks < 0))
            best = masked.argmax(value, free & valid)
            gap = jnp.minimum(gap, jnp.abs(times - times[best]))
            if looks is not None:
                distance = jnp.minimum(distance, cues.half_distance(looks.take(), looks.take(best)))
            return gap, distance, ranks.at[best].set(step)

        start = (jnp.full_like(times, jnp.inf), jnp.ones_like(times), greedy.no_picks(len(times)))
        return loops.fori_loop(0, count, pick, start)[2]

    return greedy.one_video_at_a_time(run, evidence, times, looks, pool, valid, weights, count)
