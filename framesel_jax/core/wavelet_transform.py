"""The discrete wavelet transform as strided convolutions, equal to PyWavelets' "symmetric" mode.

A signal may be padded to a static size. It then comes with its true `length`, which may be traced,
and is mirrored at that length, so that the padding changes nothing. F is the filters' length.
"""

from collections.abc import Sequence

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from framesel_jax.core import checks
from framesel_jax.core.masked import EXACT, as_floats
from framesel_jax.core.wavelets import WaveletLike, filter_bank


def reflect(signal: Array, length: ArrayLike, positions: Array) -> Array:
    """Returns the samples of `signal` at `positions`, which may lie beyond either of its ends.

    The signal is its first `length` samples, and the rest is padding. It is extended in both
    directions by mirroring it as often as needed, as in PyWavelets' "symmetric" mode.
    """
    period = 2 * jnp.asarray(length)
    folded = positions % period
    return signal[jnp.minimum(folded, period - 1 - folded)]


def dwt(
    signal: ArrayLike, wavelet: WaveletLike, *, length: ArrayLike | None = None
) -> tuple[Array, Array]:
    """Computes one level of the wavelet transform, as `pywt.dwt` does.

    Args:
      signal: [N] the samples.
      wavelet: a PyWavelets name such as "db4", a `Wavelet` or a `LatticeWavelet`.
      length: how many samples are real, if the signal is padded.

    Returns:
      The approximation and the detail, each [(N + F - 1) // 2] for filters of length F. The first
      (length + F - 1) // 2 coefficients of each are real, and the rest are padding.
    """
    signal, bank = as_floats(signal), filter_bank(wavelet)
    length = len(signal) if length is None else length
    chex.assert_rank([signal, length], [1, 0])
    taps = len(bank.dec_lo)
    extended = reflect(signal, length, jnp.arange(2 - taps, len(signal) + taps - 1))
    kernels = jnp.stack([bank.dec_lo, bank.dec_hi])[:, None, ::-1].astype(signal.dtype)
    bands = jax.lax.conv(extended[None, None], kernels, (2,), "VALID", precision=EXACT)[0]
    return bands[0], bands[1]


def idwt(approximation: ArrayLike, detail: ArrayLike, wavelet: WaveletLike) -> Array:
    """Rebuilds a signal from one level of its wavelet transform, as `pywt.idwt` does.

    The coefficients `approximation` and `detail`, each [M], give a signal [2M - F + 2], where F is
    the length of the wavelet's filters. Padding at the end of the coefficients affects only the
    padding of the signal, so the true length need not be given.
    """
    approximation, detail, bank = as_floats(approximation), as_floats(detail), filter_bank(wavelet)
    chex.assert_equal_shape([approximation, detail])
    # Polyphase form: the even and odd outputs are two channels, so no zeros are multiplied.
    filters = jnp.stack([bank.rec_lo, bank.rec_hi]).astype(detail.dtype)
    kernels = filters.reshape(2, -1, 2).transpose(2, 0, 1)[..., ::-1]
    bands = jnp.stack([approximation, detail])[None]
    return jax.lax.conv(bands, kernels, (1,), "VALID", precision=EXACT)[0].T.ravel()


def wavedec(
    signal: ArrayLike, wavelet: WaveletLike, level: int, *, length: ArrayLike | None = None
) -> list[Array]:
    """Decomposes a signal into wavelet bands, as `pywt.wavedec` does.

    Args:
      signal: [N] the samples.
      wavelet: a PyWavelets name such as "db4", a `Wavelet` or a `LatticeWavelet`.
      level: the number of levels J. It decides the shapes, so it must be static under `jit`.
      length: how many samples are real, if the signal is padded. Each band is then padded too.

    Returns:
      The bands in PyWavelets' order: [approximation J, detail J, ..., detail 1].
    """
    approximation, bank, details = checks.curve("signal", signal, length), filter_bank(wavelet), []
    real = jnp.asarray(len(approximation) if length is None else length)
    for _ in range(int(level)):
        approximation, detail = dwt(approximation, bank, length=real)
        real = (real + len(bank.dec_lo) - 1) // 2
        details.append(detail)
    return [approximation, *reversed(details)]


def waverec(bands: Sequence[ArrayLike], wavelet: WaveletLike) -> Array:
    """Rebuilds a signal from its wavelet `bands`, as `pywt.waverec` does.

    The bands are in the order that `wavedec` returns: [approximation J, detail J, ..., detail 1].
    As in PyWavelets, a signal of odd length comes back one sample longer.
    """
    signal, *details = map(as_floats, bands)
    for detail in details:
        signal = idwt(signal[: len(detail)], detail, wavelet)
    return signal


def deepest_level(size: int, wavelet: WaveletLike) -> int:
    """Returns the deepest useful level of wavelet decomposition for up to `size` samples.

    It is floor(log2(size / (F - 1))), and at least 1, where F is the length of the wavelet's
    filters.
    """
    return max(1, (size // (len(filter_bank(wavelet).dec_lo) - 1)).bit_length() - 1)


def adaptive_level(length: ArrayLike, wavelet: WaveletLike, drift: ArrayLike = 3) -> Array:
    """Returns WFS-SB's decomposition level J for a signal of N = `length` samples, as a float.

    It is J = max(1, min(floor(log2 N) - drift, floor(log2(N / (F - 1))))).

    F is the length of the wavelet's filters, so the last term is the deepest useful level. A larger
    `drift` gives a shallower level, which responds to quicker changes in the signal.
    """
    length = jnp.asarray(length, jnp.int32)
    wanted = _floor_log2(length) - jnp.asarray(drift, jnp.float32)
    possible = _floor_log2(length // (len(filter_bank(wavelet).dec_lo) - 1))
    return jnp.maximum(1, jnp.minimum(wanted, possible))


def _floor_log2(number: Array) -> Array:
    return 31 - jax.lax.clz(number)


def detail_signal(
    signal: ArrayLike, wavelet: WaveletLike, level: ArrayLike, *, length: ArrayLike | None = None
) -> Array:
    """Returns `signal` [N] rebuilt from only its wavelet detail coefficients at `level`.

    This keeps the signal's changes at one time scale. Only the first `length` samples of `signal`
    are real, and the rest are padding. `level` may be a traced JAX value. It is rounded, and
    clipped to the range from 1 to floor(log2(length / (F - 1))), the deepest useful level for
    filters of length F.
    """
    signal, bank = as_floats(signal), filter_bank(wavelet)
    depth = deepest_level(len(signal), bank)
    approximation, *details = wavedec(signal, bank, depth, length=length)
    real = jnp.asarray(len(signal) if length is None else length, jnp.int32)
    level = jnp.clip(
        jnp.round(level), 1, jnp.maximum(1, _floor_log2(real // (len(bank.dec_lo) - 1)))
    )
    kept = [jnp.where(level == depth - n, detail, 0) for n, detail in enumerate(details)]
    return waverec([jnp.zeros_like(approximation), *kept], bank)[: len(signal)]
