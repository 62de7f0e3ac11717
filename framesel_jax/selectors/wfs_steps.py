"""The four steps of WFS-SB. Each is a pytree that holds only the parameters that it reads.

The class `WFS` explains each parameter. N is the number of frames, and S is the fixed length of the
arrays that describe the segments.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from framesel_jax.core import change, greedy, masked, mmr, peaks, segments
from framesel_jax.core.pytree import PyTree
from framesel_jax.core.timeline import Timeline
from framesel_jax.core.wavelet_transform import adaptive_level
from framesel_jax.core.wavelets import WaveletLike, filter_bank
from framesel_jax.selectors import wfs_stages as stages
from framesel_jax.selectors.wfs_stages import shaped


class Division(NamedTuple):
    """How WFS-SB has divided a video's N frames into S segments, and the budget among those.

    Attributes:
      segment: [N] each frame's segment number.
      importance: [S] each segment's importance.
      quota: [S] the number of frames to pick from each segment.
    """

    segment: Array
    importance: Array
    quota: Array


class MeasureChange(PyTree):
    """The first step of WFS-SB, which measures how sharply the relevance changes at each frame.

    Called with a timeline, it returns this change signal [N], by default from a wavelet transform
    of the scores. The next step cuts the video into segments at the signal's peaks.
    """

    signal: str | stages.Signal
    wavelet: WaveletLike
    drift: float
    contrast: float

    needs_budget = False

    def __call__(self, timeline: Timeline, nothing: None = None, budget: int = 0) -> Array:
        length = timeline.length
        scores = change.stretched(timeline.clean("scores"), timeline.valid, self.contrast)
        if callable(self.signal):
            signal = stages.call_signal(self.signal, scores, length)
        elif self.signal in stages.RAW_SIGNALS:
            signal = stages.RAW_SIGNALS[self.signal](scores, length)
        else:
            transform, bank = stages.WAVELET_SIGNALS[self.signal], filter_bank(self.wavelet)
            signal = transform(scores, length, bank, adaptive_level(length, bank, self.drift))
        return change.without_noise(signal, scores, timeline.valid)


class FindBoundaries(PyTree):
    """The second step of WFS-SB, which finds the frames at which to cut the video into segments.

    It is called with a timeline and a signal [N] of how sharply the relevance changes. It returns a
    mask [N] of the signal's peaks that are high, prominent and far apart enough, or of the frames
    that a user's `detector` marks.
    """

    variant: str
    height_factor: float
    prominence_factor: float
    min_distance: float
    detector: stages.Detector | None

    needs_budget = False

    def __call__(self, timeline: Timeline, signal: Array, budget: int = 0) -> Array:
        if self.detector is not None:
            strength = shaped(self.detector(timeline, signal), signal.shape, "detector")
            return jnp.asarray((strength > 0.5) & can_be_boundary(timeline, self.variant))
        height, distance, prominence = self.thresholds(signal, timeline.valid)
        if self.variant == "paper":
            limits = height, distance, prominence
            return peaks.find_peaks_by_prominence(signal, timeline.length, *limits)
        return peaks.peak_mask(
            signal, height=height, prominence=prominence, distance=distance, length=timeline.length
        )

    def thresholds(self, signal: Array, valid: Array) -> tuple[Array, Array, Array]:
        """Returns the least height, spacing and prominence that make a peak a segment boundary.

        The peaks are those of `signal` [N], which measures how sharply the relevance changes at
        each frame. The spacing is in frames, and `valid` [N] is false for padding.
        """
        deviation = masked.sqrt(masked.variance(signal, valid))
        extent = masked.highest(signal, valid) - masked.lowest(signal, valid)
        height = masked.mean(signal, valid) + self.height_factor * deviation
        distance = segments.min_boundary_distance(valid.sum(), self.min_distance)
        return height, distance, self.prominence_factor * extent


class DivideBudget(PyTree):
    """The third step of WFS-SB, which shares the budget among the video's segments.

    It is called with a timeline, a mask [N] of the boundaries between segments, and the budget. It
    returns each frame's segment, and each segment's importance and number of picks.

    Attributes:
      most_segments: the largest number of segments. Any further ones join the last.
    """

    variant: str
    weights: tuple[float, ...]
    strictness: float
    filtering: bool
    allocation: str | stages.Allocation
    importance: stages.Importance | None
    most_segments: int

    needs_budget = True

    def __call__(self, timeline: Timeline, boundaries: Array, budget: Any) -> Division:
        marked = shaped(boundaries, (timeline.size,), "boundaries") > 0.5
        starts = jnp.roll(marked & can_be_boundary(timeline, self.variant), shift(self.variant))
        segment_count = min(self.most_segments, max(timeline.size, segments.MAX_SEGMENTS))
        segment = segments.label(starts, timeline.valid, segment_count)
        stats = segments.statistics(timeline.clean("scores"), segment, segment_count)
        kept = stats.length > 0
        importance = jnp.where(kept, self.rate(timeline, stats), 0)
        if self.filtering:
            as_coded = self.variant == "code"
            kept = segments.keep_important(importance, kept, self.strictness, as_coded)
        count = jnp.minimum(budget, timeline.length)
        return Division(
            segment, importance, segments.allocate(self.logits(importance), kept, count)
        )

    def rate(self, timeline: Timeline, stats: segments.SegmentStats) -> Array:
        """Returns the importance [S] of each video segment, which sets its share of picks.

        `stats` holds each segment's length and the mean, maximum and variance of its scores. The
        importance is a weighted sum of terms made from these, unless the user gave an `importance`
        function. Unimportant segments are not yet dropped here.
        """
        if self.importance is not None:
            found = self.importance(timeline, stats)
            return jnp.asarray(shaped(found, stats.mean.shape, "importance"))
        weights = jnp.array(self.weights, jnp.float32)
        return segments.importance(stats, timeline.clean("scores"), timeline.valid, weights)

    def logits(self, importance: Array) -> Array:
        """Returns the logits [S] whose softmax is each segment's share of the budget."""
        if callable(self.allocation):
            return shaped(self.allocation(importance), importance.shape, "allocation")
        return importance if self.allocation == "importance" else jnp.zeros_like(importance)


