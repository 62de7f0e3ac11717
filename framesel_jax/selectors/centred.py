"""The middle of each equal part: the fair baseline, which wastes no pick on the video's ends."""

from typing import ClassVar

import jax.numpy as jnp
from jax import Array

from framesel_jax.core import greedy, loops, masked
from framesel_jax.core.timeline import Timeline
from framesel_jax.selectors.base import Selector


class Centred(Selector):
    """The free frame nearest to the middle of each of `budget` equal parts. Ignores the scores."""

    READS: ClassVar = {"times"}

    def ranks(self, timeline: Timeline, count: Array) -> Array:
        times, valid = timeline.clean("times"), timeline.valid
        # The last frame lasts as long as the others do on average.
        span = times[timeline.length - 1] - times[0]
        length = span * timeline.length / jnp.maximum(timeline.length - 1, 1)

        def pick(part: Array, ranks: Array) -> Array:
            middle = times[0] + length * (part + 0.5) / count
            shown = masked.highest(times, valid & (times <= middle + 1e-3))
            nearest = masked.argmax(-jnp.abs(times - shown), valid & (ranks < 0))
            return ranks.at[nearest].set(part)

        return loops.fori_loop(0, count, pick, greedy.no_picks(timeline.size))
