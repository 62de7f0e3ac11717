"""WFS-SB: wavelet boundaries, a budget for each segment, and MMR inside it (arXiv 2603.00512)."""

import functools
import math
from collections.abc import Callable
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
from framesel_jax.core.pytree import is_traced
from framesel_jax.core.timeline import Timeline
from framesel_jax.core.wavelets import as_wavelet, filter_bank
from framesel_jax.errors import InputError, check_budget, check_choice
from framesel_jax.selectors import trial
from framesel_jax.selectors.base import (
    Segment,
    Selector,
    Working,
    check_timeline,
    per_frame,
    run_padded,
    single_precision,
)
from framesel_jax.selectors.stages import shaped

WAVELET_SIGNALS = {"dwt": change.decimated, "undecimated": change.undecimated}
RAW_SIGNALS = {
    "gradient": change.gradient,
    "minima": change.minima,
    "smoothed": change.smoothed_derivative,
}
# The names that each stage takes. All five also take a function or a `Stage`.
STAGES = {
    "signal": [*WAVELET_SIGNALS, *RAW_SIGNALS],
    "detector": [],
    "importance": [],
    "allocation": ["importance", "equal"],
    "picker": ["mmr", "topk", "uniform"],
}
# Room for the segments of a user's own boundaries. Any further ones join the last.
MAX_OWN_SEGMENTS = 1024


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
      allocation: "importance" or "equal" budgets, or (importance [S]) -> logits [S] of the shares.
      picker: "mmr", "topk" or "uniform" inside each segment, or (timeline, segment [N]) ->
        priority [N], of which each segment's highest are taken.
      variant: "code", or "paper" for the paper's text where the two differ.
      detector: in place of the peak rule, (timeline, change [N]) -> [N], above 0.5 at a boundary.
      importance: in place of the weighted sum, (timeline, statistics) -> importance [S].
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
    allocation: Any = "importance"
    picker: Any = "mmr"
    variant: str = "code"
    detector: Any = None
    importance: Any = None

    RANGES: ClassVar = {"mmr_lambda": (0, 1), "contrast": (-20, 20), "min_distance": (1, 1e6)}
    TRAINING_RANGES: ClassVar = dict.fromkeys(["weights", "prominence_factor"], (0, math.inf))
    READS: ClassVar = {"scores", "features"}
    TRACEABLE: ClassVar = True

    def __post_init__(self) -> None:
        super().__post_init__()
        vars(self)["wavelet"] = as_wavelet(self.wavelet)
        for stage, names in STAGES.items():
            given = getattr(self, stage)
            if not (callable(given) or (given is None and not names)):
                check_choice(stage, given, names or ["a function"])
        check_choice("variant", self.variant, ["code", "paper"])

    def ranks(self, timeline: Timeline, count: Array) -> Array:
        scores, valid = timeline.clean("scores"), timeline.valid
        plan = self._plan(timeline, count)
        # The authors' rule for a curve without boundaries would bypass a user's own picker.
        undivided = ~(valid & (plan.segment > 0)).any() & (not callable(self.picker))
        # Each branch is given nothing to do for the videos that the other one serves.
        quota, wanted = jnp.where(undivided, 0, plan.quota), jnp.where(undivided, 0, count)
        picked = self._pick(timeline, plan.segment, quota, wanted)
        spread = greedy.append(picked, undivided & spread_without_boundaries(timeline, count))
        return greedy.fill_by_score(spread, scores, valid, count)

    def soft(self, timeline: Timeline, budget: int, temperature: Array) -> Array:
        if self.picker == "uniform":
            raise InputError('the picker "uniform" has no soft form')
        scores, valid, as_coded = timeline.clean("scores"), timeline.valid, self.variant == "code"
        count = jnp.minimum(budget, timeline.length)
        cuts, gates = self.soft_boundaries(timeline, temperature)
        members, kept = (
            relaxed.membership(cuts + (not as_coded), gates, valid),
            jnp.append(1, gates),
        )
        importance = self._importance(timeline, relaxed.statistics(scores, members, valid))
        if self.filtering:
            kept = relaxed.keep_important(importance, kept, self.strictness, temperature, as_coded)
        slots = relaxed.allocate(self.claim(importance), kept, count, budget, temperature)
        segment = (jnp.arange(timeline.size)[:, None] >= cuts + (not as_coded)) @ jnp.int32(
            gates > 0.5
        )
        relevance, features, weight = self._merit(timeline, segment)
        features = None if features is None else timeline.clean("features")
        divided = soft_greedy.mmr_weights(
            relevance, features, valid, members, slots, weight, count, temperature
        )
        if callable(self.picker):
            return divided

        spread = spread_without_boundaries(timeline, count)
        others = (valid & ~spread).astype(scores.dtype)
        undivided = spread + relaxed.top(scores, others, count - spread.sum(), temperature)
        return divided + jnp.prod(1 - gates) * (undivided - divided)

    def soft_boundaries(self, timeline: Timeline, temperature: Any) -> tuple[Array, Array]:
        """Possible boundaries [C] (then N), and how far each one counts [C]."""
        signal, valid = self.change(timeline), timeline.valid
        if not self._has_own_boundaries:
            limits = self.thresholds(signal, valid)
            return relaxed.boundaries(signal, valid, *limits, temperature, self.variant == "paper")
        overridden = type(self).boundaries is not WFS.boundaries
        strength = (
            jnp.float32(self.boundaries(timeline)) if overridden else self._detect(timeline, signal)
        )
        strength = jnp.where(self._can_start(timeline), strength, -jnp.inf)
        cuts = jnp.sort(jax.lax.top_k(strength, min(timeline.size, MAX_OWN_SEGMENTS) - 1)[1])
        return cuts, jax.nn.sigmoid(4 * (strength[cuts] - 0.5) / temperature)

    def reads(self, *names: str) -> bool:
        return self._has_own_stages or super().reads(*names)

    def runs_padded(self, timeline: Timeline) -> bool:
        return trial.runs_padded(self, timeline) if self._has_own_stages else True

    def parameters(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in super().parameters().items()
            if value is not None or name not in STAGES
        }

    def takes(self, name: str) -> bool:
        return name in self.DECLARED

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
        return per_frame(self._run(WFS._change, timeline), timeline)

    def boundaries(self, timeline: Timeline) -> Array:
        """[N] bool, true at each semantic boundary."""
        return per_frame(self._run(WFS._boundaries, timeline), timeline)

    def plan(self, timeline: Timeline, budget: int) -> Plan:
        """The segments with their importance and their share of `budget`."""
        plan = self._run(WFS._plan, timeline, check_budget(budget))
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
        if callable(self.allocation):
            return shaped(self.allocation(importance), importance.shape, "allocation")
        return importance if self.allocation == "importance" else jnp.zeros_like(importance)

    def relevance(self, scores: Array) -> Array:
        """What MMR weighs against a cosine: the code stretches scores to the cosine's range."""
        return 2 * scores - 1 if self.variant == "code" else scores

    @property
    def _has_own_boundaries(self) -> bool:
        return self.detector is not None or type(self).boundaries is not WFS.boundaries

    @property
    def _has_own_stages(self) -> bool:
        """An own signal is left out: it sees only the scores, and can always be compiled."""
        return type(self) is not WFS or any(
            callable(getattr(self, name)) for name in STAGES if name != "signal"
        )

    def _run(self, stage: Callable[..., Any], timeline: Timeline, *rest: Any) -> Any:
        """Compiled and padded, unless a user's code cannot be."""
        check_timeline(timeline)
        if is_traced((self, timeline)):
            return stage(single_precision(self), timeline, *rest)
        if not self.runs_padded(timeline):
            return stage(self, timeline.unpadded(), *rest)
        return run_padded(_compiled(stage), self, timeline, *rest)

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

    def _boundaries(self, timeline: Timeline) -> Array:
        signal = jnp.asarray(self.change(timeline))
        if self.detector is not None:
            return (self._detect(timeline, signal) > 0.5) & self._can_start(timeline)
        find = peaks.find_peaks if self.variant == "code" else peaks.find_peaks_by_prominence
        return find(signal, timeline.length, *self.thresholds(signal, timeline.valid))

    def _detect(self, timeline: Timeline, signal: Array) -> Array:
        return shaped(self.detector(timeline, signal), signal.shape, "detector")

    def _can_start(self, timeline: Timeline) -> Array:
        """[N] bool: where a boundary leaves a frame on both sides."""
        starts = jnp.arange(timeline.size) + (self.variant == "paper")
        return (starts > 0) & (starts < timeline.length)

    def _importance(self, timeline: Timeline, stats: segments.SegmentStats) -> Array:
        if self.importance is not None:
            return shaped(self.importance(timeline, stats), stats.mean.shape, "importance")
        return segments.importance(
            stats, timeline.clean("scores"), timeline.valid, jnp.array(self.weights, jnp.float32)
        )

    def _plan(self, timeline: Timeline, count: Array) -> Plan:
        scores, valid, as_coded = timeline.clean("scores"), timeline.valid, self.variant == "code"
        boundaries = (
            shaped(self.boundaries(timeline), scores.shape, "boundaries") > 0.5
        ) & self._can_start(timeline)
        room = (
            min(timeline.size, MAX_OWN_SEGMENTS)
            if self._has_own_boundaries
            else segments.MAX_SEGMENTS
        )
        segment = segments.label(boundaries if as_coded else jnp.roll(boundaries, 1), valid, room)
        stats = segments.statistics(scores, segment, room)
        kept = stats.length > 0
        importance = jnp.where(kept, self._importance(timeline, stats), 0)
        important = segments.keep_important(importance, kept, self.strictness, as_coded)
        kept = jnp.where(self.filtering, important, kept)
        quota = segments.allocate(self.claim(importance), kept, jnp.minimum(count, timeline.length))
        return Plan(segment, importance, quota)

    def _merit(self, timeline: Timeline, segment: Array) -> tuple[Array, Any, Any]:
        """What makes MMR pick as the `picker` does: relevance [N], features, lambda."""
        scores = timeline.clean("scores")
        if callable(self.picker):
            priority = shaped(self.picker(timeline, segment), scores.shape, "picker")
            return jnp.where(timeline.valid, priority, 0), None, 1.0
        if self.picker == "topk":
            return scores, None, 1.0
        return self.relevance(scores), timeline.features, self.mmr_lambda

    def _pick(self, timeline: Timeline, segment: Array, quota: Array, count: Array) -> Array:
        if self.picker == "uniform":
            length = jnp.bincount(segment, length=len(quota))
            offsets = jnp.arange(timeline.size) - (jnp.cumsum(length) - length)[segment]
            wanted = jnp.minimum(quota, length)[segment]
            chosen = timeline.valid & masked.evenly_spaced(offsets, length[segment], wanted)
            return greedy.append(greedy.no_picks(timeline.size), chosen)
        relevance, features, weight = self._merit(timeline, segment)
        return mmr.select(relevance, features, segment, quota, weight, count)


_compiled = functools.cache(jax.jit)


def spread_without_boundaries(timeline: Timeline, count: Array) -> Array:
    """[N] bool: half the budget, evenly spaced; all of it if the scores are constant."""
    scores, valid = timeline.clean("scores"), timeline.valid
    constant = masked.highest(scores, valid) == masked.lowest(scores, valid)
    spread = jnp.where(constant, count, count // 2)
    return masked.evenly_spaced(jnp.arange(timeline.size), timeline.length, spread)
