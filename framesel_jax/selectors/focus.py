"""The baseline FOCUS, which treats clips as the arms of a bandit (arXiv 2510.27280)."""

import math
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from jax import Array

from framesel_jax.core import greedy, loops, masked, segments
from framesel_jax.core.channels import DRAW
from framesel_jax.core.noise import gumbel
from framesel_jax.core.timeline import Timeline
from framesel_jax.selectors.base import Selector
from framesel_jax.selectors.padded import per_frame
from framesel_jax.selectors.protocols import Footage, Probing

MIN_ARMS, MIN_CHOSEN_ARMS, MAX_FINAL_ARMS = 8, 4, 32


class FOCUS(Selector):
    """Scores a few frames of every clip, and then many frames of the most promising clips.

    The clips, which are called arms, are ranked by an upper confidence bound on their relevance.
    Part of the budget goes to the best frames overall, and the rest is drawn at random from the
    best arms. Unlike the authors' code, it picks only frames that it scored, and fills any
    shortfall by score.

    Attributes:
      arm_seconds: the length of an arm in seconds. A short video still gets eight arms.
      zoom_share: the fraction of the arms in which about one frame a second is scored.
      top_share: the fraction of the budget that goes to the best-scoring frames overall.
      temperature: the softmax temperature of the random draws inside an arm.
      seed: the random seed of the probes and the draws.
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
    READS: ClassVar = {"scores", DRAW}

    def probe(self, footage: Footage) -> Probing:
        """Chooses FOCUS's candidates, by first scoring a few frames from all over the video.

        The video is divided into equal clips. Three frames of each clip are scored through
        `footage`, and about one frame a second is then added in the most promising clips. This
        generator returns the candidates' frame numbers, and a mask of those that were scored first.
        """
        random, times = np.random.default_rng(self.seed), footage.times
        span = float(times[-1] - times[0])
        arms = int(self._arm_count(span))

        def frames_at(arm: np.ndarray, even: int, drawn: int) -> np.ndarray:
            spaced = np.tile((np.arange(even) + 0.5) / even, (len(arm), 1))
            places = arm[:, None] + np.hstack([spaced, random.random((len(arm), drawn))])
            seconds = times[0] + span * places.ravel() / arms
            return footage.frames[np.searchsorted(times, seconds, "right") - 1]

        # With the first and last frames included, every timeline of this video has the same time
        # span, and so divides into the same arms.
        probes = np.union1d(frames_at(np.arange(arms), 1, 2), footage.frames[[0, -1]])
        probed = yield from footage.look(probes)
        arm, arm_rank = self._arms_and_ranks(probed)
        half_arm_seconds = math.ceil(span / arms / 2) or 1
        best_arms = np.unique(arm[arm_rank < int(self._zoomed_arm_count(arms))])
        frames = np.union1d(probes, frames_at(best_arms, half_arm_seconds, half_arm_seconds))
        return frames, np.isin(frames, probes)

    def ranks(self, timeline: Timeline, count: Array) -> Array:
        scores, times, valid = timeline.clean("scores"), timeline.clean("times"), timeline.valid
        span = times[timeline.length - 1] - times[0]
        arm_rank = self._arms_and_ranks(timeline)[1]
        arms = jnp.minimum(MAX_FINAL_ARMS, self._zoomed_arm_count(self._arm_count(span)))
        arms = jnp.minimum(arms, masked.highest(arm_rank, valid) + 1)
        top = jnp.round(self.top_share * count).astype(jnp.int32)
        ranks = greedy.fill_by_score(greedy.no_picks(timeline.size), scores, valid, top)
        noise = gumbel(self.seed, timeline)
        min_gap = jnp.minimum(1, span / (4 * count))

        def near(pick: Array) -> Array:
            return jnp.abs(times - times[pick]) < min_gap

        def draw(step: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
            ranks, too_near = state
            free = valid & (ranks < 0) & ~too_near & (arm_rank == step % arms)
            pick = masked.argmax(masked.min_max(scores, free) / self.temperature + noise, free)
            too_near |= near(pick) & free.any()
            return ranks.at[pick].set(ranks.max() + 1, mode="drop"), too_near

        too_near = loops.fori_loop(
            0, top, lambda n, so_far: so_far | near(jnp.argmax(ranks == n)), ~valid
        )
        ranks = loops.fori_loop(0, count - top, draw, (ranks, too_near))[0]
        return greedy.fill_by_score(ranks, scores, valid, count)

    def _arm_count(self, span: Any) -> Array:
        return jnp.maximum(MIN_ARMS, jnp.ceil(span / self.arm_seconds))

    def _zoomed_arm_count(self, arms: Any) -> Array:
        return jnp.maximum(MIN_CHOSEN_ARMS, jnp.ceil(self.zoom_share * arms))

    @per_frame
    def _arms_and_ranks(self, timeline: Timeline) -> tuple[Array, Array]:
        """Returns the number [N] of the clip that each frame lies in, and that clip's rank [N].

        FOCUS divides the video into equal clips, which it calls arms. Rank 0 goes to the clip with
        the highest upper confidence bound on its relevance.
        """
        size, valid, times = timeline.size, timeline.valid, timeline.clean("times")
        span = times[timeline.length - 1] - times[0]
        arms = self._arm_count(span)
        arm = jnp.minimum((times - times[0]) * arms // jnp.maximum(span, 1e-9), arms - 1)
        label = jnp.cumsum(arm != jnp.roll(arm, 1).at[0].set(0))
        sampled = valid if timeline.probes is None else valid & jnp.asarray(timeline.probes, bool)
        stats = segments.statistics(timeline.clean("scores"), jnp.where(sampled, label, size), size)
        exploration = jnp.log(sampled.sum()) / jnp.maximum(stats.length, 1)
        bound = (
            stats.mean
            + jnp.sqrt(2 * exploration * jnp.maximum(stats.variance, 1e-6))
            + 3 * exploration
        )
        order = jnp.argsort(jnp.where(stats.length > 0, -bound, jnp.inf), stable=True)
        return arm, jnp.argsort(order)[label]
