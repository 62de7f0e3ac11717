"""Differentiable relaxations of the discrete steps of frame selection.

Each tends to the discrete step as its `temperature` falls to 0. `valid` [N] marks the real frames.
"""

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from framesel_jax.core import loops, masked, peaks, segments
from framesel_jax.core.masked import EXACT


def top(priority: Array, capacity: Array, count: ArrayLike, temperature: ArrayLike) -> Array:
    """Returns a differentiable top-k: weights that sum to `count` and favour a high `priority`.

    Each entry's weight lies between 0 and its `capacity`. As `temperature` falls to 0, the entries
    of highest priority get their full capacity and the others get 0. `priority`, `capacity` and the
    result have the same shape, which may be any.
    """
    chex.assert_equal_shape([priority, capacity])

    def weights(threshold: Array) -> Array:
        return capacity * jax.nn.sigmoid((priority - threshold) / temperature)

    def bisect(_: Array, bracket: tuple[Array, Array]) -> tuple[Array, Array]:
        low, high = bracket
        middle = (low + high) / 2
        too_many = jax.lax.stop_gradient(weights(middle)).sum() > count
        return jnp.where(too_many, middle, low), jnp.where(too_many, high, middle)

    bracket = (priority.min() - 20 * temperature, priority.max() + 20 * temperature)
    threshold = loops.fori_loop(0, 40, bisect, jax.lax.stop_gradient(bracket))[1]
    # A Newton step of size zero gives the threshold its implicit derivative.
    total, slope = jax.jvp(lambda t: weights(t).sum(), (threshold,), (jnp.ones_like(threshold),))
    slope = jnp.minimum(jax.lax.stop_gradient(slope), -1e-4)
    return weights(threshold - (total - jax.lax.stop_gradient(total)) / slope)


def with_total(weights: Array, valid: Array, total: ArrayLike) -> Array:
    """Rescales the frames' selection `weights` [N] to sum to `total`, keeping each within 0 to 1.

    It multiplies the odds w / (1 - w) of every weight w by one common factor. Padding, where
    `valid` [N] is false, gets 0.
    """
    odds = jnp.log((weights.clip(0) + 1e-7) / ((1 - weights).clip(0) + 1e-7))
    return top(odds, valid.astype(weights.dtype), total, 1.0)


def choose(value: Array, available: Array, valid: Array, temperature: ArrayLike) -> Array:
    """Makes one differentiable pick: returns probabilities that favour frames of high `value`.

    They are a softmax over the last axis, which tends to the argmax as `temperature` falls to 0.
    `available` says how much of each frame is not yet picked, from 0 to 1, and frames are penalised
    for the rest. Padding, where `valid` is false, gets 0.
    """
    # The penalty `spread + 1` exceeds any difference in value, so a frame that is already picked
    # cannot win as the temperature falls.
    spread = jnp.where(valid, value, -jnp.inf).max() - jnp.where(valid, value, jnp.inf).min()
    logits = (value - (spread + 1) * (1 - available)) / temperature
    return jax.nn.softmax(jnp.where(valid, logits, -jnp.inf))


