import jax
import jax.numpy as jnp
import numpy as np
import pytest
import pywt
from jax.test_util import check_grads

import framesel_jax as fs
from framesel_jax.core import change, wavelet_transform
from tests import numpy_wfs

pytestmark = pytest.mark.filterwarnings("ignore:Level value")
FAMILIES = ["db4", "db8", "haar", "sym4", "bior3.3"]
SIZE = 700


def padded(signal):
    return np.pad(signal, (0, SIZE - len(signal)), constant_values=np.nan).astype(np.float32)


def signals(seed):
    random = np.random.default_rng(seed)
    return [random.random(n) for n in [*range(1, 40), *random.integers(40, SIZE, 40), SIZE]]


@pytest.mark.parametrize("name", [*FAMILIES, "coif3", "rbio2.4"])
def test_bands_match_pywavelets_and_reconstruct(name):
    wavelet = fs.Wavelet.from_name(name)
    decompose, rebuild = (
        jax.jit(wavelet_transform.wavedec, static_argnums=2),
        jax.jit(wavelet_transform.waverec),
    )
    for signal in signals(0):
        bands = decompose(padded(signal), wavelet, 3, length=len(signal))
        for ours, theirs in zip(bands, pywt.wavedec(signal, name, "symmetric", 3), strict=True):
            np.testing.assert_allclose(np.asarray(ours)[: len(theirs)], theirs, atol=1e-5)
        rebuilt = np.asarray(rebuild(bands, wavelet))
        np.testing.assert_allclose(rebuilt[: len(signal)], signal, atol=1e-5)


@pytest.mark.parametrize("name", FAMILIES)
def test_change_signal_has_each_videos_own_level_under_vmap(name):
    inputs = signals(1)
    batch = fs.stack([fs.Timeline(padded(signal), length=len(signal)) for signal in inputs])
    for ours, signal in zip(
        np.asarray(jax.jit(jax.vmap(fs.WFS(name).change))(batch)), inputs, strict=True
    ):
        np.testing.assert_allclose(
            ours[: len(signal)], numpy_wfs.change_signal(signal, name), atol=1e-5
        )
        assert not ours[len(signal) :].any()


def test_own_filters_equal_the_named_family():
    timeline, theirs = fs.Timeline(signals(2)[-1]), pywt.Wavelet("sym4")
    for own in (theirs, theirs.filter_bank, np.array(theirs.filter_bank)):
        np.testing.assert_allclose(
            fs.WFS(own).change(timeline), fs.WFS("sym4").change(timeline), atol=1e-6
        )


@pytest.mark.parametrize("name", ["haar", "db2", "db4", "db8", "sym4", "sym8", "coif2"])
def test_lattice_starts_at_the_family_and_any_angles_reconstruct(name):
    lattice = fs.LatticeWavelet.from_name(name)
    for ours, theirs in zip(
        vars(lattice.bank()).values(), pywt.Wavelet(name).filter_bank, strict=True
    ):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)
    random = np.random.default_rng(0)
    bank = fs.LatticeWavelet(random.normal(size=len(lattice.angles))).bank()
    moved, signal = (
        pywt.Wavelet(filter_bank=[np.asarray(f) for f in vars(bank).values()]),
        random.random(64),
    )
    np.testing.assert_allclose(
        pywt.waverec(pywt.wavedec(signal, moved, level=2), moved), signal, atol=1e-5
    )
    assert abs(sum(moved.dec_hi)) < 1e-5


def test_undecimated_boundaries_sit_on_a_step_and_move_with_it():
    wfs, positions = fs.WFS(signal="undecimated", drift=4), np.arange(120)
    reference = wfs.change(fs.Timeline(positions >= 50))
    for shift in range(1, 9):
        moved = wfs.change(fs.Timeline(positions >= 50 + shift))
        np.testing.assert_allclose(moved[30 + shift : 70 + shift], reference[30:70], atol=1e-5)
    assert abs(reference.argmax() - 50) <= 2


def test_undecimated_band_is_the_stationary_transform():
    signal = np.random.default_rng(0).random(128)
    ours = jax.jit(change.undecimated)(
        jnp.asarray(signal), 128, fs.Wavelet.from_name("haar"), jnp.float32(3)
    )
    theirs = np.abs(pywt.swt(signal, "haar", 3, norm=True, trim_approx=True)[1])
    np.testing.assert_allclose(ours[20:100], theirs[16:96], atol=1e-5)


@pytest.mark.parametrize("signal", ["dwt", "undecimated"])
def test_gradients_are_right_and_finite_under_padding_and_on_flat_signals(signal):
    def energy(scores, wavelet, drift):
        wfs = fs.WFS(
            wavelet, drift if signal == "undecimated" else 3, signal=signal, contrast=drift / 3
        )
        return (wfs.change(fs.Timeline(scores, length=50)) ** 2).sum()

    scores = jnp.asarray(np.random.default_rng(0).random(64), jnp.float32)
    arguments = (fs.Wavelet.from_name("db2"), jnp.float32(3.4))
    check_grads(jax.jit(energy), (scores, *arguments), 1, ["rev"], eps=1e-3, rtol=2e-2)
    gradient = jax.jit(jax.grad(energy, (0, 1, 2)))
    for values in (scores, jnp.ones(64)):
        gradients = gradient(values.at[50:].set(jnp.nan), *arguments)
        assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(gradients))
        assert not gradients[0][50:].any()
