"""Peak finding with boolean masks, which needs neither sorting nor N x N arrays.

Only the first `length` samples of a `signal` [N] are real. The rest are padding.
"""

import functools
from collections.abc import Callable

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from framesel_jax.core import loops, masked


def local_maxima(signal: Array, length: ArrayLike) -> Array:
    """Returns a mask [N] of the local maxima, as SciPy defines them.

    A plateau has its maximum at its middle. The first and last samples are never maxima.

    Only the first `length` samples of `signal` are real, and the rest are padding.
    """
    chex.assert_rank([signal, length], [1, 0])
    size = len(signal)
    positions = jnp.arange(size)
    previous, following = jnp.roll(signal, 1), jnp.roll(signal, -1)
    inside = (positions > 0) & (positions < jnp.asarray(length) - 1)
    # The cumulative maximum and minimum tell each sample where its plateau starts and ends. The
    # lowest bit of each says whether the signal rises into the plateau, or falls out of it.
    starts, ends = ~inside | (signal != previous), ~inside | (signal != following)
    rises, falls = inside & (signal > previous), inside & (signal > following)
    start = jax.lax.cummax(jnp.where(starts, 2 * positions + rises, 0))
    end = jax.lax.cummin(jnp.where(ends, 2 * positions + falls, 2 * size), reverse=True)
    return (start & end & 1 == 1) & (positions == (start // 2 + end // 2) // 2)


def prominence(signal: Array, length: ArrayLike, peak: Array) -> Array:
    """Returns the prominence of the peak at the position `peak`.

    That is the smaller of the signal's two falls, to the left and to the right, before it either
    rises above the peak or ends.

    Only the first `length` samples of `signal` are real, and the rest are padding.
    """
    positions = jnp.arange(len(signal))
    higher = (signal > signal[peak]) | (positions >= length)
    left = jnp.where(higher & (positions < peak), positions, -1).max()
    right = jnp.where(higher & (positions > peak), positions, len(signal)).min()
    return signal[peak] - jnp.maximum(
        masked.lowest(signal, (positions > left) & (positions <= peak)),
        masked.lowest(signal, (positions >= peak) & (positions < right)),
    )


def prominences(signal: Array, length: ArrayLike, peaks: Array) -> Array:
    """Returns an array [N] with the prominence of each peak of `signal` [N], and 0 elsewhere.

    `peaks` [N] is true at the peaks. A peak's prominence is the smaller of the signal's two falls,
    to its left and to its right, before the signal rises above the peak or ends. Only the first
    `length` samples of `signal` are real, and the rest are padding.
    """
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
    """Returns whether the peak at the position `peak` has a prominence of at least `least`.

    That is true if `signal` falls by at least `least` on each side of the peak before it rises
    above the peak or ends. Only the first `length` samples of `signal` are real, and the rest are
    padding. This test needs half as many passes over the signal as measuring the prominence does.
    """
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
    """Returns a mask [N] of the `peaks` [N] that survive non-maximum suppression.

    Peaks are visited by descending `priority` [N], and each removes the others that are less than
    `distance` samples away. A peak whose position `accept` rejects is left out of the result, but
    still removes its neighbours.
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
      distance: the least number of samples between peaks. The higher peak stays. Of two equally
        high peaks the earlier stays, whereas SciPy's choice depends on its sort.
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
    """Returns a mask [N] of the samples that are strictly above both of their neighbours.

    Only the first `length` samples of `signal` are real, and the rest are padding.
    """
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
    """Returns a mask [N] of the peaks of `signal` [N], by Algorithm 1 of the WFS-SB paper.

    A peak is a sample above both of its neighbours, with a value of at least `height` and a
    prominence of at least `min_prominence`. Of two peaks that are less than `distance` samples
    apart, the more prominent one stays. Only the first `length` samples of `signal` are real, and
    the rest are padding.
    """
    peaks = strict_maxima(signal, length) & (signal >= height)
    measured = prominences(signal, length, peaks)
    return suppress(measured, peaks & (measured >= min_prominence), distance)
