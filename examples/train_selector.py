"""Trains a wavelet and a stage of our own with optax, saves them, and selects from a video."""

import sys
import tempfile
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax

import framesel_jax as fs


class Importance(fs.Stage):
    """A segment's claim on the budget, from its mean and best score."""

    weights: jax.Array

    def __call__(self, timeline, stats):
        return jnp.stack([stats.mean, stats.peak], axis=-1) @ self.weights


def untrained():
    wavelet = fs.LatticeWavelet.from_name("db2")
    return fs.WFS(wavelet, importance=Importance(jnp.zeros(2)), filtering=False)


# Noisy curves, each with one stretch of evidence.
random = np.random.default_rng(0)
evidence = np.abs(np.arange(64) - random.integers(10, 54, (32, 1))) < 7
curves = fs.stack(map(fs.Timeline, 0.2 + 0.5 * evidence + random.normal(0, 0.1, evidence.shape)))
params, build = fs.trainable(untrained(), "wavelet", "importance", "mmr_lambda")
optimiser = optax.adam(0.2)


@jax.jit
def step(params, state):
    def loss(params):
        weights = jax.vmap(lambda curve: fs.soft_select(build(params), curve, 4, 0.2))(curves)
        return -(weights[:, :64] * evidence).sum(axis=1).mean() / 4

    value, gradients = jax.value_and_grad(loss)(params)
    updates, state = optimiser.update(gradients, state)
    return optax.apply_updates(params, updates), state, value


state = optimiser.init(params)
for number in range(31):
    params, state, value = step(params, state)
    if number % 30 == 0:
        print(f"step {number}: soft precision {-value:.2f}")

with tempfile.TemporaryDirectory() as folder:
    fs.save_selector(build(params), folder)
    trained = fs.load_selector(folder, like=untrained())
video = Path(__file__).with_name("gallery.mp4")
print(fs.select_frames(video, "Where is the rocket?", 4, trained, *sys.argv[1:]))
