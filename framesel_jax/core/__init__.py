"""Pure functions on padded arrays. Each handles one video; map them with `jax.vmap`."""
