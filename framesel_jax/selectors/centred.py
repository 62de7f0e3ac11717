"""A uniform baseline that, unlike `Uniform`, spends no picks on the first and last frames."""

from typing import ClassVar

import jax.numpy as jnp
from jax import Array

from framesel_jax.core import greedy, loops, masked
from framesel_jax.core.timeline import Timeline
from framesel_jax.selectors.base import Selector


class Centred(Selector):
    """Divides the video into `budget` equal parts, and picks the frame shown at each one's middle.

    If that frame is picked already, it takes the nearest unpicked one. It ignores the scores.
    """

    READS: ClassVar = {"times"}

    def ranks(self, timeline: Timeline, count: Array) -> Array:
        times, valid = timeline.clean("times"), timeline.valid
        # The last frame is assumed to last as long as the others do on average.
        span = times[timeline.length - 1] - times[0]
        duration = span * timeline.length / jnp.maximum(timeline.length - 1, 1)

        def pick(part: Array, ranks: Array) -> Array:
            middle = times[0] + duration * (part + 0.5) / count
            shown = masked.highest(times, valid & (times <= middle + 1e-3))
            nearest = masked.argmax(-jnp.abs(times - shown), valid & (ranks < 0))
            return ranks.at[nearest].set(part)

        return loops.fori_loop(0, count, pick, greedy.no_picks(timeline.size))
