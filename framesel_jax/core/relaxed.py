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
    """Returns a soft top-k: weights that sum to `count` and favour a high `priority`.

    Each weight lies between 0 and its `capacity`. Both arrays and the result have the same shape,
    which may be any.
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
    """Returns `weights` [N] adjusted to sum to `total`, by multiplying all odds by one factor."""
    odds = jnp.log((weights.clip(0) + 1e-7) / ((1 - weights).clip(0) + 1e-7))
    return top(odds, valid.astype(weights.dtype), total, 1.0)


def choose(value: Array, available: Array, valid: Array, temperature: ArrayLike) -> Array:
    """Returns a soft argmax over the last axis of `value`, as probabilities that sum to 1.

    `available` says for each frame how much of it is not yet picked, from 0 to 1.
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
    """Returns the possible boundaries in a change `signal` [N], and how strongly each one counts.

    The minimum `distance` between peaks is applied exactly, and the tests of `height` and
    `min_prominence` become sigmoids. Higher peaks suppress lower ones, so testing the height after
    the distance changes nothing. With `by_prominence`, more prominent peaks suppress less prominent
    ones, as in the paper's Algorithm 1.

    Returns:
      The positions [C] of the peaks that remain, padded with N, and their gates [C]. A gate is the
        degree, from 0 to 1, to which that peak is a boundary.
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

    Segment 0 starts at frame 0, and the others at the `cuts` [C]. A segment continues past each
    later cut with the factor 1 - gate, where `gates` [C] says how strongly each cut counts.
    """
    chex.assert_equal_shape([cuts, gates])
    piece = (jnp.arange(len(valid))[:, None] >= cuts).sum(axis=1)
    later = jnp.arange(len(cuts) + 1) - jnp.arange(len(cuts) + 1)[:, None]
    uncut = jnp.cumprod(jnp.where(later > 0, 1 - jnp.append(1, gates), 1), axis=1)
    return jnp.where(valid, jnp.where(later >= 0, uncut, 0)[:, piece], 0)


def statistics(scores: Array, members: Array, valid: Array) -> segments.SegmentStats:
    """Returns the statistics of `scores` [N] in segments with soft membership `members` [S, N]."""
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
    """Returns the degree [S] to which each segment passes WFS-SB's importance filter.

    It relaxes `segments.keep_important`. `present` [S] is the degree to which each segment exists.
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
    """Returns the degree [budget, S] to which each segment gets a first frame, a second, and so on.

    The segments share `count` frames by the softmax of their `importance` [S], weighted by `kept`
    [S]. Rounding the shares by the largest remainder equals taking the `count` largest values of
    share - j for j = 0, 1, ..., so a soft top-k of those values relaxes it.
    """
    chex.assert_equal_shape([importance, kept])
    weight = kept * jax.nn.softmax(jnp.where(kept > 0, importance, -jnp.inf))
    priority = count * weight / weight.sum() - jnp.arange(budget)[:, None]
    return top(priority, jnp.broadcast_to(kept, priority.shape), count, temperature)
