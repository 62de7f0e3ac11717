"""WFS-SB's segments between boundaries, with their importance and their share of the budget.

N is the number of frames, and S the fixed length of the arrays that describe the segments.
"""

from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from framesel_jax.core import checks, masked
from framesel_jax.support.errors import InputError

# `min_boundary_distance` keeps boundaries so far apart that no video has more segments than this.
MAX_SEGMENTS = 64
IMPORTANCE_FLOOR = 0.05
PAPER_WEIGHTS, PAPER_STRICTNESS = (0.4, 0.2, 0.3, 0.1), 1.2


class SegmentStats(NamedTuple):
    """Each segment's length in frames, and its scores' mean, maximum and variance, all [S]."""

    length: Array
    mean: Array
    peak: Array
    variance: Array


def min_boundary_distance(length: ArrayLike, least: ArrayLike) -> Array:
    """Returns the minimum distance between boundaries, max(`least`, floor(0.02 `length`)) frames.

    If `least` is below the paper's 5, the distance is raised where needed to give at most
    MAX_SEGMENTS segments.
    """
    length = jnp.asarray(length)
    fitting = -(-length // (MAX_SEGMENTS - 2))
    return jnp.maximum(jnp.ceil(least).astype(jnp.int32), jnp.maximum(length // 50, fitting))


def label(starts: Array, valid: Array, count: int = MAX_SEGMENTS) -> Array:
    """Returns each frame's segment number [N], given a mask `starts` [N] of the boundaries.

    The numbers run from 0 to `count` - 1, and any further segments join the last. Padding gets the
    number `count`.
    """
    chex.assert_equal_shape([starts, valid])
    return jnp.where(valid, jnp.minimum(jnp.cumsum(starts), count - 1), count)


def statistics(scores: Array, segment: Array, count: int = MAX_SEGMENTS) -> SegmentStats:
    """Returns the statistics [count] of `scores` [N], grouped by the numbers in `segment` [N].

    A segment number that no frame has gets zeros.
    """
    chex.assert_equal_shape([scores, segment])
    length = jax.ops.segment_sum(jnp.ones_like(scores), segment, count)
    mean = jax.ops.segment_sum(scores, segment, count) / jnp.maximum(length, 1)
    squares = jax.ops.segment_sum((scores - mean[segment]) ** 2, segment, count)
    peak = jnp.where(length > 0, jax.ops.segment_max(scores, segment, count), 0)
    return SegmentStats(length, mean, peak, squares / jnp.maximum(length, 1))


def importance(stats: SegmentStats, scores: Array, valid: Array, weights: ArrayLike) -> Array:
    """Returns each segment's importance [S], a sum of four terms with the `weights` w0 to w3.

    It is w0 length / N + w1 mean + w2 max + w3 variance / the whole video's variance.
    """
    duration, mean, peak, variance = jnp.asarray(weights)
    return (
        duration * stats.length / valid.sum()
        + mean * stats.mean
        + peak * stats.peak
        + variance * stats.variance / (masked.variance(scores, valid) + 1e-8)
    )


def cutoff(importance: Array, present: Array, strictness: ArrayLike) -> Array:
    """Returns the importance below which a segment is dropped: mean - strictness x std.

    The mean and the standard deviation are those of `importance` [S], weighted by `present` [S].
    """
    mean = (present * importance).sum() / present.sum()
    variance = (present * (importance - mean) ** 2).sum() / present.sum()
    return mean - strictness * masked.sqrt(variance)


def keep_important(
    importance: Array, present: Array, strictness: ArrayLike, exceptions: bool = True
) -> Array:
    """Returns a mask [S] of the `present` segments that reach the cutoff, or of all if none does.

    `exceptions` adds two rules from the authors' code: the cutoff is at least 0.05, and a video
    with up to three segments keeps them all.
    """
    chex.assert_equal_shape([importance, present])
    threshold = cutoff(importance, present, strictness)
    if exceptions:
        threshold = jnp.where(present.sum() > 3, jnp.maximum(IMPORTANCE_FLOOR, threshold), -jnp.inf)
    kept = present & (importance >= threshold)
    return jnp.where(kept.any(), kept, present)


def standing(values: Array, mask: Array) -> Array:
    """Returns each entry's place [S], from 0, when `values` [S] are sorted with the largest first.

    Only entries where `mask` [S] is true count as being ahead of another. Ties go to the earliest.
    """
    earlier = jnp.tri(len(values), k=-1, dtype=bool)
    ahead = jnp.where(earlier, values >= values[:, None], values > values[:, None])
    return (ahead & mask).sum(axis=1)


def allocate(importance: Array, kept: Array, budget: ArrayLike) -> Array:
    """Returns the number of frames [S] that each of the `kept` segments gets out of `budget`.

    The shares are the softmax of `importance` [S], rounded by the largest remainder.
    """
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
      [N] each frame's segment number, from 0 to 63. WFS-SB's minimum distance between boundaries
      never gives more segments than that; any further ones join the last. Padding gets 64.
    """
    if jnp.asarray(boundaries).dtype != bool:
        raise InputError("boundaries must be a mask [N] of bool, as `peak_mask` gives, not indices")
    starts = checks.curve("boundaries", boundaries, length).astype(bool).at[0].set(False)
    return label(starts, masked.real_frames(len(starts), length))


def segment_importance(
    scores: ArrayLike, segments: Array, weights: ArrayLike | tuple[float, ...] = PAPER_WEIGHTS
) -> Array:
    """Computes WFS-SB's importance of each segment.

    It is w0 length / N + w1 mean + w2 max + w3 variance / the whole video's variance.

    Args:
      scores: [N] each frame's relevance.
      segments: [N] from `segment_labels`.
      weights: the four weights w0 to w3.

    Returns:
      [64] the importance of each segment, and -inf for the numbers that are not used.
    """
    if jnp.asarray(segments).dtype == bool:
        raise InputError("segments must be numbers, as `segment_labels` gives, not a mask")
    valid = segments < MAX_SEGMENTS
    scores = jnp.where(valid, checks.curve("scores", scores), 0)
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
      strictness: how many standard deviations below the mean a segment's importance may lie, or
        None to drop no segment.

    Returns:
      [S] the number of frames for each segment.
    """
    kept = importance > -jnp.inf
    importance = jnp.where(kept, importance, 0)
    if strictness is not None:
        kept = keep_important(importance, kept, strictness, True)
    return allocate(importance, kept, jnp.maximum(budget, 0))
