"""Random numbers for each frame that do not depend on how a video is padded."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike


def gumbel(seed: int, size: int, stream: ArrayLike | None = None) -> Array:
    """[size] noise whose first entries do not depend on `size`, so padding changes nothing."""
    key = jax.random.key(seed)
    key = key if stream is None else jax.random.fold_in(key, stream)
    keys = jax.vmap(jax.random.fold_in, (None, 0))(key, jnp.arange(size))
    return jax.vmap(lambda key: jax.random.gumbel(key, dtype=jnp.float32))(keys)
