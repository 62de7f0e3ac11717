"""The three baselines."""

from typing import ClassVar

import jax.numpy as jnp
from jax import Array

from framesel_jax.core import greedy, masked, mmr
from framesel_jax.core.timeline import Timeline
from framesel_jax.selectors.base import Selector


class Uniform(Selector):
    """Evenly spaced frames from the first to the last. Ignores the scores."""

    READS: ClassVar = set()
    TRACEABLE: ClassVar = True

    def ranks(self, timeline: Timeline, count: Array) -> Array:
        chosen = masked.evenly_spaced(jnp.arange(timeline.size), timeline.length, count)
        return greedy.append(greedy.no_picks(timeline.size), chosen)


class TopK(Selector):
    """The best-scoring frames, best first."""

    NESTED: ClassVar = True
    READS: ClassVar = {"scores"}
    TRACEABLE: ClassVar = True

    def ranks(self, timeline: Timeline, count: Array) -> Array:
        nothing = greedy.no_picks(timeline.size)
        return greedy.fill_by_score(nothing, timeline.clean("scores"), timeline.valid, count)


class MMR(Selector):
    """WFS-SB's maximal marginal relevance, with the whole video as one segment.

    Attributes:
      mmr_lambda: the weight of relevance against diversity.
    """

    mmr_lambda: float = 0.5

    RANGES: ClassVar = {"mmr_lambda": (0, 1)}
    READS: ClassVar = {"scores", "features"}
    TRACEABLE: ClassVar = True

    def ranks(self, timeline: Timeline, count: Array) -> Array:
        relevance = 2 * timeline.clean("scores") - 1
        segment = jnp.where(timeline.valid, 0, 1)
        return mmr.select(
            relevance, timeline.features, segment, count[None], self.mmr_lambda, count
        )