def boundaries(
    signal: Array,
    valid: Array,
    height: Array,
    distance: Array,
    min_prominence: Array,
    temperature: ArrayLike,
    by_prominence: bool = False,
) -> tuple[Array, Array]:
    """Finds WFS-SB's segment boundaries differentiably, as peaks that each have a strength.

    Of two peaks that are too close, one is dropped outright. The tests of height and prominence are
    sigmoids, which give each remaining peak its strength.

    Args:
      signal: [N] how much the relevance curve changes at each frame.
      valid: [N] bool, false for padding.
      height: the value that a peak must reach.
      distance: the fewest frames between two peaks.
      min_prominence: the prominence that a peak must reach.
      temperature: the width of the sigmoids, in standard deviations of the signal.
      by_prominence: of two close peaks, keep the more prominent one, as the paper's Algorithm 1
        does. Otherwise the higher one is kept, so testing the height afterwards changes nothing.

    Returns:
      The positions [C] of the peaks that remain, padded with N, and their strengths [C]. A strength
        is the degree, from 0 to 1, to which that peak is a boundary.
    """
    chex.assert_equal_shape([signal, valid])
    size, length = len(signal), valid.sum()
    fixed = jax.lax.stop_gradient(signal)
    priority, maxima = fixed, peaks.local_maxima(fixed, length)
    if by_prominence:
        # Peaks that fail the height or prominence test go last, so that they suppress none that
        # pass.
        maxima = peaks.strict_maxima(fixed, length)
        measured = peaks.prominences(fixed, length, maxima)
        priority = jnp.where(
            (fixed >= height) & (measured >= min_prominence), measured, -1 / (1 + measured)
        )
    survivors = peaks.suppress(priority, maxima, distance)
    max_cuts = min(segments.MAX_SEGMENTS - 1, size // 2 + 1)
    (cuts,) = jnp.nonzero(survivors, size=max_cuts, fill_value=size)
    positions = jnp.where(cuts < size, cuts, 0)
    prominence = jax.vmap(peaks.prominence, (None, None, 0))(signal, length, positions)
    scale = temperature * (masked.sqrt(masked.variance(signal, valid)) + 1e-6)
    high = jax.nn.sigmoid((signal[positions] - height) / scale)
    prominent = jax.nn.sigmoid((prominence - min_prominence) / scale)
    return cuts, jnp.where(cuts < size, high * prominent, 0)


def membership(cuts: Array, gates: Array, valid: Array) -> Array:
    """Returns the degree [C + 1, N], from 0 to 1, to which each frame lies in each segment.

    This is the differentiable form of splitting a video at C possible boundaries. `cuts` [C] holds
    their frame positions, and `gates` [C] their strengths, from 0 to 1. Segment 0 starts at frame
    0, and each other segment at one boundary. Membership is 1 at a segment's start, and is
    multiplied by 1 - strength at each later boundary. Padding, where `valid` [N] is false, gets 0.
    """
    chex.assert_equal_shape([cuts, gates])
    piece = (jnp.arange(len(valid))[:, None] >= cuts).sum(axis=1)
    later = jnp.arange(len(cuts) + 1) - jnp.arange(len(cuts) + 1)[:, None]
    uncut = jnp.cumprod(jnp.where(later > 0, 1 - jnp.append(1, gates), 1), axis=1)
    return jnp.where(valid, jnp.where(later >= 0, uncut, 0)[:, piece], 0)


def statistics(scores: Array, members: Array, valid: Array) -> segments.SegmentStats:
    """Returns each segment's length and the mean, maximum and variance of its `scores`, all [S].

    It is the differentiable form, in which `members` [S, N] gives the degree, from 0 to 1, to which
    each of N frames lies in each of S segments. `valid` [N] is false for padding.
    """
    length = members.sum(axis=1)
    weights = members / jnp.maximum(length, 1)[:, None]
    mean = jnp.dot(weights, scores, precision=EXACT)
    floor = masked.lowest(scores, valid)
    peak = floor + (members * (scores - floor)).max(axis=1)
    variance = (weights * (scores - mean[:, None]) ** 2).sum(axis=1)
    return segments.SegmentStats(length, mean, peak, variance)


def keep_important(
    importance: Array,
    present: Array,
    strictness: ArrayLike,
    temperature: ArrayLike,
    exceptions: bool = True,
) -> Array:
    """Returns the degree [S], from 0 to 1, to which WFS-SB's soft form keeps each segment.

    A segment is dropped if its `importance` [S] is more than `strictness` standard deviations below
    the mean, unless all would be. That test is a sigmoid, which sharpens as `temperature` falls.
    `present` [S] is the degree to which each segment exists. `exceptions` adds two rules from the
    authors' code: the cutoff is at least 0.05, and a video with up to three segments keeps them
    all.
    """
    cutoff = segments.cutoff(importance, present, strictness) - 1e-6
    filtering = jnp.float32(1)
    if exceptions:
        cutoff = jnp.maximum(segments.IMPORTANCE_FLOOR, cutoff)
        filtering = jax.nn.sigmoid((present.sum() - 3.5) / temperature)
    kept = present * (1 - filtering * jax.nn.sigmoid((cutoff - importance) / temperature))
    return kept + jnp.prod(1 - kept) * (present - kept)


def allocate(
    importance: Array, kept: Array, count: Array, budget: int, temperature: ArrayLike
) -> Array:
    """Shares `count` picks among S segments, in the differentiable form of WFS-SB's allocation.

    Entry [j, s] of the result [budget, S] is the degree, from 0 to 1, to which segment s gets more
    than j frames. `budget` is a fixed upper limit on `count`. The shares are the softmax of
    `importance` [S], weighted by `kept` [S], the degree to which each segment passed the importance
    filter. Rounding the shares by the largest remainder equals taking the `count` largest values of
    share - j for j = 0, 1, ..., so this takes a soft top-k of them, which sharpens as `temperature`
    falls.
    """
    chex.assert_equal_shape([importance, kept])
    weight = kept * jax.nn.softmax(jnp.where(kept > 0, importance, -jnp.inf))
    priority = count * weight / weight.sum() - jnp.arange(budget)[:, None]
    return top(priority, jnp.broadcast_to(kept, priority.shape), count, temperature)
