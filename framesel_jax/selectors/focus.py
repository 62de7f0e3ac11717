"""FOCUS (arXiv 2510.27280): a bandit over clips, which scores more frames where it is hopeful."""

import math
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from jax import Array

from framesel_jax.core import greedy, loops, masked, segments
from framesel_jax.core.noise import gumbel
from framesel_jax.core.timeline import Timeline
from framesel_jax.selectors.base import Selector
from framesel_jax.selectors.padded import per_frame
from framesel_jax.selectors.protocols import Footage, Probing

MIN_ARMS, MIN_CHOSEN_ARMS, MAX_FINAL_ARMS = 8, 4, 32


class FOCUS(Selector):
    """Unlike the authors' code, it picks only frames that it scored, and fills any shortfall.

    Attributes:
      arm_seconds: the length of an arm.
      zoom_share: of the arms, which are scored about once a second.
      top_share: of the budget, which goes to the best frames of all.
      temperature: of the draws inside an arm.
      seed: of the probes and the draws.
    """

    arm_seconds: float = 16.0
    zoom_share: float = 0.25
    top_share: float = 0.2
    temperature: float = 0.06
    seed: int = 0

    RANGES: ClassVar = {
        **dict.fromkeys(["zoom_share", "top_share"], (0, 1)),
        **dict.fromkeys(["arm_seconds", "temperature"], (1e-3, math.inf)),
    }
    READS: ClassVar = {"scores"}

    def probe(self, footage: Footage) -> Probing:
        """Three frames of each arm, then about one a second in the most hopeful arms."""
        random, times = np.random.default_rng(self.seed), footage.times
        span = float(times[-1] - times[0])
        arms = int(self._arms(span))

        def frames_at(arm: np.ndarray, even: int, drawn: int) -> np.ndarray:
            spaced = np.tile((np.arange(even) + 0.5) / even, (len(arm), 1))
            places = arm[:, None] + np.hstack([spaced, random.random((len(arm), drawn))])
            seconds = times[0] + span * places.ravel() / arms
            return footage.frames[np.searchsorted(times, seconds, "right") - 1]

        # The two ends make every timeline of this video divide into the same arms.
        probes = np.union1d(frames_at(np.arange(arms), 1, 2), footage.frames[[0, -1]])
        seen = yield from footage.look(probes)
        arm, place = self._standings(seen)
        half = math.ceil(span / arms / 2) or 1
        hopeful = np.unique(arm[place < int(self._chosen(arms))])
        frames = np.union1d(probes, frames_at(hopeful, half, half))
        return frames, np.isin(frames, probes)

    def ranks(self, timeline: Timeline, count: Array) -> Array:
        scores, times, valid = timeline.clean("scores"), timeline.clean("times"), timeline.valid
        span, place = times[timeline.length - 1] - times[0], self._standings(timeline)[1]
        arms = jnp.minimum(MAX_FINAL_ARMS, self._chosen(self._arms(span)))
        arms = jnp.minimum(arms, masked.highest(place, valid) + 1)
        top = jnp.round(self.top_share * count).astype(jnp.int32)
        ranks = greedy.fill_by_score(greedy.no_picks(timeline.size), scores, valid, top)
        noise = gumbel(self.seed, timeline.size)
        apart = jnp.minimum(1, span / (4 * count))

        def near(pick: Array) -> Array:
            return jnp.abs(times - times[pick]) < apart

        def draw(turn: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
            ranks, crowded = state
            free = valid & (ranks < 0) & ~crowded & (place == turn % arms)
            pick = masked.argmax(masked.min_max(scores, free) / self.temperature + noise, free)
            crowded |= near(pick) & free.any()
            return ranks.at[pick].set(ranks.max() + 1, mode="drop"), crowded

        crowded = loops.fori_loop(
            0, top, lambda n, so_far: so_far | near(jnp.argmax(ranks == n)), ~valid
        )
        ranks = loops.fori_loop(0, count - top, draw, (ranks, crowded))[0]
        return greedy.fill_by_score(ranks, scores, valid, count)

    def _arms(self, span: Any) -> Array:
        return jnp.maximum(MIN_ARMS, jnp.ceil(span / self.arm_seconds))

    def _chosen(self, arms: Any) -> Array:
        return jnp.maximum(MIN_CHOSEN_ARMS, jnp.ceil(self.zoom_share * arms))

    @per_frame
    def _standings(self, timeline: Timeline) -> tuple[Array, Array]:
        """[N] each frame's arm, and [N] that arm's place by its upper confidence bound."""
        size, valid, times = timeline.size, timeline.valid, timeline.clean("times")
        span = times[timeline.length - 1] - times[0]
        arms = self._arms(span)
        arm = jnp.minimum((times - times[0]) * arms // jnp.maximum(span, 1e-9), arms - 1)
        label = jnp.cumsum(arm != jnp.roll(arm, 1).at[0].set(0))
        sampled = valid if timeline.probes is None else valid & jnp.asarray(timeline.probes, bool)
        stats = segments.statistics(timeline.clean("scores"), jnp.where(sampled, label, size), size)
        pulls = jnp.log(sampled.sum()) / jnp.maximum(stats.length, 1)
        bound = stats.mean + jnp.sqrt(2 * pulls * jnp.maximum(stats.variance, 1e-6)) + 3 * pulls
        order = jnp.argsort(jnp.where(stats.length > 0, -bound, jnp.inf), stable=True)
        return arm, jnp.argsort(order)[label]