class PickFrames(PyTree):
    """The last step of WFS-SB, which picks from each segment the number of frames it was allotted.

    It is called with a timeline, the division into segments and the budget, and returns ranks [N].
    """

    variant: str
    picker: str | stages.Picker
    mmr_lambda: float

    needs_budget = True

    def __call__(self, timeline: Timeline, division: Division, budget: Any) -> Array:
        segment = division.segment
        count = jnp.minimum(budget, timeline.length)
        # For a curve without boundaries, the authors pick evenly spaced and best-scoring frames.
        # That rule is not applied with a user's picker, which it would bypass.
        undivided = ~(timeline.valid & (segment > 0)).any() & (not callable(self.picker))
        # Compiled code runs both rules on every video, so the one that does not apply is asked for
        # no frames.
        quota, wanted = jnp.where(undivided, 0, division.quota), jnp.where(undivided, 0, count)
        ranks = self._in_segments(timeline, segment, quota, wanted)
        ranks = greedy.append(ranks, undivided & evenly_spaced_picks(timeline, count))
        return greedy.fill_by_score(ranks, timeline.clean("scores"), timeline.valid, count)

    def _in_segments(self, timeline: Timeline, segment: Array, quota: Array, count: Array) -> Array:
        if self.picker == "uniform":
            length = jnp.bincount(segment, length=len(quota))
            offsets = jnp.arange(timeline.size) - (jnp.cumsum(length) - length)[segment]
            wanted = jnp.minimum(quota, length)[segment]
            chosen = timeline.valid & masked.evenly_spaced(offsets, length[segment], wanted)
            return greedy.append(greedy.no_picks(timeline.size), chosen)
        relevance, features, weight = self.as_mmr(timeline, segment)
        return mmr.select(relevance, features, segment, quota, weight, count)

    def as_mmr(self, timeline: Timeline, segment: Array) -> tuple[Array, Any, float]:
        """Expresses the rule for picking inside segments as inputs to maximal marginal relevance.

        It returns the relevance [N], the features or None, and lambda, the weight of relevance
        against diversity. The rule is this object's `picker`. For "topk" or a user's function,
        lambda is 1 and there are no features, so frames are picked by score or by that function's
        priority alone. `segment` [N] holds each frame's segment number, which the user's function
        is given.
        """
        scores = timeline.clean("scores")
        if callable(self.picker):
            priority = shaped(self.picker(timeline, segment), scores.shape, "picker")
            return jnp.where(timeline.valid, priority, 0), None, 1.0
        if self.picker == "topk":
            return scores, None, 1.0
        # The authors' code maps the scores to between -1 and 1, the range of the cosines that MMR
        # weighs them against.
        relevance = 2 * scores - 1 if self.variant == "code" else scores
        return relevance, timeline.features, self.mmr_lambda


class Steps(NamedTuple):
    """The four steps of WFS-SB in order, as callables that each take the previous one's result.

    `change` measures how sharply the relevance changes, `boundaries` finds where to cut the video
    into segments, `budget` shares the picks among the segments, and `picks` chooses the frames.
    """

    change: MeasureChange
    boundaries: FindBoundaries
    budget: DivideBudget
    picks: PickFrames


def shift(variant: str) -> int:
    """Returns how many frames after a WFS-SB boundary the next segment starts: 0 or 1.

    With the `variant` "code", which follows the authors' code, a boundary is the first frame of a
    segment, which gives 0. With "paper", which follows the paper's text, it is the last frame of
    one, which gives 1.
    """
    return 1 if variant == "paper" else 0


def can_be_boundary(timeline: Timeline, variant: str) -> Array:
    """Returns a mask [N] of the frames at which WFS-SB could cut without leaving a segment empty.

    `variant` is "code" if a boundary is the first frame of a segment, as in the authors' code, or
    "paper" if it is the last.
    """
    starts = jnp.arange(timeline.size) + shift(variant)
    return (starts > 0) & (starts < timeline.length)


def evenly_spaced_picks(timeline: Timeline, count: Array) -> Array:
    """Returns a mask [N] of the evenly spaced frames that WFS-SB picks if it finds no boundary.

    `count` is the total number of frames to pick. Half of them are spaced evenly, or all of them if
    every frame has the same score.
    """
    scores, valid = timeline.clean("scores"), timeline.valid
    constant = masked.highest(scores, valid) == masked.lowest(scores, valid)
    spread = jnp.where(constant, count, count // 2)
    return masked.evenly_spaced(jnp.arange(timeline.size), timeline.length, spread)
