"""Uniform sampling, which is the baseline in both papers."""

from typing import ClassVar

import jax.numpy as jnp
from jax import Array

from framesel_jax.core import greedy, masked
from framesel_jax.core.timeline import Timeline
from framesel_jax.selectors.base import Selector

MAX_SLOTS = 1 << 24


class Uniform(Selector):
    """Picks frames evenly spaced in time, from the first to the last. It ignores the scores."""

    READS: ClassVar = {"times"}

    def ranks(self, timeline: Timeline, count: Array) -> Array:
        valid, positions = timeline.valid, jnp.arange(timeline.size)
        if timeline.times is None:
            chosen = masked.evenly_spaced(positions, timeline.length, count)
            return greedy.append(greedy.no_picks(timeline.size), chosen)
        # Time is divided into slots of one typical step between frames. A frame that stays on the
        # screen longer fills several slots, and is picked if one of the evenly spaced points falls
        # in any of them.
        slots = _slots(timeline.clean("times"), valid)
        ends = jnp.cumsum(slots)
        points = masked.even_points(positions, ends[-1], count)
        hit = jnp.where(positions < count, jnp.searchsorted(ends, points, "right"), timeline.size)
        chosen = jnp.zeros(timeline.size, bool).at[hit].set(True, mode="drop")
        # Where several points fell on one frame, the spare picks are spread evenly over the
        # unpicked frames.
        free = valid & ~chosen
        more = masked.evenly_spaced(jnp.cumsum(free) - 1, free.sum(), count - chosen.sum())
        return greedy.append(greedy.no_picks(timeline.size), chosen | (free & more))


def _slots(times: Array, valid: Array) -> Array:
    """Returns how long each frame stays on the screen [N], in whole units of time, at least 1.

    The unit is the median interval between the frames' `times` [N]. Padding, where `valid` is
    false, gets 0.
    """
    followed = jnp.append(valid[1:], False)
    steps = jnp.where(followed, jnp.roll(times, -1) - times, jnp.inf)
    median_step = jnp.sort(steps)[jnp.maximum(followed.sum() - 1, 0) // 2]
    median_step = jnp.maximum(
        median_step, (masked.highest(times, valid) - times[0]) / MAX_SLOTS + 1e-9
    )
    lasting = jnp.maximum(jnp.where(followed, jnp.floor(steps / median_step + 0.25), 1), 1)
    return jnp.where(valid, lasting, 0).astype(jnp.int32)
