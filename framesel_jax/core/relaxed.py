"""Smooth versions of the discrete steps. Each tends to its hard step as the temperature falls."""

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from framesel_jax.core import loops, masked, peaks, segments
from framesel_jax.core.masked import EXACT


def top(priority: Array, capacity: Array, count: ArrayLike, temperature: ArrayLike) -> Array:
    """Weights up to `capacity` that sum to `count` and favour high `priority` (any one shape)."""
    chex.assert_equal_shape([priority, capacity])

    def weights(threshold: Array) -> Array:
        return capacity * jax.nn.sigmoid((priority - threshold) / temperature)

    def halve(_: Array, bracket: tuple[Array, Array]) -> tuple[Array, Array]:
        low, high = bracket
        middle = (low + high) / 2
        too_many = jax.lax.stop_gradient(weights(middle)).sum() > count
        return jnp.where(too_many, middle, low), jnp.where(too_many, high, middle)

    bracket = (priority.min() - 20 * temperature, priority.max() + 20 * temperature)
    threshold = loops.fori_loop(0, 40, halve, jax.lax.stop_gradient(bracket))[1]
    # A Newton step of size zero gives the threshold its implicit derivative.
    total, slope = jax.jvp(lambda t: weights(t).sum(), (threshold,), (jnp.ones_like(threshold),))
    slope = jnp.minimum(jax.lax.stop_gradient(slope), -1e-4)
    return weights(threshold - (total - jax.lax.stop_gradient(total)) / slope)


def with_total(weights: Array, valid: Array, total: ArrayLike) -> Array:
    """`weights` [N] with all their odds scaled alike, so that they sum to `total`."""
    odds = jnp.log((weights.clip(0) + 1e-7) / ((1 - weights).clip(0) + 1e-7))
    return top(odds, valid.astype(weights.dtype), total, 1.0)


def choose(value: Array, available: Array, valid: Array, temperature: ArrayLike) -> Array:
    """A soft argmax over the last axis of `value`, among frames that are `available` in [0, 1]."""
    # Larger than any difference in value, so that a frame already taken cannot win in the limit.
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
    """The peaks that survive the distance rule [C] (then N), and how far each is a boundary [C].

    Higher peaks go first, so testing the height after the distance changes nothing.
    """
    chex.assert_equal_shape([signal, valid])
    size, length, fixed = len(signal), valid.sum(), jax.lax.stop_gradient(signal)
    priority, maxima = fixed, peaks.local_maxima(fixed, length)
    if by_prominence:  # The paper's order, with the peaks that fail its tests last.
        maxima = peaks.strict_maxima(fixed, length)
        measured = peaks.prominences(fixed, length, maxima)
        priority = jnp.where(
            (fixed >= height) & (measured >= min_prominence), measured, -1 / (1 + measured)
        )
    survivors = peaks.suppress(priority, maxima, distance)
    most = min(segments.MAX_SEGMENTS - 1, size // 2 + 1)
    (cuts,) = jnp.nonzero(survivors, size=most, fill_value=size)
    at = jnp.where(cuts < size, cuts, 0)
    prominence = jax.vmap(peaks.prominence, (None, None, 0))(signal, length, at)
    scale = temperature * (masked.sqrt(masked.variance(signal, valid)) + 1e-6)
    high = jax.nn.sigmoid((signal[at] - height) / scale)
    prominent = jax.nn.sigmoid((prominence - min_prominence) / scale)
    return cuts, jnp.where(cuts < size, high * prominent, 0)


def membership(cuts: Array, gates: Array, valid: Array) -> Array:
    """[C + 1, N] how far each frame is in the segment that starts at frame 0 or at each cut."""
    chex.assert_equal_shape([cuts, gates])
    piece = (jnp.arange(len(valid))[:, None] >= cuts).sum(axis=1)
    later = jnp.arange(len(cuts) + 1) - jnp.arange(len(cuts) + 1)[:, None]
    uncut = jnp.cumprod(jnp.where(later > 0, 1 - jnp.append(1, gates), 1), axis=1)
    return jnp.where(valid, jnp.where(later >= 0, uncut, 0)[:, piece], 0)


def statistics(scores: Array, members: Array, valid: Array) -> segments.SegmentStats:
    """`segments.statistics` for graded `members` [S, N]."""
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
    """[S] `segments.keep_important` for segments that are `present` [S] by degrees."""
    cutoff, filtering = segments.cutoff(importance, present, strictness) - 1e-6, jnp.float32(1)
    if exceptions:
        cutoff = jnp.maximum(segments.IMPORTANCE_FLOOR, cutoff)
        filtering = jax.nn.sigmoid((present.sum() - 3.5) / temperature)
    kept = present * (1 - filtering * jax.nn.sigmoid((cutoff - importance) / temperature))
    return kept + jnp.prod(1 - kept) * (present - kept)


def allocate(
    importance: Array, kept: Array, count: Array, budget: int, temperature: ArrayLike
) -> Array:
    """[budget, S] how far each segment gets a first frame, a second, and so on.

    Rounding by largest remainder is the same as taking the largest values of share - j.
    """
    chex.assert_equal_shape([importance, kept])
    weight = kept * jax.nn.softmax(jnp.where(kept > 0, importance, -jnp.inf))
    priority = count * weight / weight.sum() - jnp.arange(budget)[:, None]
    return top(priority, jnp.broadcast_to(kept, priority.shape), count, temperature)
