"""Segments between boundaries: their importance, and their share of the budget."""

from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from framesel_jax.core import masked

# `min_boundary_distance` leaves room for no more.
MAX_SEGMENTS = 64
IMPORTANCE_FLOOR = 0.05
PAPER_WEIGHTS, PAPER_STRICTNESS = (0.4, 0.2, 0.3, 0.1), 1.2


class SegmentStats(NamedTuple):
    """Length in frames, and the mean, maximum and variance of the scores. Each is [S]."""

    length: Array
    mean: Array
    peak: Array
    variance: Array


def min_boundary_distance(length: ArrayLike, least: ArrayLike) -> Array:
    """max(`least`, floor(0.02 N)). A `least` below the paper's 5 is raised to fit MAX_SEGMENTS."""
    length = jnp.asarray(length)
    fitting = -(-length // (MAX_SEGMENTS - 2))
    return jnp.maximum(jnp.ceil(least).astype(jnp.int32), jnp.maximum(length // 50, fitting))


def label(starts: Array, valid: Array, count: int = MAX_SEGMENTS) -> Array:
    """[N] each frame's segment, given the frames that start one. Padding gets `count`."""
    chex.assert_equal_shape([starts, valid])
    return jnp.where(valid, jnp.minimum(jnp.cumsum(starts), count - 1), count)


def statistics(scores: Array, segment: Array, count: int = MAX_SEGMENTS) -> SegmentStats:
    """Statistics of `scores` [N] for `count` labels of `segment` [N]; zeros for unused labels."""
    chex.assert_equal_shape([scores, segment])
    length = jax.ops.segment_sum(jnp.ones_like(scores), segment, count)
    mean = jax.ops.segment_sum(scores, segment, count) / jnp.maximum(length, 1)
    squares = jax.ops.segment_sum((scores - mean[segment]) ** 2, segment, count)
    peak = jnp.where(length > 0, jax.ops.segment_max(scores, segment, count), 0)
    return SegmentStats(length, mean, peak, squares / jnp.maximum(length, 1))


def importance(stats: SegmentStats, scores: Array, valid: Array, weights: ArrayLike) -> Array:
    """[S] w0 length / N + w1 mean + w2 max + w3 variance / the whole video's variance."""
    duration, mean, peak, variance = jnp.asarray(weights)
    return (
        duration * stats.length / valid.sum()
        + mean * stats.mean
        + peak * stats.peak
        + variance * stats.variance / (masked.variance(scores, valid) + 1e-8)
    )


def cutoff(importance: Array, present: Array, strictness: ArrayLike) -> Array:
    """mean - strictness * std of `importance` [S], weighted by `present` [S]."""
    mean = (present * importance).sum() / present.sum()
    variance = (present * (importance - mean) ** 2).sum() / present.sum()
    return mean - strictness * masked.sqrt(variance)


def keep_important(
    importance: Array, present: Array, strictness: ArrayLike, exceptions: bool = True
) -> Array:
    """[S] bool: the segments that reach the cutoff, or all of them if none does.

    With `exceptions`, the cutoff is at least 0.05 and up to three segments are never filtered.
    """
    chex.assert_equal_shape([importance, present])
    threshold = cutoff(importance, present, strictness)
    if exceptions:
        threshold = jnp.where(present.sum() > 3, jnp.maximum(IMPORTANCE_FLOOR, threshold), -jnp.inf)
    kept = present & (importance >= threshold)
    return jnp.where(kept.any(), kept, present)


def standing(values: Array, mask: Array) -> Array:
    """[S] how many masked entries come before each one, largest first and ties to the earliest."""
    earlier = jnp.tri(len(values), k=-1, dtype=bool)
    ahead = jnp.where(earlier, values >= values[:, None], values > values[:, None])
    return (ahead & mask).sum(axis=1)


def allocate(importance: Array, kept: Array, budget: ArrayLike) -> Array:
    """[S] int32: `budget` split by softmax(importance), rounded by largest remainder."""
    chex.assert_equal_shape([importance, kept])
    share = budget * jax.nn.softmax(jnp.where(kept, importance, -jnp.inf))
    whole = jnp.floor(share).astype(jnp.int32)
    return whole + (kept & (standing(share - whole, kept) < budget - whole.sum()))


def segment_labels(boundaries: ArrayLike, *, length: ArrayLike | None = None) -> Array:
    """Numbers the segments between boundaries.

    Args:
      boundaries: [N] bool, true at each frame that starts a new segment.
      length: how many frames are real, if the video is padded.

    Returns:
      [N] each frame's segment, from 0. There is room for 64 segments, which is more than WFS-SB's
      least distance between boundaries allows; any further ones join the last. Padding gets 64.
    """
    starts = jnp.asarray(boundaries, bool).at[0].set(False)
    return label(starts, masked.real_frames(len(starts), length))


def segment_importance(
    scores: ArrayLike, segments: Array, weights: ArrayLike | tuple[float, ...] = PAPER_WEIGHTS
) -> Array:
    """Computes WFS-SB's importance of each segment.

    It is w0 length / N + w1 mean + w2 max + w3 variance / the whole video's variance.

    Args:
      scores: [N] each frame's relevance.
      segments: [N] from `segment_labels`.
      weights: w0 to w3.

    Returns:
      [64] the importance of each segment, and -inf for the numbers that are not used.
    """
    valid = segments < MAX_SEGMENTS
    scores = jnp.where(valid, masked.as_floats(scores), 0)
    stats = statistics(scores, segments)
    found = importance(stats, scores, valid, jnp.asarray(weights))
    return jnp.where(stats.length > 0, found, -jnp.inf)


def segment_budgets(
    importance: Array, budget: ArrayLike, strictness: ArrayLike | None = PAPER_STRICTNESS
) -> Array:
    """Splits a budget of frames over segments, as WFS-SB does.

    Of more than three segments, those whose importance is below max(0.05, mean - strictness x std)
    are dropped. The others share the budget by the softmax of their importance, and the shares are
    rounded by the largest remainder.

    Args:
      importance: [S] from `segment_importance`.
      budget: the number of frames in all.
      strictness: how far below the mean a segment may lie, or None to drop none.

    Returns:
      [S] the number of frames for each segment.
    """
    kept = importance > -jnp.inf
    importance = jnp.where(kept, importance, 0)
    if strictness is not None:
        kept = keep_important(importance, kept, strictness, True)
    return allocate(importance, kept, budget)
