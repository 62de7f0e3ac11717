"""The baseline Q-Frame, which gives more relevant frames a higher resolution (arXiv 2506.22139)."""

import math
from typing import ClassVar

import jax.numpy as jnp
import numpy as np
from jax import Array

from framesel_jax.core import fusion, greedy, masked
from framesel_jax.core.channels import DRAW
from framesel_jax.core.noise import gumbel
from framesel_jax.core.timeline import Timeline
from framesel_jax.selectors.base import Selector
from framesel_jax.selectors.protocols import Footage, Probing, probe_evenly

CANDIDATES = 128
# Maps a fraction of the full width and height to how many of the authors' 44 frames have that size.
# Together they have the pixels of 8 full-size frames.
TIERS = {1.0: 4, 1 / 2: 8, 1 / 4: 32}


class QFrame(Selector):
    """Samples from 128 evenly spaced frames by relevance, and shows the first picks largest.

    Frames are ranked by logit / temperature + Gumbel noise, which samples from the softmax without
    replacement.

    Attributes:
      temperature: the softmax temperature. A lower one follows the relevance more closely.
      logit_scale: the factor from cosines to logits. CLIP's is 100, and SigLIP 2's is near that.
      seed: the random seed of the noise.
    """

    temperature: float = 0.8
    logit_scale: float = 100.0
    seed: int = 0

    RANGES: ClassVar = {"temperature": (1e-6, np.inf)}
    NESTED: ClassVar = True
    READS: ClassVar = {"scores", DRAW, *fusion.COSINE_CHANNELS}

    def probe(self, footage: Footage) -> Probing:
        return probe_evenly(footage, CANDIDATES)

    def ranks(self, timeline: Timeline, count: Array) -> Array:
        present, valid = jnp.minimum(CANDIDATES, timeline.length), timeline.valid
        pool = valid & masked.evenly_spaced(jnp.arange(timeline.size), timeline.length, present)
        drawn = self.logit_scale * fusion.cosines(timeline) / self.temperature
        drawn += gumbel(self.seed, timeline)
        ranks = greedy.fill_by_score(
            greedy.no_picks(timeline.size), drawn, pool, jnp.minimum(count, present)
        )
        return greedy.fill_by_score(ranks, drawn, valid, count)

    def frames_for(self, budget: int) -> int:
        # The count starts from the authors' 44 / 8 = 5.5 frames for each full-size one. It is
        # lowered if rounding the tiers' sizes would give Q-Frame more pixels than other selectors
        # get.
        counts = range(math.ceil(5.5 * budget), 0, -1)
        return next(count for count in counts if np.square(self.scales(count)).sum() <= budget)

    def scales(self, count: int) -> np.ndarray:
        ends = np.ceil(count * np.cumsum(list(TIERS.values())) / sum(TIERS.values()))
        return np.array(list(TIERS))[np.searchsorted(ends, np.arange(count), "right")]
