"""What the selectors that work with embeddings' directions share."""

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from framesel_jax.core import channels, fusion, masked
from framesel_jax.core.timeline import Timeline

# What `cosines` reads beside the scores.
CHANNELS = (channels.COSINE, *fusion.WEIGHTS)


def cosines(timeline: Timeline) -> Array:
    """[N] each frame's cosine to the query: the channel `cosine`, or else the scores.

    With speech or screen text, it is the one relevance signal on the cosines' scale.
    """
    if channels.COSINE not in timeline.channels:
        return timeline.clean("scores")
    raw, valid = timeline.clean(channels.COSINE), timeline.valid
    if not fusion.is_fused(timeline):
        return raw
    low = masked.lowest(raw, valid)
    return low + jnp.maximum(masked.highest(raw, valid) - low, 0.1) * timeline.clean("scores")


def along(rows: Array, direction: Array) -> Array:
    """[N] the product of each of `rows` [N, D] with `direction` [D]."""
    chex.assert_shape(rows, (None, *direction.shape))
    return (rows * direction).sum(axis=1)


def without_direction(rows: Array, direction: Array) -> tuple[Array, Array]:
    """`rows` [N, D] less their part along a unit `direction` [D], and that part's length [N]."""
    chex.assert_shape(rows, (None, *direction.shape))
    along = jnp.dot(rows, direction, precision=masked.EXACT)
    return rows - along[:, None] * direction, along


def gumbel(seed: int, size: int, stream: ArrayLike | None = None) -> Array:
    """[size] noise whose first entries do not depend on `size`, so padding changes nothing."""
    key = jax.random.key(seed)
    key = key if stream is None else jax.random.fold_in(key, stream)
    keys = jax.vmap(jax.random.fold_in, (None, 0))(key, jnp.arange(size))
    return jax.vmap(lambda key: jax.random.gumbel(key, dtype=jnp.float32))(keys)
