"""Peak finding by masks, without sorting and without N x N arrays."""

import functools
from collections.abc import Callable

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from framesel_jax.core import loops, masked


def local_maxima(signal: Array, length: ArrayLike) -> Array:
    """[N] bool: maxima as SciPy finds them. A plateau counts at its middle; the ends never do."""
    chex.assert_rank([signal, length], [1, 0])
    size = len(signal)
    positions = jnp.arange(size)
    previous, following = jnp.roll(signal, 1), jnp.roll(signal, -1)
    inside = (positions > 0) & (positions < jnp.asarray(length) - 1)
    # Carry each plateau's two ends across it, with whether it is entered upwards or left
    # downwards in the lowest bit.
    starts, ends = ~inside | (signal != previous), ~inside | (signal != following)
    rises, falls = inside & (signal > previous), inside & (signal > following)
    start = jax.lax.cummax(jnp.where(starts, 2 * positions + rises, 0))
    end = jax.lax.cummin(jnp.where(ends, 2 * positions + falls, 2 * size), reverse=True)
    return (start & end & 1 == 1) & (positions == (start // 2 + end // 2) // 2)


def prominence(signal: Array, length: ArrayLike, peak: Array) -> Array:
    """The lesser of the falls of `signal` [N] on either side of `peak`, before anything higher."""
    positions = jnp.arange(len(signal))
    higher = (signal > signal[peak]) | (positions >= length)
    left = jnp.where(higher & (positions < peak), positions, -1).max()
    right = jnp.where(higher & (positions > peak), positions, len(signal)).min()
    return signal[peak] - jnp.maximum(
        masked.lowest(signal, (positions > left) & (positions <= peak)),
        masked.lowest(signal, (positions >= peak) & (positions < right)),
    )


def prominences(signal: Array, length: ArrayLike, peaks: Array) -> Array:
    """[N] the prominence at each of `peaks` [N] bool, and 0 elsewhere."""
    chex.assert_equal_shape([signal, peaks])
    positions = jnp.arange(len(signal))

    def following(peak: ArrayLike) -> Array:
        return jnp.where(peaks & (positions > peak), positions, len(signal)).min()

    def measure(state: tuple[Array, Array]) -> tuple[Array, Array]:
        peak, found = state
        return following(peak), found.at[peak].set(prominence(signal, length, peak))

    start = (following(-1), jnp.zeros_like(signal))
    return loops.while_loop(lambda state: state[0] < len(signal), measure, start)[1]


def is_prominent(signal: Array, length: ArrayLike, least: ArrayLike, peak: Array) -> Array:
    """Whether `prominence` is at least `least`, in half the passes that measuring it takes."""
    positions, size = jnp.arange(len(signal)), len(signal)
    # On each side the first sample that is low enough must come before the first higher one.
    low = (signal[peak] - signal >= least) & (positions < length)
    decisive, marks = low | (signal > signal[peak]), 2 * positions + low
    left = jnp.where(decisive & (positions < peak), marks, 0).max()
    right = jnp.where(decisive & (positions > peak), marks, 2 * size).min()
    return left & right & 1 == 1


def suppress(
    priority: Array,
    peaks: Array,
    distance: ArrayLike,
    accept: Callable[[Array], ArrayLike] = lambda peak: True,
) -> Array:
    """[N] bool: `peaks` kept greedily by `priority` [N], at least `distance` apart.

    A survivor that `accept` rejects is left out, but still suppresses its neighbours.
    """
    chex.assert_equal_shape([priority, peaks])
    positions = jnp.arange(len(priority))

    def keep(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        best, undecided, kept = state
        undecided &= jnp.abs(positions - best) >= jnp.maximum(distance, 1)
        return masked.argmax(priority, undecided), undecided, kept.at[best].set(accept(best))

    start = (masked.argmax(priority, peaks), peaks, jnp.zeros_like(peaks))
    return loops.while_loop(lambda state: state[0] < len(priority), keep, start)[2]


def peak_mask(
    signal: ArrayLike,
    *,
    height: ArrayLike | None = None,
    prominence: ArrayLike | None = None,
    distance: ArrayLike | None = None,
    length: ArrayLike | None = None,
) -> Array:
    """Finds the peaks of a signal, as `scipy.signal.find_peaks` does.

    Args:
      signal: [N] the samples.
      height: the least value of a peak.
      prominence: the least that the signal must fall on both sides before it rises higher.
      distance: the least number of samples between peaks. The higher peak stays, and of two that
        are exactly as high the earlier, where SciPy's choice depends on its sort.
      length: how many samples are real, if the signal is padded.

    Returns:
      [N] bool, true at each peak.
    """
    signal = masked.as_floats(signal)
    length = len(signal) if length is None else length
    peaks = local_maxima(signal, length)
    if height is not None:
        peaks &= signal >= height
    if prominence is None:
        return peaks if distance is None else suppress(signal, peaks, distance)
    prominent = functools.partial(is_prominent, signal, length, prominence)
    return suppress(signal, peaks, 1 if distance is None else distance, prominent)


def strict_maxima(signal: Array, length: ArrayLike) -> Array:
    """[N] bool: maxima that are above both neighbours."""
    return (
        local_maxima(signal, length)
        & (signal > jnp.roll(signal, 1))
        & (signal > jnp.roll(signal, -1))
    )


def find_peaks_by_prominence(
    signal: Array,
    length: ArrayLike,
    height: ArrayLike,
    distance: ArrayLike,
    min_prominence: ArrayLike,
) -> Array:
    """[N] bool: WFS-SB's Algorithm 1. Strict maxima, with prominence settling the distance."""
    peaks = strict_maxima(signal, length) & (signal >= height)
    measured = prominences(signal, length, peaks)
    return suppress(measured, peaks & (measured >= min_prominence), distance)
