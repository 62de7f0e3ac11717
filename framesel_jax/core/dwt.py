"""The discrete wavelet transform as strided convolutions, equal to PyWavelets' "symmetric" mode.

Signals are padded to a static size and carry their true length, which may be traced.
"""

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from framesel_jax.core.masked import EXACT
from framesel_jax.core.wavelets import Wavelet


def reflect(signal: Array, length: ArrayLike, positions: Array) -> Array:
    """`signal` [N] at any `positions`, mirrored about 0 and its true end as often as needed."""
    period = 2 * jnp.asarray(length)
    folded = positions % period
    return signal[jnp.minimum(folded, period - 1 - folded)]


def dwt(signal: Array, length: ArrayLike, wavelet: Wavelet) -> tuple[Array, Array, Array]:
    """One level of analysis of `signal` [N].

    Returns:
      The approximation and the detail, each [(N + F - 1) // 2], and their true length.
    """
    chex.assert_rank([signal, length], [1, 0])
    taps = len(wavelet.dec_lo)
    extended = reflect(signal, length, jnp.arange(2 - taps, len(signal) + taps - 1))
    kernels = jnp.stack([wavelet.dec_lo, wavelet.dec_hi])[:, None, ::-1].astype(signal.dtype)
    bands = jax.lax.conv(extended[None, None], kernels, (2,), "VALID", precision=EXACT)[0]
    return bands[0], bands[1], (jnp.asarray(length) + taps - 1) // 2


def idwt(approximation: Array, detail: Array, wavelet: Wavelet) -> Array:
    """One level of synthesis: two bands [M] give a signal [2M - F + 2].

    Padding in the bands reaches only padding in the signal, so no length is needed.
    """
    chex.assert_equal_shape([approximation, detail])
    # Polyphase form: the even and odd outputs are two channels, so no zeros are multiplied.
    filters = jnp.stack([wavelet.rec_lo, wavelet.rec_hi]).astype(detail.dtype)
    kernels = filters.reshape(2, -1, 2).transpose(2, 0, 1)[..., ::-1]
    bands = jnp.stack([approximation, detail])[None]
    return jax.lax.conv(bands, kernels, (1,), "VALID", precision=EXACT)[0].T.ravel()


def wavedec(signal: Array, length: ArrayLike, wavelet: Wavelet, depth: int) -> list[Array]:
    """Padded bands in PyWavelets' order: [approximation, detail `depth`, ..., detail 1]."""
    details = []
    for _ in range(depth):
        signal, detail, length = dwt(signal, length, wavelet)
        details.append(detail)
    return [signal, *reversed(details)]


def waverec(bands: list[Array], wavelet: Wavelet) -> Array:
    """The inverse of `wavedec`. The result may be one sample longer than the signal was."""
    signal, *details = bands
    for detail in details:
        signal = idwt(signal[: len(detail)], detail, wavelet)
    return signal


def deepest_level(size: int, wavelet: Wavelet) -> int:
    """The deepest level that any signal padded to `size` can have."""
    return max(1, (size // (len(wavelet.dec_lo) - 1)).bit_length() - 1)


def adaptive_level(length: ArrayLike, wavelet: Wavelet, drift: ArrayLike) -> Array:
    """J = max(1, min(floor(log2 N) - drift, floor(log2(N / (F - 1))))), as a float."""
    length = jnp.asarray(length, jnp.int32)
    wanted = 31 - jax.lax.clz(length) - jnp.asarray(drift, jnp.float32)
    possible = 31 - jax.lax.clz(length // (len(wavelet.dec_lo) - 1))
    return jnp.maximum(1, jnp.minimum(wanted, possible))


def detail_signal(signal: Array, length: ArrayLike, wavelet: Wavelet, level: ArrayLike) -> Array:
    """`signal` [N] rebuilt from the detail band at `level` alone. The level may be traced."""
    depth = deepest_level(len(signal), wavelet)
    approximation, *details = wavedec(signal, length, wavelet, depth)
    kept = [jnp.where(level == depth - i, detail, 0) for i, detail in enumerate(details)]
    return waverec([jnp.zeros_like(approximation), *kept], wavelet)[: len(signal)]
