"""The baseline BOLT, which samples frames in proportion to relevance (Liu et al., CVPR 2025)."""

import math
from typing import ClassVar

import jax.numpy as jnp
from jax import Array

from framesel_jax.core import greedy, loops, masked
from framesel_jax.core.timeline import Timeline
from framesel_jax.selectors.base import Selector


class BOLT(Selector):
    """Picks frames at evenly spaced quantiles of the cumulative relevance.

    This is inverse-transform sampling. Unlike in the original, a quantile that falls on a frame
    that is already picked takes the nearest unpicked frame.

    Attributes:
      power: the exponent of the min-max scaled scores. A higher one concentrates the picks at the
        peaks.
    """

    power: float = 3.0

    RANGES: ClassVar = {"power": (0, math.inf)}
    READS: ClassVar = {"scores"}

    def ranks(self, timeline: Timeline, count: Array) -> Array:
        valid, positions = timeline.valid, jnp.arange(timeline.size)
        mass = jnp.where(valid, masked.min_max(timeline.clean("scores"), valid) ** self.power, 0)
        cumulative = jnp.cumsum(jnp.where(mass.any(), mass, valid))
        total = cumulative[timeline.length - 1]

        def pick(rank: Array, ranks: Array) -> Array:
            spaced = (1 + rank * (count - 2) / jnp.maximum(count - 1, 1)) / count
            quantile = jnp.where(count == 1, 0.5, spaced)
            target = jnp.where(cumulative >= quantile * total, positions, timeline.size).min()
            nearest = masked.argmax(-jnp.abs(positions - target), valid & (ranks < 0))
            return ranks.at[nearest].set(rank)

        return loops.fori_loop(0, count, pick, greedy.no_picks(timeline.size))
