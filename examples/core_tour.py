"""A tour of the core on plain arrays: no video and no model.

Usage: python examples/core_tour.py
"""

import jax
import numpy as np

import framesel_jax as fs

# Four scenes of a minute each, with a relevance curve and features from any model.
random = np.random.default_rng(0)
scores = np.repeat([0.1, 0.9, 0.2, 0.6], 60) + random.normal(0, 0.03, 240)
timeline = fs.Timeline(scores, features=random.normal(size=(240, 16)))

wfs = fs.WFS()
print("boundaries:", np.flatnonzero(wfs.boundaries(timeline)))
for selector in (wfs, fs.MEC(), fs.TopK(), fs.Uniform()):
    print(f"{type(selector).__name__:8}", np.sort(selector(timeline, budget=8).indices))

# One MEC ranking serves every smaller budget.
print("MEC's first 3 of 32:", fs.MEC()(timeline, budget=32).top(3).indices)

# Hyperparameters are data, so a sweep is a vmap.
lambdas = np.array([0.1, 0.5, 0.9])
swept = jax.vmap(lambda value: fs.WFS(mmr_lambda=value)(timeline, budget=8).indices)(lambdas)
print("mean score picked, by lambda:", scores[swept].mean(axis=1).round(3))

# Videos of any lengths go in one call.
videos = [fs.Timeline(random.random(length)) for length in random.integers(10, 128, 1000)]
print("1000 videos:", fs.select_batch(wfs, videos, budget=8).indices.shape)


# Soft selection has gradients, here to the wavelet's own parameters.
def relevance_picked(wavelet: fs.LatticeWavelet) -> jax.Array:
    return fs.soft_select(fs.WFS(wavelet), timeline, budget=8, temperature=0.1) @ scores


print("gradient:", jax.grad(relevance_picked)(fs.LatticeWavelet.from_name("db4")).angles)
