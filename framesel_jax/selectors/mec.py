"""The selector MEC, which ranks frames from evidence to context (arXiv 2608.05707)."""

import math
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from framesel_jax.core import cues, discovery, masked, matryoshka, soft_greedy
from framesel_jax.core.timeline import Timeline
from framesel_jax.core.unit_vectors import UnitRows
from framesel_jax.selectors.base import Greedy
from framesel_jax.selectors.padded import per_frame
from framesel_jax.selectors.protocols import Footage, Probing
from framesel_jax.support.errors import InputError, check_choice


class MEC(Greedy):
    """The selector of the MEC paper, Matryoshka evidence-to-context ranking.

    It scores sparse frames (probes), and then zooms in by scoring more frames around the best
    probes (anchors). It ranks frames with strong evidence first, and then increasingly those that
    add context. The picks for a budget are the first picks for any larger one. Only the defaults of
    `mixture` and `activation` come from the paper. This project chose the others.

    Attributes:
      mixture: the weights of relevance, visual change and observability in a frame's evidence.
      activation: the fraction of the segments that are zoomed into.
      first_weight: the weight of evidence at rank 1.
      last_weight: the weight of evidence from rank `horizon` on.
      horizon: the rank at which the weight of evidence stops falling.
      diversity_weight: the weight of looking unlike the ranked frames. Temporal coverage gets the
        weight that evidence and diversity leave.
      schedule: how the weight of evidence falls: "cosine", "linear" or "constant".
      probe_seconds: the time between probes, unless that would give too few or too many.
      min_probes: the smallest number of probes for a video.
      max_probes: the largest number of probes for a video.
      segment_probes: the number of consecutive probes that form one segment.
      zoom: the number of frames added between an anchor and each probe next to it.
      replay: whether to simulate sparse discovery on a timeline in which every frame is scored. The
        frames that probing and zooming would have found are then ranked before all others.
    """

    mixture: tuple[float, ...] = (0.7, 0.2, 0.1)
    activation: float = 0.25
    first_weight: float = 0.8
    last_weight: float = 0.2
    horizon: float = 64.0
    diversity_weight: float = 0.1
    schedule: str = "cosine"
    probe_seconds: float = 4.0
    min_probes: float = 64.0
    max_probes: float = 1024.0
    segment_probes: float = 4.0
    zoom: float = 2.0
    replay: bool = False

    RANGES: ClassVar = {
        **dict.fromkeys(["activation", "first_weight", "last_weight", "diversity_weight"], (0, 1)),
        **dict.fromkeys(["min_probes", "max_probes", "segment_probes"], (1, 32_768)),
        "horizon": (1, math.inf),
        "probe_seconds": (1e-3, math.inf),
        "zoom": (0, 256),
    }
    TRAINING_RANGES: ClassVar = {"mixture": (0, math.inf)}
    NESTED: ClassVar = True
    READS: ClassVar = {"scores", "features", "appearance", "observability"}

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("schedule", self.schedule, matryoshka.SCHEDULES)
        for name in ("min_probes", "max_probes", "segment_probes", "zoom"):
            if isinstance(value := getattr(self, name), float) and not value.is_integer():
                raise InputError(f"{name} must be a whole number, got {value}")

    def ranks(self, timeline: Timeline, count: Array) -> Array:
        evidence, pool = self.discover(timeline)
        looks = timeline.features if timeline.appearance is None else timeline.appearance
        times, valid = timeline.clean("times"), timeline.valid
        return matryoshka.rank(
            evidence, times, looks, pool, valid, self.weights, self.schedule, count
        )

    def probe(self, footage: Footage) -> Probing:
        """Chooses MEC's candidates, by scoring sparse frames and adding more around the best ones.

        The sparse frames, called probes, are spread over the video and scored through `footage`.
        This generator returns the frame numbers of the probes and the added frames, and a mask of
        which of them are probes.
        """
        probes = yield from footage.spread(int(self.probe_count(footage.duration)))
        anchors = self.anchors((yield from footage.look(probes)))
        pool = [probes]
        for left in np.flatnonzero(anchors[:-1] | anchors[1:]):
            gap = probes[left + 1] - probes[left]
            offsets = np.flatnonzero(discovery.is_zoom_offset(np.arange(gap), gap, int(self.zoom)))
            pool.append(probes[left] + offsets)
        frames = np.sort(np.concatenate(pool))
        return frames, np.isin(frames, probes)

    def soft(self, timeline: Timeline, budget: int, temperature: Array) -> Array:
        evidence, pool = self.discover(timeline)
        name = "features" if timeline.appearance is None else "appearance"
        looks = None if getattr(timeline, name) is None else timeline.clean(name)
        times, valid = timeline.clean("times"), timeline.valid
        return soft_greedy.ranking_weights(
            evidence, times, looks, pool, valid, self.weights, self.schedule, budget, temperature
        )

    @property
    def weights(self) -> matryoshka.RankWeights:
        """The weights with which MEC's ranking trades evidence against diversity, as one tuple.

        It holds the weight of evidence at the first rank, its final weight, the rank at which that
        is reached, and the weight of looking unlike the frames that are already ranked.
        """
        return matryoshka.RankWeights(
            self.first_weight, self.last_weight, self.horizon, self.diversity_weight
        )

    def probe_count(self, duration: Any) -> Array:
        """Returns how many sparse frames MEC scores first in a video of `duration` seconds.

        That is one every `probe_seconds`, kept between `min_probes` and `max_probes`. The count may
        exceed the number of frames that the video has.
        """
        wanted = jnp.ceil(duration / self.probe_seconds)
        return jnp.clip(wanted, self.min_probes, self.max_probes).astype(jnp.int32)

    @per_frame
    def anchors(self, timeline: Timeline) -> Array:
        """Returns a mask [N] of the anchors, the frames around which MEC scores further frames.

        They are chosen by their evidence from the probes, the sparse frames that MEC scores first.
        """
        probes = self._probes(timeline)
        evidence = jax.lax.stop_gradient(self._evidence(timeline, probes))
        return discovery.anchors(evidence, probes, self.segment_probes, self.activation)

    def discover(self, timeline: Timeline) -> tuple[Array, Array]:
        """Returns MEC's evidence scores [N], and a mask [N] of the frames to rank first.

        The mask normally holds every frame that is not padding. If the selector's `replay` is set,
        it holds only the frames that MEC's sparse search would have scored: the probes that are
        spread over the video, and the frames added around the best of them.
        """
        probes = self._probes(timeline)
        evidence = self._evidence(timeline, probes)
        if not self.replay:
            return evidence, timeline.valid
        return evidence, probes | discovery.zoom_frames(probes, self.anchors(timeline), self.zoom)

    def _probes(self, timeline: Timeline) -> Array:
        if timeline.probes is not None:
            return timeline.valid & jnp.asarray(timeline.probes, bool)
        if not self.replay:
            return timeline.valid
        times, length = timeline.clean("times"), timeline.length
        duration = (times[length - 1] - times[0]) * (length / jnp.maximum(length - 1, 1))
        count = jnp.minimum(self.probe_count(duration), length)
        return masked.evenly_spaced(jnp.arange(timeline.size), length, count)

    def _evidence(self, timeline: Timeline, probes: Array) -> Array:
        evidence = timeline.clean("scores")
        if timeline.appearance is None and timeline.observability is None:
            return evidence
        relevance_weight, change_weight, observability_weight = self.mixture
        evidence *= relevance_weight
        if timeline.appearance is not None:
            looks = UnitRows.of(timeline.appearance, timeline.valid)
            evidence += change_weight * cues.visual_change(looks, probes)
        if timeline.observability is not None:
            evidence += observability_weight * timeline.clean("observability")
        return evidence
