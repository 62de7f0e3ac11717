"""Random numbers for each frame that do not depend on how a video is padded."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike


def gumbel(seed: int, size: int, stream: ArrayLike | None = None) -> Array:
    """Returns Gumbel noise [size] whose entries do not depend on `size`, and so not on padding.

    Each value of `stream` gives independent noise for the same `seed`.
    """
    key = jax.random.key(seed)
    key = key if stream is None else jax.random.fold_in(key, stream)
    keys = jax.vmap(jax.random.fold_in, (None, 0))(key, jnp.arange(size))
    return jax.vmap(lambda key: jax.random.gumbel(key, dtype=jnp.float32))(keys)
