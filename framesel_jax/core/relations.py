"""Temporal relations, such as "after" and "before", as differentiable functions on curves."""

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from framesel_jax.core import channels, masked
from framesel_jax.core.timeline import Timeline
from framesel_jax.support.arrays import Values, array_library

# A frame that lies this many seconds outside a time range has a relevance of one half.
NEAR_SECONDS = 2.0
# If a timeline has no channel `shot`, a cut is assumed wherever the cosine between consecutive
# frames' embeddings is below this.
CUT_COSINE = 0.85


def within(times: Values, first: float, last: float) -> Values:
    """Returns the relevance of frames at `times` [N] to the range `first` to `last`, in seconds.

    The result is 1 inside the range, and falls towards 0 with the distance from it.
    """
    xp = array_library((times, first, last))
    outside = xp.maximum(xp.maximum(first - times, times - last), 0)
    return xp.asarray(1 / (1 + outside / NEAR_SECONDS))


def after(curve: Array, times: Array, valid: Array, fading: ArrayLike, own: ArrayLike) -> Array:
    """Returns how well each frame fits "after X", [N], given the relevance `curve` [N] of X.

    A frame gets the best relevance of any earlier frame, less `fading` for each second since, down
    to 0. Then `own` times its own relevance is subtracted, because nothing has followed X while X
    is still there. `times` [N] are in seconds, and `valid` [N] is false for padding.
    """
    chex.assert_equal_shape([curve, times, valid])
    lead = curve + fading * (times - times[0])
    lead = jnp.where(valid, lead, -1)
    best = jax.lax.associative_scan(jnp.maximum, jnp.append(-1, lead[:-1]))
    return jnp.where(valid, jnp.maximum(best - fading * (times - times[0]), 0) - own * curve, 0)


def before(curve: Array, times: Array, valid: Array, fading: ArrayLike, own: ArrayLike) -> Array:
    """Returns how well each frame fits "before X", [N], given the relevance `curve` [N] of X.

    A frame gets the best relevance of any later frame, less `fading` for each second until then,
    down to 0. Then `own` times its own relevance is subtracted, because a frame that shows X is not
    before X. `times` [N] are in seconds, and `valid` [N] is false for padding.
    """
    backwards = jnp.where(valid, -times, -masked.highest(times, valid))
    return after(curve[::-1], backwards[::-1], valid[::-1], fading, own)[::-1]


def shots(timeline: Timeline) -> Array:
    """Returns a shot number for each frame, [N], which rises at each cut.

    The numbers come from the timeline's channel `shot` if it has one, and otherwise from the
    cosines between consecutive features. Without either, all frames are in one shot.
    """
    if channels.SHOT in timeline.channels:
        return timeline.clean(channels.SHOT)
    if timeline.features is None:
        return jnp.zeros(timeline.size, jnp.float32)
    features = masked.unit(timeline.clean("features"))
    cosine_to_previous = (features * jnp.roll(features, 1, axis=0)).sum(axis=1)
    return jnp.cumsum(cosine_to_previous < CUT_COSINE, dtype=jnp.float32)
