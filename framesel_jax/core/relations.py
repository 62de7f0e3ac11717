"""Relations between moments, as functions on curves. All have gradients."""

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from framesel_jax.core import channels, masked
from framesel_jax.core.timeline import Timeline
from framesel_jax.support.arrays import Values, array_library

# A time counts half this many seconds away from where it was named.
NEAR_SECONDS = 2.0
# Without the channel `shot`, a shot begins where neighbours' embeddings are less alike than this.
CUT_COSINE = 0.85


def within(times: Values, first: float, last: float) -> Values:
    """[N] 1 from `first` to `last` seconds, and falling on both sides."""
    xp = array_library((times, first, last))
    outside = xp.maximum(xp.maximum(first - times, times - last), 0)
    return xp.asarray(1 / (1 + outside / NEAR_SECONDS))


def after(curve: Array, times: Array, valid: Array, fading: ArrayLike, own: ArrayLike) -> Array:
    """[N] how well each frame follows a match of `curve` [N].

    That is the best earlier match, less `fading` for each second since, and less `own` times the
    frame's own match: while the thing is still there, nothing has followed it yet.
    """
    chex.assert_equal_shape([curve, times, valid])
    lead = curve + fading * (times - times[0])
    lead = jnp.where(valid, lead, -1)
    best = jax.lax.associative_scan(jnp.maximum, jnp.append(lead.min(), lead[:-1]))
    return jnp.where(valid, jnp.maximum(best - fading * (times - times[0]), 0) - own * curve, 0)


def before(curve: Array, times: Array, valid: Array, fading: ArrayLike, own: ArrayLike) -> Array:
    """[N] the same, for leading up to a match."""
    backwards = jnp.where(valid, -times, -masked.highest(times, valid))
    return after(curve[::-1], backwards[::-1], valid[::-1], fading, own)[::-1]


def shots(timeline: Timeline) -> Array:
    """[N] a number for each frame that rises at each cut: the sampling's, or else the features'."""
    if channels.SHOT in timeline.channels:
        return timeline.clean(channels.SHOT)
    if timeline.features is None:
        return jnp.zeros(timeline.size, jnp.float32)
    features = masked.unit(timeline.clean("features"))
    alike = (features * jnp.roll(features, 1, axis=0)).sum(axis=1)
    return jnp.cumsum(alike < CUT_COSINE, dtype=jnp.float32)
