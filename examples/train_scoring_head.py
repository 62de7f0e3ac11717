"""Trains a linear scoring head end to end through soft WFS-SB, on synthetic videos.

The only signal is how much selection weight lands on the evidence.

Usage: python examples/train_scoring_head.py
"""

import jax
import jax.numpy as jnp
import numpy as np
import optax

import framesel_jax as fs

FRAMES, WIDTH, BUDGET, EVENT = 64, 16, 4, 3
random = np.random.default_rng(0)
direction = random.normal(size=WIDTH)


def make_videos(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Features [B, N, D], and evidence [B, N]: a brief event that leans in one direction."""
    offsets = np.arange(FRAMES) - random.integers(0, FRAMES - EVENT, (count, 1))
    evidence = (offsets >= 0) & (offsets < EVENT)
    return random.normal(size=(count, FRAMES, WIDTH)) + evidence[..., None] * direction, evidence


def timeline(head: jax.Array, features: jax.Array) -> fs.Timeline:
    return fs.Timeline(jax.nn.sigmoid(features @ head), features)


def loss(head: jax.Array, features: jax.Array, evidence: jax.Array) -> jax.Array:
    weights = jax.vmap(lambda f: fs.soft_select(fs.WFS(), timeline(head, f), BUDGET, 0.2))(features)
    return -jnp.log((weights * evidence).sum(axis=1) + 0.01).mean()


@jax.jit
def hard_recall(head: jax.Array, features: jax.Array, evidence: jax.Array) -> jax.Array:
    picks = jax.vmap(lambda f: fs.WFS()(timeline(head, f), BUDGET).indices)(features)
    return jnp.take_along_axis(evidence, picks, axis=1).any(axis=1).mean()


held_out = make_videos(200)
head = jnp.asarray(random.normal(0, 0.1, WIDTH))
print(f"before: held-out recall {hard_recall(head, *held_out):.2f}")
optimiser, gradient = optax.adam(0.03), jax.jit(jax.grad(loss))
state = optimiser.init(head)
for _ in range(60):
    updates, state = optimiser.update(gradient(head, *make_videos(16)), state)
    head = optax.apply_updates(head, updates)
print(f"after: held-out recall {hard_recall(head, *held_out):.2f}")
