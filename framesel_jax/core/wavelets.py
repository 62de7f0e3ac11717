"""Wavelet filter banks, given by name, as arrays, or as angles that keep them orthogonal."""

import functools
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from framesel_jax.core.pytree import PyTree
from framesel_jax.support.errors import InputError


class Wavelet(PyTree):
    """A discrete wavelet, given by the four filters that the wavelet transform applies.

    As in PyWavelets, `dec_lo` and `dec_hi` are the low-pass and high-pass filters that decompose a
    signal, and `rec_lo` and `rec_hi` those that reconstruct it. All have the same even length. They
    are pytree leaves, so every coefficient can be trained.
    """

    dec_lo: Array
    dec_hi: Array
    rec_lo: Array
    rec_hi: Array

    def __post_init__(self) -> None:
        names = ("dec_lo", "dec_hi", "rec_lo", "rec_hi")
        self._set(**{name: jnp.asarray(getattr(self, name), jnp.float32) for name in names})
        shapes = [getattr(self, name).shape for name in names]
        if len(set(shapes)) > 1 or len(shapes[0]) != 1 or shapes[0][0] % 2 or not shapes[0][0]:
            raise InputError(f"a wavelet needs four filters of one even length, got {shapes}")

    @classmethod
    def from_name(cls, name: str) -> "Wavelet":
        """Returns the filters of any discrete PyWavelets wavelet, such as "db4" or "bior3.3"."""
        return cls(*map(jnp.asarray, _named_filters(name)))

    @classmethod
    def from_low_pass(cls, rec_lo: Array) -> "Wavelet":
        """Returns the orthogonal filter bank whose scaling filter is `rec_lo` [F]."""
        rec_hi = rec_lo[::-1] * (-1.0) ** np.arange(len(rec_lo))
        return cls(rec_lo[::-1], rec_hi[::-1], rec_lo, rec_hi)


class LatticeWavelet(PyTree):
    """An orthogonal wavelet with filters of length F, given by F/2 - 1 free rotation `angles`.

    All values of the angles give perfect reconstruction, so the wavelet stays orthogonal while it
    is trained. One further angle brings their sum to pi/4, which gives the high-pass filter a zero
    mean.
    """

    angles: Array

    def __post_init__(self) -> None:
        self._set(angles=jnp.asarray(self.angles, jnp.float32))

    @classmethod
    def from_name(cls, name: str) -> "LatticeWavelet":
        """Returns the `LatticeWavelet` whose angles reproduce a named wavelet, such as "db4".

        `name` is a PyWavelets name. It raises `InputError` if that wavelet is not orthogonal, or if
        its filters are too long to be factored into angles accurately.
        """
        dec_lo, _, rec_lo, _ = _named_filters(name)
        if not np.allclose(dec_lo[::-1], rec_lo) or abs(np.sum(np.square(rec_lo)) - 1) > 1e-6:
            raise InputError(f"a lattice must start from an orthogonal wavelet; {name!r} is not")
        even, odd = np.array(rec_lo).reshape(-1, 2).T
        angles = []
        while len(even) > 1:  # Undo the rotations of `bank`, last first.
            use_first = np.hypot(even[0], odd[0]) > np.hypot(even[-1], odd[-1])
            angle = np.arctan2(odd[0], even[0]) if use_first else np.arctan2(-even[-1], odd[-1])
            cos, sin = np.cos(angle), np.sin(angle)
            even, odd = (cos * even + sin * odd)[:-1], (cos * odd - sin * even)[1:]
            angles.append(angle)
        lattice = cls(jnp.asarray(angles[::-1]))
        if not np.allclose(lattice.bank().rec_lo, rec_lo, atol=1e-4):
            raise InputError(f"{name!r} is too long to factor into lattice angles; use free taps")
        return lattice

    def bank(self) -> Wavelet:
        """Converts this wavelet's rotation angles to a `Wavelet`, which holds its four filters.

        These are the low-pass and high-pass filters for decomposition and for reconstruction.
        """
        first = jnp.pi / 4 - jnp.sum(self.angles)
        even, odd = jnp.cos(first)[None], jnp.sin(first)[None]
        for angle in self.angles:
            even, odd = jnp.pad(even, (0, 1)), jnp.pad(odd, (1, 0))
            cos, sin = jnp.cos(angle), jnp.sin(angle)
            even, odd = cos * even - sin * odd, sin * even + cos * odd
        return Wavelet.from_low_pass(jnp.stack([even, odd], axis=1).ravel())


WaveletLike = str | Wavelet | LatticeWavelet


@functools.cache
def _named_filters(name: str) -> tuple[list[float], ...]:
    # PyWavelets only supplies the coefficients. Importing it here lets a machine without it pass
    # the filters as arrays.
    import pywt

    if name not in pywt.wavelist(kind="discrete"):
        raise InputError(
            f"unknown wavelet {name!r}; use a discrete PyWavelets name such as db4, sym4 or haar"
        )
    return tuple(pywt.Wavelet(name).filter_bank)


def as_wavelet(wavelet: Any) -> str | Wavelet | LatticeWavelet:
    """Validates a wavelet argument, and turns a `pywt.Wavelet` or four arrays into a `Wavelet`.

    A known name, a `Wavelet` or a `LatticeWavelet` is returned unchanged.
    """
    if isinstance(wavelet, str):
        _named_filters(wavelet)
    if isinstance(wavelet, str | Wavelet | LatticeWavelet):
        return wavelet
    filters = getattr(wavelet, "filter_bank", wavelet)
    if not hasattr(filters, "__len__") or len(filters) != 4:
        raise InputError("wavelet must be a name, or the filters (dec_lo, dec_hi, rec_lo, rec_hi)")
    return Wavelet(*filters)


def filter_bank(wavelet: WaveletLike) -> Wavelet:
    """Returns a `Wavelet`, which holds the decomposition and reconstruction filters of `wavelet`.

    `wavelet` may be a PyWavelets name such as "db4", a `Wavelet` or a `LatticeWavelet`.
    """
    wavelet = as_wavelet(wavelet)
    if isinstance(wavelet, str):
        return Wavelet.from_name(wavelet)
    return wavelet.bank() if isinstance(wavelet, LatticeWavelet) else wavelet
