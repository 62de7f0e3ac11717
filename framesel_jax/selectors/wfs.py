"""The selector WFS-SB (arXiv 2603.00512).

It finds semantic boundaries with a wavelet transform of the relevance curve, gives each segment a
share of the budget, and picks frames inside each segment by maximal marginal relevance (MMR).
"""

import dataclasses
import math
from typing import ClassVar

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from framesel_jax.core import (
    relaxed,
    segments,
)
from framesel_jax.core.timeline import Timeline
from framesel_jax.core.wavelets import WaveletLike, as_wavelet, filter_bank
from framesel_jax.selectors import padded, wfs_soft
from framesel_jax.selectors import wfs_stages as stages
from framesel_jax.selectors.base import Selector
from framesel_jax.selectors.protocols import Segment, Working
from framesel_jax.selectors.wfs_steps import (
    DivideBudget,
    Division,
    FindBoundaries,
    MeasureChange,
    PickFrames,
    Steps,
)
from framesel_jax.support.errors import check_choice


class WFS(Selector):
    """The selector of the WFS-SB paper, with the defaults of the authors' released code.

    It turns the relevance curve into a change signal with a wavelet transform, and cuts the video
    into segments at that signal's peaks (the boundaries). It shares the budget among the segments
    by their importance, and picks frames in each by maximal marginal relevance (MMR).

    The five stages `signal`, `detector`, `importance`, `allocation` and `picker` can each be
    replaced by a function or a `Stage`. `wfs_stages.py` gives their signatures.

    Attributes:
      wavelet: a PyWavelets name, four filter arrays, a `Wavelet` or a `LatticeWavelet`.
      drift: how far below log2(N) the decomposition level lies.
      height_factor: at a boundary, the change signal is at least this many standard deviations
        above its mean.
      prominence_factor: a boundary's prominence is at least this fraction of the change signal's
        range.
      weights: the weights of a segment's duration, mean score, best score and score variance in its
        importance.
      strictness: a segment whose importance is more than this many standard deviations below the
        mean is dropped.
      mmr_lambda: the weight of relevance against diversity.
      signal: the change signal: "dwt", "undecimated", "gradient", "minima" or "smoothed".
      contrast: above 0, differences among high scores are amplified before the change signal is
        computed. The paper has no such step.
      min_distance: the least number of frames between boundaries. N / 50 applies if it is larger.
      filtering: whether unimportant segments are dropped at all.
      allocation: how segments share the budget: by "importance", or in "equal" parts.
      picker: how frames are picked inside each segment: "mmr", "topk" or "uniform".
      variant: "code" follows the authors' code, and "paper" the paper's text where the two differ.
      detector: a function that finds the boundaries, in place of peak finding.
      importance: a function that rates the segments, in place of the weighted sum.
    """

    wavelet: WaveletLike = "db4"
    drift: float = 3.0
    height_factor: float = 0.5
    prominence_factor: float = 0.05
    weights: tuple[float, ...] = segments.PAPER_WEIGHTS
    strictness: float = segments.PAPER_STRICTNESS
    mmr_lambda: float = 0.5
    signal: str | stages.Signal = "dwt"
    contrast: float = 0.0
    min_distance: float = 5.0
    filtering: bool = True
    allocation: str | stages.Allocation = "importance"
    picker: str | stages.Picker = "mmr"
    variant: str = "code"
    detector: stages.Detector | None = dataclasses.field(default=None, metadata={"optional": True})
    importance: stages.Importance | None = dataclasses.field(
        default=None, metadata={"optional": True}
    )

    RANGES: ClassVar = {"mmr_lambda": (0, 1), "contrast": (-20, 20), "min_distance": (1, 1e6)}
    TRAINING_RANGES: ClassVar = dict.fromkeys(["weights", "prominence_factor"], (0, math.inf))
    READS: ClassVar = {"scores", "features"}

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(wavelet=as_wavelet(self.wavelet))
        for stage, names in stages.STAGES.items():
            given = getattr(self, stage)
            if not (callable(given) or (given is None and not names)):
                check_choice(stage, given, names or ["a function"])
        check_choice("variant", self.variant, ["code", "paper"])

    def steps(self) -> Steps:
        """Returns WFS-SB's four steps as callable objects, each with the parameters that it reads.

        In order, they measure how the relevance changes, find the segments' boundaries, divide the
        budget among the segments, and pick the frames.
        """
        has_user_boundaries = self.detector is not None or self._overrides_boundaries
        most_segments = stages.MAX_OWN_SEGMENTS if has_user_boundaries else segments.MAX_SEGMENTS
        return Steps(
            # As arrays, all the wavelets of one length share a compiled program.
            MeasureChange(self.signal, filter_bank(self.wavelet), self.drift, self.contrast),
            FindBoundaries(
                self.variant,
                self.height_factor,
                self.prominence_factor,
                self.min_distance,
                self.detector,
            ),
            DivideBudget(
                self.variant,
                self.weights,
                self.strictness,
                self.filtering,
                self.allocation,
                self.importance,
                most_segments,
            ),
            PickFrames(self.variant, self.picker, self.mmr_lambda),
        )

    @padded.per_frame
    def change(self, timeline: Timeline) -> Array:
        """Returns the change signal [N]: how sharply the relevance changes at each frame.

        WFS-SB cuts the video into segments at its peaks. It is differentiable with respect to the
        scores and the wavelet.
        """
        return self.steps().change(timeline)

    @padded.per_frame
    def boundaries(self, timeline: Timeline) -> Array:
        """Returns a mask [N] of the frames at which WFS-SB cuts the video into segments.

        By default, these semantic boundaries are the frames where the relevance changes most
        sharply.
        """
        return self.steps().boundaries(timeline, jnp.asarray(self.change(timeline)))

    def _divide(self, timeline: Timeline, count: Array) -> Division:
        return self.steps().budget(timeline, self.boundaries(timeline), count)

    def ranks(self, timeline: Timeline, count: Array) -> Array:
        return self.steps().picks(timeline, self._divide(timeline, count), count)

    def soft(self, timeline: Timeline, budget: int, temperature: Array) -> Array:
        """Returns a differentiable weight [N] for each frame, in place of WFS-SB's `budget` picks.

        As `temperature` falls towards 0, the weights tend to 1 at the picked frames and 0
        elsewhere.
        """
        cuts, gates = self.soft_boundaries(timeline, temperature)
        return wfs_soft.weights(self.steps(), timeline, cuts, gates, budget, temperature)

    def soft_boundaries(self, timeline: Timeline, temperature: ArrayLike) -> tuple[Array, Array]:
        """Returns WFS-SB's differentiable segment boundaries, as positions [C] and gates [C].

        Each of the C positions is a frame that may be a boundary, and its gate is the degree, from
        0 to 1, to which it is one. A lower `temperature` pushes the gates towards 0 or 1. Unused
        entries have a gate of 0, and with the built-in peak finding their position is N, the
        timeline's size.
        """
        signal, valid = self.change(timeline), timeline.valid
        if self._overrides_boundaries:
            strength = jnp.float32(self.boundaries(timeline))
        elif self.detector is not None:
            strength = stages.shaped(self.detector(timeline, signal), signal.shape, "detector")
        else:
            limits = self.steps().boundaries.thresholds(signal, valid)
            return relaxed.boundaries(signal, valid, *limits, temperature, self.variant == "paper")
        return wfs_soft.strongest_boundaries(strength, timeline, self.variant, temperature)

    def explain(self, timeline: Timeline, budget: int) -> Working:
        """Returns WFS-SB's intermediate results for `budget` picks, for the report to draw.

        They are the signal of how sharply the relevance changes at each frame, and the segments
        between its peaks, each with its start, importance and number of picks.
        """
        segment, importance, quota = padded.run(WFS._divide, self, timeline, budget)
        starts = np.unique(segment[: timeline.length], return_index=True)[1].tolist()
        parts = [*map(Segment, starts, importance.tolist(), quota.tolist())]
        signal = self.change(timeline)
        return Working({"Change signal, whose peaks are the boundaries": signal}, parts)

    @property
    def _overrides_boundaries(self) -> bool:
        return type(self).boundaries is not WFS.boundaries
