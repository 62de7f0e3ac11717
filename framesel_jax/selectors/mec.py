"""MEC: one Matryoshka ranking, from evidence to context, for any budget (arXiv 2608.05707)."""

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
    """Matryoshka evidence-to-context ranking. Every ranking is a prefix of each longer one.

    Only `mixture` and `activation` are the paper's values; the rest are this project's.

    Attributes:
      mixture: weights of relevance, visual change and observability in a frame's evidence.
      activation: the share of segments that are zoomed into.
      first_weight: the weight of evidence at rank 1.
      last_weight: the weight of evidence from rank `horizon` on.
      horizon: the rank at which that weight stops falling.
      diversity_weight: the weight of looking unlike the ranked frames. Coverage gets the rest.
      schedule: how the weight falls: "cosine", "linear" or "constant".
      probe_seconds: time between probes, before their number is clipped.
      min_probes: the fewest probes.
      max_probes: the most probes.
      segment_probes: probes in one segment.
      zoom: frames added between an anchor and each probe beside it.
      replay: on a dense timeline, rank only what probing and zooming would have found.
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
        """Scores the probes, and adds only the frames around the anchors."""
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
        """The ranking's weights."""
        return matryoshka.RankWeights(
            self.first_weight, self.last_weight, self.horizon, self.diversity_weight
        )

    def probe_count(self, duration: Any) -> Array:
        """How many probes a video of `duration` seconds gets, if it has that many frames."""
        wanted = jnp.ceil(duration / self.probe_seconds)
        return jnp.clip(wanted, self.min_probes, self.max_probes).astype(jnp.int32)

    @per_frame
    def anchors(self, timeline: Timeline) -> Array:
        """[N] bool: the probes to zoom in around."""
        probes = self._probes(timeline)
        evidence = jax.lax.stop_gradient(self._evidence(timeline, probes))
        return discovery.anchors(evidence, probes, self.segment_probes, self.activation)

    def discover(self, timeline: Timeline) -> tuple[Array, Array]:
        """Every frame's evidence [N], and the pool [N] of frames that are ranked by it."""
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
