"""Random numbers for each frame that do not depend on how a video is padded."""

import zlib
from pathlib import PurePath

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from framesel_jax.core.channels import DRAW
from framesel_jax.core.timeline import Timeline


def gumbel(seed: int, timeline: Timeline) -> Array:
    """Returns Gumbel noise [N] for the frames of `timeline`, which padding does not change.

    Each question gets independent noise for one `seed`. It is told from the others by the channel
    `draw` or, on plain arrays that lack it, by its scores.
    """
    if DRAW in timeline.channels:
        question = timeline.clean(DRAW)[0].astype(jnp.uint32)
    else:
        scores = jax.lax.stop_gradient(timeline.clean("scores")).astype(jnp.float32)
        bits = jax.lax.bitcast_convert_type(scores, jnp.uint32)
        odd_numbers = 2 * jnp.arange(timeline.size, dtype=jnp.uint32) + 1
        question = jnp.sum(bits * odd_numbers, dtype=jnp.uint32)
    key = jax.random.fold_in(jax.random.fold_in(jax.random.key(seed), question), timeline.length)
    keys = jax.vmap(jax.random.fold_in, (None, 0))(key, jnp.arange(timeline.size))
    return jax.vmap(lambda key: jax.random.gumbel(key, dtype=jnp.float32))(keys)


def draw_channel(size: int, video: str, query: str, otherwise: int = 0) -> np.ndarray:
    """Returns the channel `draw` [size] for a `query` on a `video`, which is known by its stem.

    The number `otherwise` tells apart the questions that have no text.
    """
    number = zlib.crc32(
        f"{PurePath(video).stem}\n{query.strip() or otherwise}".encode(errors="replace")
    )
    return np.full(size, number % 2**24, np.float32)  # A float32 holds 24 bits exactly.
