"""WFS-SB: wavelet boundaries, a budget for each segment, and MMR inside it (arXiv 2603.00512)."""

from typing import Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from framesel_jax.core import (
    change,
    dwt,
    greedy,
    host,
    masked,
    mmr,
    peaks,
    relaxed,
    segments,
    soft_greedy,
)
from framesel_jax.core.timeline import Timeline
from framesel_jax.core.wavelets import as_wavelet, filter_bank
from framesel_jax.errors import InputError, check_budget, check_choice
from framesel_jax.selectors.base import Segment, Selector, Working, per_frame, run_padded

WAVELET_SIGNALS = {"dwt": change.decimated, "undecimated": change.undecimated}
RAW_SIGNALS = {
    "gradient": change.gradient,
    "minima": change.minima,
    "smoothed": change.smoothed_derivative,
}


class Plan(NamedTuple):
    """How WFS-SB divides a video: `segment` labels [N]; `importance` and `quota` [S]."""

    segment: Array
    importance: Array
    quota: Array


class WFS(Selector):
    """Wavelet-based frame selection. The defaults follow the authors' released code.

    Attributes:
      wavelet: a PyWavelets name, four filter arrays, a `Wavelet` or a `LatticeWavelet`.
      drift: how far below log2(N) the decomposition level lies.
      height_factor: a boundary's change is at least this many deviations above the mean.
      prominence_factor: a boundary's prominence is at least this share of the change's range.
      weights: of a segment's duration, mean score, best score and score variance.
      strictness: segments this many deviations below the mean importance get no frame.
      mmr_lambda: the weight of relevance against diversity.
      signal: "dwt", "undecimated", "gradient", "minima", "smoothed", or a function
        (scores [N], length) -> change [N].
      contrast: above 0, high scores are stretched before the transform. The paper has none.
      min_distance: the least distance between boundaries, where it exceeds N / 50.
      filtering: whether unimportant segments are dropped at all.
      allocation: "importance" or "equal" budgets.
      picker: "mmr", "topk" or "uniform" inside each segment.
      variant: "code", or "paper" for the paper's text where the two differ.
    """

    wavelet: Any = "db4"
    drift: float = 3.0
    height_factor: float = 0.5
    prominence_factor: float = 0.05
    weights: tuple[float, ...] = (0.4, 0.2, 0.3, 0.1)
    strictness: float = 1.2
    mmr_lambda: float = 0.5
    signal: Any = "dwt"
    contrast: float = 0.0
    min_distance: float = 5.0
    filtering: bool = True
    allocation: str = "importance"
    picker: str = "mmr"
    variant: str = "code"

    RANGES: ClassVar = {"mmr_lambda": (0, 1), "contrast": (-20, 20), "min_distance": (1, 1e6)}
    READS: ClassVar = {"scores", "features"}
    TRACEABLE: ClassVar = True

    def __post_init__(self) -> None:
        super().__post_init__()
        vars(self)["wavelet"] = as_wavelet(self.wavelet)
        if not callable(self.signal):
            check_choice("signal", self.signal, [*WAVELET_SIGNALS, *RAW_SIGNALS])
        check_choice("allocation", self.allocation, ["importance", "equal"])
        check_choice("picker", self.picker, ["mmr", "topk", "uniform"])
        check_choice("variant", self.variant, ["code", "paper"])

    def ranks(self, timeline: Timeline, count: Array) -> Array:
        scores, valid = timeline.clean("scores"), timeline.valid
        plan = self._plan(timeline, count)
        undivided = ~(valid & (plan.segment > 0)).any()
        # Each branch is given nothing to do for the videos that the other one serves.
        quota, wanted = jnp.where(undivided, 0, plan.quota), jnp.where(undivided, 0, count)
        picked = self._pick(timeline, plan.segment, quota, wanted)
        spread = greedy.append(picked, undivided & spread_without_boundaries(timeline, count))
        return greedy.fill_by_score(spread, scores, valid, count)

    def soft(self, timeline: Timeline, budget: int, temperature: Array) -> Array:
        if (self.variant, self.picker) != ("code", "mmr"):
            raise InputError("soft selection needs WFS with the default variant and picker")
        scores, valid = timeline.clean("scores"), timeline.valid
        count = jnp.minimum(budget, timeline.length)
        cuts, gates = self.soft_boundaries(timeline, temperature)
        members, kept = relaxed.membership(cuts, gates, valid), jnp.append(1, gates)
        stats = relaxed.statistics(scores, members, valid)
        importance = segments.importance(stats, scores, valid, jnp.asarray(self.weights))
        if self.filtering:
            kept = relaxed.keep_important(importance, kept, self.strictness, temperature)
        slots = relaxed.allocate(self.claim(importance), kept, count, budget, temperature)
        features = None if timeline.features is None else timeline.clean("features")
        relevance = self.relevance(scores)
        divided = soft_greedy.mmr_weights(
            relevance, features, valid, members, slots, self.mmr_lambda, count, temperature
        )

        spread = spread_without_boundaries(timeline, count)
        others = (valid & ~spread).astype(scores.dtype)
        undivided = spread + relaxed.top(scores, others, count - spread.sum(), temperature)
        return divided + jnp.prod(1 - gates) * (undivided - divided)

    def soft_boundaries(self, timeline: Timeline, temperature: Any) -> tuple[Array, Array]:
        """Possible boundaries [C] (then N), and how far each one counts [C]."""
        signal, valid = self.change(timeline), timeline.valid
        return relaxed.boundaries(signal, valid, *self.thresholds(signal, valid), temperature)

    def explain(self, timeline: Timeline, budget: int) -> Working:
        plan = self.plan(timeline, budget)
        starts = np.unique(plan.segment, return_index=True)[1].tolist()
        parts = [*map(Segment, starts, plan.importance.tolist(), plan.quota.tolist())]
        return Working(
            {"Change signal, whose peaks are the boundaries": self.change(timeline)}, parts
        )

    def as_numbers(self) -> Self:
        # As arrays, wavelets of one length are just other numbers.
        return self.replace(wavelet=filter_bank(self.wavelet))

    def level(self, timeline: Timeline) -> Array:
        """The decomposition level J for this video's length."""
        return dwt.adaptive_level(timeline.length, filter_bank(self.wavelet), self.drift)

    def change(self, timeline: Timeline) -> Array:
        """[N] the change signal. Differentiable in the scores and the wavelet."""
        return per_frame(run_padded(WFS._change, self, timeline), timeline)

    def boundaries(self, timeline: Timeline) -> Array:
        """[N] bool, true at each semantic boundary."""
        return per_frame(run_padded(WFS._boundaries, self, timeline), timeline)

    def plan(self, timeline: Timeline, budget: int) -> Plan:
        """The segments with their importance and their share of `budget`."""
        plan = run_padded(WFS._plan, self, timeline, check_budget(budget))
        return plan._replace(segment=per_frame(plan.segment, timeline))

    def thresholds(self, signal: Array, valid: Array) -> tuple[Array, Array, Array]:
        """The height, distance and prominence that make a peak of `signal` [N] a boundary."""
        deviation = masked.sqrt(masked.variance(signal, valid))
        extent = masked.highest(signal, valid) - masked.lowest(signal, valid)
        height = masked.mean(signal, valid) + self.height_factor * deviation
        distance = segments.min_boundary_distance(valid.sum(), self.min_distance)
        return height, distance, self.prominence_factor * extent

    def claim(self, importance: Array) -> Array:
        """[S] the logits by which segments share the budget."""
        return importance if self.allocation == "importance" else jnp.zeros_like(importance)

    def relevance(self, scores: Array) -> Array:
        """What MMR weighs against a cosine: the code stretches scores to the cosine's range."""
        return 2 * scores - 1 if self.variant == "code" else scores

    @jax.jit
    def _change(self, timeline: Timeline) -> Array:
        scores = change.stretched(timeline.clean("scores"), timeline.valid, self.contrast)
        length = timeline.length
        if callable(self.signal):
            signal = host.signal(self.signal, scores, length)
        elif self.signal in RAW_SIGNALS:
            signal = RAW_SIGNALS[self.signal](scores, length)
        else:
            transform = WAVELET_SIGNALS[self.signal]
            signal = transform(scores, length, filter_bank(self.wavelet), self.level(timeline))
        return change.without_noise(signal, scores, timeline.valid)

    @jax.jit
    def _boundaries(self, timeline: Timeline) -> Array:
        signal = self._change(timeline)
        find = peaks.find_peaks if self.variant == "code" else peaks.find_peaks_by_prominence
        return find(signal, timeline.length, *self.thresholds(signal, timeline.valid))

    @jax.jit
    def _plan(self, timeline: Timeline, count: Array) -> Plan:
        scores, valid, as_coded = timeline.clean("scores"), timeline.valid, self.variant == "code"
        boundaries = self._boundaries(timeline)
        segment = segments.label(boundaries if as_coded else jnp.roll(boundaries, 1), valid)
        stats = segments.statistics(scores, segment)
        importance = segments.importance(stats, scores, valid, jnp.asarray(self.weights))
        kept = stats.length > 0
        if self.filtering:
            kept = segments.keep_important(importance, kept, self.strictness, as_coded)
        quota = segments.allocate(self.claim(importance), kept, jnp.minimum(count, timeline.length))
        return Plan(segment, importance, quota)

    def _pick(self, timeline: Timeline, segment: Array, quota: Array, count: Array) -> Array:
        scores = timeline.clean("scores")
        if self.picker == "uniform":
            length = jnp.bincount(segment, length=len(quota))
            offsets = jnp.arange(timeline.size) - (jnp.cumsum(length) - length)[segment]
            wanted = jnp.minimum(quota, length)[segment]
            chosen = timeline.valid & masked.evenly_spaced(offsets, length[segment], wanted)
            return greedy.append(greedy.no_picks(timeline.size), chosen)
        if self.picker == "topk":
            return mmr.select(scores, None, segment, quota, 1.0, count)
        relevance = self.relevance(scores)
        return mmr.select(relevance, timeline.features, segment, quota, self.mmr_lambda, count)


def spread_without_boundaries(timeline: Timeline, count: Array) -> Array:
    """[N] bool: half the budget, evenly spaced; all of it if the scores are constant."""
    scores, valid = timeline.clean("scores"), timeline.valid
    constant = masked.highest(scores, valid) == masked.lowest(scores, valid)
    spread = jnp.where(constant, count, count // 2)
    return masked.evenly_spaced(jnp.arange(timeline.size), timeline.length, spread)
