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
    """Returns a random Gumbel number for each frame of `timeline`, [N], for sampling frames.

    A frame's number does not depend on how much the timeline is padded. Different questions get
    independent noise from the same `seed`, because a number that identifies the question is mixed
    into it. That number is the timeline's channel "draw", or else a hash of its scores.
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
    """Returns an array [size] filled with one number that identifies a question on a video.

    It becomes the timeline's channel "draw", which random selectors mix into their seed so that
    each question gets its own random picks. The number is a hash of the file name `video`, without
    its folder and extension, and of the text `query`. If `query` is blank, the number `otherwise`
    is hashed in its place.
    """
    number = zlib.crc32(
        f"{PurePath(video).stem}\n{query.strip() or otherwise}".encode(errors="replace")
    )
    return np.full(size, number % 2**24, np.float32)  # A float32 holds 24 bits exactly.
