"""Change signals, which measure how much the relevance curve changes at each frame.

Each signal is a non-negative array [N] whose peaks are WFS-SB's semantic boundaries. `scores` [N]
is the relevance curve, of which the first `length` entries are real and the rest are padding.
"""

import chex
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from framesel_jax.core import masked
from framesel_jax.core.wavelet_transform import deepest_level, detail_signal, reflect
from framesel_jax.core.wavelets import Wavelet

# A change below this fraction of the largest absolute score is float32 rounding error.
NOISE_FLOOR = 1e-6


def without_noise(change: Array, scores: Array, valid: Array) -> Array:
    """Returns a change signal with zeros at the padding and wherever it is only rounding error.

    `change` [N] measures how much the relevance curve `scores` [N] changes at each frame. A change
    of at most `NOISE_FLOOR` times the largest absolute score counts as rounding error. `valid` [N]
    is false for padding.
    """
    chex.assert_equal_shape([change, scores, valid])
    floor = NOISE_FLOOR * masked.highest(jnp.abs(scores), valid)
    return jnp.where(valid & (change > floor), change, 0)


def stretched(scores: Array, valid: Array, contrast: ArrayLike) -> Array:
    """Returns `scores` [N] rescaled so that differences among high scores count for more.

    The slope of the mapping is exp(contrast x), where x is the min-max scaled score. A `contrast`
    of 0 changes nothing, and a negative one emphasises the low scores.

    `valid` [N] is false for padding.
    """
    chex.assert_equal_shape([scores, valid])
    exponent = contrast * masked.min_max(scores, valid)
    small = jnp.abs(exponent) < 1e-2
    safe = jnp.where(small, 1, exponent)
    gain = jnp.where(small, exponent / 2 + exponent**2 / 6, jnp.expm1(safe) / safe - 1)
    return scores + (scores - masked.lowest(scores, valid)) * gain


def decimated(scores: Array, length: ArrayLike, wavelet: Wavelet, level: Array) -> Array:
    """Returns WFS-SB's change signal [N], whose peaks mark where the relevance `scores` change.

    It is the magnitude of the curve rebuilt from a single detail band of the ordinary, decimated
    wavelet transform. The band is the one at `level`, rounded to a whole number. Only the first
    `length` scores are real, and the rest are padding.
    """
    # Detail bands do not depend on a constant offset. Removing it first avoids cancellation in
    # float32.
    return jnp.abs(detail_signal(scores - scores[0], wavelet, jnp.round(level), length=length))


def undecimated(scores: Array, length: ArrayLike, wavelet: Wavelet, level: Array) -> Array:
    """Returns a shift-invariant change signal [N], whose peaks mark where `scores` change.

    The signal is the magnitude of the detail band at `level` of the undecimated wavelet transform
    of the relevance curve `scores` [N]. Only the first `length` scores are real, and the rest are
    padding.

    The filters' delay is removed, so a peak lies at the step in the scores that causes it. A
    fractional `level` blends the two nearest bands, which gives the level a gradient.
    """
    chex.assert_rank([scores, level], [1, 0])
    size, taps = len(scores), len(wavelet.dec_lo)
    change = jnp.zeros_like(scores)
    low_pass = jnp.ones(1, scores.dtype)
    for depth in range(1, deepest_level(size, wavelet) + 1):
        spacing = 2 ** (depth - 1)
        kernel = _cascade(low_pass, wavelet.dec_hi, spacing)
        low_pass = _cascade(low_pass, wavelet.dec_lo, spacing)
        # The response to a step is centred `delay` samples after it. Reading the scores that far
        # ahead cancels the delay.
        energy = jnp.cumsum(kernel)[:-1] ** 2
        delay = (energy * jnp.arange(len(energy))).sum() / (energy.sum() + 1e-12)
        ahead = jnp.floor(delay).astype(jnp.int32)
        reach = (taps - 1) * (2 * spacing - 1)
        extended = reflect(scores - scores[0], length, ahead + jnp.arange(-reach, size + 1))
        for stage in range(depth):
            stage_filter = wavelet.dec_hi if stage == depth - 1 else wavelet.dec_lo
            extended = _dilated_convolution(extended, stage_filter, 2**stage)
        band = extended[:-1] + (delay - ahead) * (extended[1:] - extended[:-1])
        change += jnp.maximum(0, 1 - jnp.abs(level - depth)) * jnp.abs(band)
    return change


def _dilated_convolution(signal: Array, taps: Array, spacing: int) -> Array:
    """Convolves `signal` with a wavelet filter whose coefficients `taps` are `spacing` apart.

    Only the outputs at which the filter lies wholly inside the signal are returned, and they are
    divided by sqrt(2). This is one level of the undecimated wavelet transform.
    """
    size = len(signal) - spacing * (len(taps) - 1)
    windows = jnp.stack([signal[i * spacing : i * spacing + size] for i in range(len(taps))])
    return (windows * taps[::-1, None]).sum(0) * 0.5**0.5


def _cascade(kernel: Array, taps: Array, spacing: int) -> Array:
    """Returns the single filter that equals applying the filter `kernel` and then `taps`.

    The coefficients `taps` are first spread `spacing` samples apart, as at a deeper level of the
    undecimated wavelet transform. The result is the full convolution of the two, divided by
    sqrt(2).
    """
    return _dilated_convolution(jnp.pad(kernel, spacing * (len(taps) - 1)), taps, spacing)


def gradient(scores: Array, length: ArrayLike) -> Array:
    """Returns the magnitude of the scores' central differences, as `abs(np.gradient(scores))`.

    The result [N] measures how much the relevance curve changes at each frame. Only the first
    `length` scores are real, and the rest are padding.
    """
    positions = jnp.arange(len(scores))
    before = jnp.maximum(positions - 1, 0)
    after = jnp.minimum(positions + 1, jnp.asarray(length) - 1)
    return jnp.abs(scores[after] - scores[before]) / jnp.maximum(after - before, 1)


def minima(scores: Array, length: ArrayLike) -> Array:
    """Returns the highest score minus each score, so that the curve's local minima become peaks.

    WFS-SB can use the result [N] in place of its wavelet change signal, to put segment boundaries
    at the dips in relevance. Only the first `length` scores are real, and the rest are padding.
    """
    return masked.highest(scores, jnp.arange(len(scores)) < length) - scores


def smoothed_derivative(scores: Array, length: ArrayLike) -> Array:
    """Returns the magnitude of the scores' derivative after Gaussian smoothing.

    The Gaussian has a sigma of 2 frames, and is truncated at four sigma.

    The result [N] measures how much the relevance curve changes at each frame. Only the first
    `length` scores are real, and the rest are padding.
    """
    offsets = jnp.arange(-8, 9)
    bell = jnp.exp(-(offsets**2) / 8)
    windows = reflect(scores - scores[0], length, jnp.arange(len(scores))[:, None] + offsets)
    return jnp.abs((windows * offsets / 4 * bell / bell.sum()).sum(-1))
