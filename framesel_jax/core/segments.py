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
    """The statistics of a video's S segments, from which WFS-SB computes their importance.

    Each field is an array [S]. `length` counts a segment's frames, and `mean`, `peak` and
    `variance` are the mean, the maximum and the variance of their relevance scores.
    """

    length: Array
    mean: Array
    peak: Array
    variance: Array


def min_boundary_distance(length: ArrayLike, least: ArrayLike) -> Array:
    """Returns the fewest frames that WFS-SB allows between two segment boundaries.

    For a video of `length` frames, it is 2% of the length, rounded down, but at least `least`. If
    `least` is below the paper's 5, the distance is raised where needed so that the video has at
    most `MAX_SEGMENTS` segments.
    """
    length = jnp.asarray(length)
    fitting = -(-length // (MAX_SEGMENTS - 2))
    return jnp.maximum(jnp.ceil(least).astype(jnp.int32), jnp.maximum(length // 50, fitting))


def label(starts: Array, valid: Array, count: int = MAX_SEGMENTS) -> Array:
    """Returns each frame's segment number [N], given a mask `starts` [N] of where segments begin.

    The numbers run from 0 to `count` - 1, and any further segments join the last. Padding, where
    `valid` [N] is false, gets the number `count`.
    """
    chex.assert_equal_shape([starts, valid])
    return jnp.where(valid, jnp.minimum(jnp.cumsum(starts), count - 1), count)


def statistics(scores: Array, segment: Array, count: int = MAX_SEGMENTS) -> SegmentStats:
    """Returns each segment's length and the mean, maximum and variance of its frames' `scores`.

    `segment` [N] holds each frame's segment number, and `count` is the number of segments, which is
    the length of each returned array. A segment with no frames gets zeros.
    """
    chex.assert_equal_shape([scores, segment])
    length = jax.ops.segment_sum(jnp.ones_like(scores), segment, count)
    mean = jax.ops.segment_sum(scores, segment, count) / jnp.maximum(length, 1)
    squares = jax.ops.segment_sum((scores - mean[segment]) ** 2, segment, count)
    peak = jnp.where(length > 0, jax.ops.segment_max(scores, segment, count), 0)
    return SegmentStats(length, mean, peak, squares / jnp.maximum(length, 1))


def importance(stats: SegmentStats, scores: Array, valid: Array, weights: ArrayLike) -> Array:
    """Returns WFS-SB's importance [S] of each segment, which decides its share of the picks.

    With the four `weights` w0 to w3, it is w0 * length / the video's length + w1 * mean + w2 *
    maximum + w3 * variance / the video's variance. `stats` holds each segment's length and the
    mean, maximum and variance of its scores. `scores` [N] is the whole video's relevance curve.
    `valid` [N] is false for padding.
    """
    duration, mean, peak, variance = jnp.asarray(weights)
    return (
        duration * stats.length / valid.sum()
        + mean * stats.mean
        + peak * stats.peak
        + variance * stats.variance / (masked.variance(scores, valid) + 1e-8)
    )


def cutoff(importance: Array, present: Array, strictness: ArrayLike) -> Array:
    """Returns the importance below which WFS-SB drops a segment of the video.

    It lies `strictness` standard deviations below the mean of the segments' `importance` [S]. Both
    statistics are weighted by `present` [S], which is 1 for a segment that exists, 0 for an unused
    entry, and may lie in between in the soft form.
    """
    mean = (present * importance).sum() / present.sum()
    variance = (present * (importance - mean) ** 2).sum() / present.sum()
    return mean - strictness * masked.sqrt(variance)


def keep_important(
    importance: Array, present: Array, strictness: ArrayLike, exceptions: bool = True
) -> Array:
    """Returns a mask [S] of the segments that WFS-SB finds important enough to pick frames from.

    `present` [S] is true for the segments that exist. One is kept if its `importance` [S] reaches a
    cutoff `strictness` standard deviations below their mean. If none does, all are kept.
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

    `kept` [S] is true for the segments that passed WFS-SB's importance filter. The others get 0.
    """
    chex.assert_equal_shape([importance, kept])
    share = budget * jax.nn.softmax(jnp.where(kept, importance, -jnp.inf))
    whole = jnp.floor(share).astype(jnp.int32)
    return whole + (kept & (standing(share - whole, kept) < budget - whole.sum()))


def segment_labels(boundaries: ArrayLike, *, length: ArrayLike | None = None) -> Array:
    """Returns the number of the segment that each frame lies in, given the segments' boundaries.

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

    It is w0 * the segment's share of the frames + w1 * the mean of its scores + w2 * their maximum
    + w3 * their variance / the variance of the whole video's scores.

    Args:
      scores: [N] each frame's relevance.
      segments: [N] each frame's segment number, with 64 for padding, as `segment_labels` gives.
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
      importance: [S] each segment's importance, or -inf if unused, as `segment_importance` gives.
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
