"""WFS-SB: wavelet boundaries, a budget for each segment, and MMR inside it (arXiv 2603.00512)."""

import math
from typing import Any, ClassVar, Self

import jax.numpy as jnp
import numpy as np
from jax import Array

from framesel_jax.core import change, dwt, greedy, masked, mmr, peaks, segments
from framesel_jax.core.timeline import Timeline
from framesel_jax.core.wavelets import LatticeWavelet, Wavelet, as_wavelet, filter_bank
from framesel_jax.errors import check_choice
from framesel_jax.selectors import padded, wfs_soft
from framesel_jax.selectors import wfs_stages as stages
from framesel_jax.selectors.base import Segment, Selector, Step, Working
from framesel_jax.selectors.wfs_stages import shaped


class WFS(Selector):
    """Wavelet-based frame selection. The defaults follow the authors' released code.

    Each of the five stages also takes a function or a `Stage`, of its type in `wfs_stages`.

    Attributes:
      wavelet: a PyWavelets name, four filter arrays, a `Wavelet` or a `LatticeWavelet`.
      drift: how far below log2(N) the decomposition level lies.
      height_factor: a boundary's change is at least this many deviations above the mean.
      prominence_factor: a boundary's prominence is at least this share of the change's range.
      weights: of a segment's duration, mean score, best score and score variance.
      strictness: segments this many deviations below the mean importance get no frame.
      mmr_lambda: the weight of relevance against diversity.
      signal: "dwt", "undecimated", "gradient", "minima" or "smoothed".
      contrast: above 0, high scores are stretched before the transform. The paper has none.
      min_distance: the least distance between boundaries, where it exceeds N / 50.
      filtering: whether unimportant segments are dropped at all.
      allocation: "importance" or "equal" budgets.
      picker: "mmr", "topk" or "uniform" inside each segment.
      variant: "code", or "paper" for the paper's text where the two differ.
      detector: in place of the peak rule.
      importance: in place of the weighted sum.
    """

    wavelet: str | Wavelet | LatticeWavelet = "db4"
    drift: float = 3.0
    height_factor: float = 0.5
    prominence_factor: float = 0.05
    weights: tuple[float, ...] = (0.4, 0.2, 0.3, 0.1)
    strictness: float = 1.2
    mmr_lambda: float = 0.5
    signal: str | stages.Signal = "dwt"
    contrast: float = 0.0
    min_distance: float = 5.0
    filtering: bool = True
    allocation: str | stages.Allocation = "importance"
    picker: str | stages.Picker = "mmr"
    variant: str = "code"
    detector: stages.Detector | None = None
    importance: stages.Importance | None = None

    RANGES: ClassVar = {"mmr_lambda": (0, 1), "contrast": (-20, 20), "min_distance": (1, 1e6)}
    TRAINING_RANGES: ClassVar = dict.fromkeys(["weights", "prominence_factor"], (0, math.inf))
    READS: ClassVar = {"scores", "features"}

    def __post_init__(self) -> None:
        super().__post_init__()
        vars(self)["wavelet"] = as_wavelet(self.wavelet)
        for stage, names in stages.STAGES.items():
            given = getattr(self, stage)
            if not (callable(given) or (given is None and not names)):
                check_choice(stage, given, names or ["a function"])
        check_choice("variant", self.variant, ["code", "paper"])

    def ranks(self, timeline: Timeline, count: Array) -> Array:
        segment = self.label_segments(timeline)
        return self._ranks_in(timeline, segment, self.allot(timeline, segment, count)[1], count)

    def _ranks_in(self, timeline: Timeline, segment: Array, quota: Array, count: Array) -> Array:
        # The authors' rule for a curve without boundaries would bypass a user's own picker.
        undivided = ~(timeline.valid & (segment > 0)).any() & (not callable(self.picker))
        # Each branch is given nothing to do for the videos that the other one serves.
        quota, wanted = jnp.where(undivided, 0, quota), jnp.where(undivided, 0, count)
        ranks = self._pick(timeline, segment, quota, wanted)
        ranks = greedy.append(ranks, undivided & self.spread(timeline, count))
        return greedy.fill_by_score(ranks, timeline.clean("scores"), timeline.valid, count)

    @padded.per_frame
    def change(self, timeline: Timeline) -> Array:
        """[N] step 1, the change signal. Differentiable in the scores and the wavelet."""
        scores = change.stretched(timeline.clean("scores"), timeline.valid, self.contrast)
        if callable(self.signal):
            signal = stages.call_signal(self.signal, scores, timeline.length)
        elif self.signal in stages.RAW_SIGNALS:
            signal = stages.RAW_SIGNALS[self.signal](scores, timeline.length)
        else:
            transform, bank = stages.WAVELET_SIGNALS[self.signal], filter_bank(self.wavelet)
            signal = transform(scores, timeline.length, bank, self.level(timeline))
        return change.without_noise(signal, scores, timeline.valid)

    @padded.per_frame
    def boundaries(self, timeline: Timeline) -> Array:
        """[N] bool, step 2: true at each semantic boundary."""
        return self._peaks(timeline, jnp.asarray(self.change(timeline)))

    def _peaks(self, timeline: Timeline, signal: Array) -> Array:
        if self.detector is not None:
            strength = shaped(self.detector(timeline, signal), signal.shape, "detector")
            return jnp.asarray((strength > 0.5) & self.can_start(timeline))
        find = peaks.find_peaks if self.variant == "code" else peaks.find_peaks_by_prominence
        return find(signal, timeline.length, *self.thresholds(signal, timeline.valid))

    def label_segments(self, timeline: Timeline) -> Array:
        """[N] each frame's segment. In the paper's text, a boundary ends its segment."""
        strength = shaped(self.boundaries(timeline), (timeline.size,), "boundaries")
        return self._labels(timeline, strength > 0.5)

    def _labels(self, timeline: Timeline, marked: Array) -> Array:
        starts = jnp.roll(marked & self.can_start(timeline), self.shift)
        return segments.label(starts, timeline.valid, self._room(timeline))

    def allot(self, timeline: Timeline, segment: Array, count: Array) -> tuple[Array, Array]:
        """Steps 3 and 4: each segment's importance [S], and its share [S] of `count` frames."""
        stats = segments.statistics(timeline.clean("scores"), segment, self._room(timeline))
        kept = stats.length > 0
        importance = jnp.where(kept, self.segment_importance(timeline, stats), 0)
        if self.filtering:
            kept = segments.keep_important(
                importance, kept, self.strictness, self.variant == "code"
            )
        return importance, segments.allocate(self.claim(importance), kept, count)

    def _pick(self, timeline: Timeline, segment: Array, quota: Array, count: Array) -> Array:
        """Ranks [N], step 5: MMR inside each segment."""
        if self.picker == "uniform":
            length = jnp.bincount(segment, length=len(quota))
            offsets = jnp.arange(timeline.size) - (jnp.cumsum(length) - length)[segment]
            wanted = jnp.minimum(quota, length)[segment]
            chosen = timeline.valid & masked.evenly_spaced(offsets, length[segment], wanted)
            return greedy.append(greedy.no_picks(timeline.size), chosen)
        relevance, features, weight = self.merit(timeline, segment)
        return mmr.select(relevance, features, segment, quota, weight, count)

    def level(self, timeline: Timeline) -> Array:
        """The decomposition level J for this video's length."""
        return dwt.adaptive_level(timeline.length, filter_bank(self.wavelet), self.drift)

    def thresholds(self, signal: Array, valid: Array) -> tuple[Array, Array, Array]:
        """The height, distance and prominence that make a peak of `signal` [N] a boundary."""
        deviation = masked.sqrt(masked.variance(signal, valid))
        extent = masked.highest(signal, valid) - masked.lowest(signal, valid)
        height = masked.mean(signal, valid) + self.height_factor * deviation
        distance = segments.min_boundary_distance(valid.sum(), self.min_distance)
        return height, distance, self.prominence_factor * extent

    def segment_importance(self, timeline: Timeline, stats: segments.SegmentStats) -> Array:
        """[S] before any segment is dropped."""
        if self.importance is not None:
            found = self.importance(timeline, stats)
            return jnp.asarray(shaped(found, stats.mean.shape, "importance"))
        weights = jnp.array(self.weights, jnp.float32)
        return segments.importance(stats, timeline.clean("scores"), timeline.valid, weights)

    def claim(self, importance: Array) -> Array:
        """[S] the logits by which segments share the budget."""
        if callable(self.allocation):
            return shaped(self.allocation(importance), importance.shape, "allocation")
        return importance if self.allocation == "importance" else jnp.zeros_like(importance)

    def merit(self, timeline: Timeline, segment: Array) -> tuple[Array, Any, float]:
        """What makes MMR pick as the `picker` does: relevance [N], features, lambda."""
        scores = timeline.clean("scores")
        if callable(self.picker):
            priority = shaped(self.picker(timeline, segment), scores.shape, "picker")
            return jnp.where(timeline.valid, priority, 0), None, 1.0
        if self.picker == "topk":
            return scores, None, 1.0
        # The authors' code stretches scores to the range of the cosines that they meet.
        relevance = 2 * scores - 1 if self.variant == "code" else scores
        return relevance, timeline.features, self.mmr_lambda

    def spread(self, timeline: Timeline, count: Array) -> Array:
        """[N] bool, with no boundary: half the budget evenly; all of it for constant scores."""
        scores, valid = timeline.clean("scores"), timeline.valid
        constant = masked.highest(scores, valid) == masked.lowest(scores, valid)
        spread = jnp.where(constant, count, count // 2)
        return masked.evenly_spaced(jnp.arange(timeline.size), timeline.length, spread)

    @property
    def shift(self) -> int:
        """How far after a boundary its new segment starts."""
        return 1 if self.variant == "paper" else 0

    def can_start(self, timeline: Timeline) -> Array:
        """[N] bool: where a boundary leaves a frame on both sides."""
        starts = jnp.arange(timeline.size) + self.shift
        return (starts > 0) & (starts < timeline.length)

    @property
    def overrides_boundaries(self) -> bool:
        """Whether a subclass finds them in its own way."""
        return type(self).boundaries is not WFS.boundaries

    def _room(self, timeline: Timeline) -> int:
        if self.detector is None and not self.overrides_boundaries:
            return segments.MAX_SEGMENTS
        return min(timeline.size, stages.MAX_OWN_SEGMENTS)

    def soft(self, timeline: Timeline, budget: int, temperature: Array) -> Array:
        return wfs_soft.weights(self, timeline, budget, temperature)

    def explain(self, timeline: Timeline, budget: int) -> Working:
        count = min(budget, timeline.length)
        segment, importance, quota = padded.run(_divide, self, timeline, count)
        starts = np.unique(segment[: timeline.length], return_index=True)[1].tolist()
        parts = [*map(Segment, starts, importance.tolist(), quota.tolist())]
        signal = self.change(timeline)
        return Working({"Change signal, whose peaks are the boundaries": signal}, parts)

    def parameters(self) -> dict[str, Any]:
        return {name: value for name, value in super().parameters().items() if value is not None}

    def as_numbers(self) -> Self:
        """With its wavelet as arrays, so that those of one length share a program."""
        return self.replace(wavelet=filter_bank(self.wavelet))

    def steps(self) -> list[Step]:
        if self.has_user_code or self.fusion:
            return Selector.steps(self.as_numbers())

        def only(names: str) -> WFS:
            return WFS(**{name: getattr(self, name) for name in names.split()}).as_numbers()

        return [
            Step(WFS._signal_step, only("signal wavelet drift contrast"), False),
            Step(
                WFS._peak_step, only("variant height_factor prominence_factor min_distance"), False
            ),
            Step(WFS._quota_step, only("variant weights strictness filtering allocation")),
            Step(WFS._pick_step, only("variant picker mmr_lambda")),
        ]

    def _signal_step(self, timeline: Timeline, nothing: None, budget: int) -> Array:
        return jnp.asarray(self.change(timeline))

    def _peak_step(self, timeline: Timeline, signal: Array, budget: int) -> Array:
        return self._labels(timeline, self._peaks(timeline, signal))

    def _quota_step(self, timeline: Timeline, segment: Array, budget: int) -> tuple[Array, Array]:
        return segment, self.allot(timeline, segment, jnp.minimum(budget, timeline.length))[1]

    def _pick_step(self, timeline: Timeline, parts: tuple[Array, Array], budget: int) -> Array:
        ranks = self._ranks_in(timeline, *parts, jnp.minimum(budget, timeline.length))
        return greedy.ranks_to_indices(ranks, budget)


def _divide(wfs: WFS, timeline: Timeline, count: Array) -> tuple[Array, Array, Array]:
    segment = wfs.label_segments(timeline)
    return segment, *wfs.allot(timeline, segment, count)
