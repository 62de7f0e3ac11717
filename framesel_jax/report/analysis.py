"""Gathers the data about a selection that both the PNG overview and the HTML report show."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from framesel_jax.core.fusion import Fusion
from framesel_jax.core.timeline import Timeline
from framesel_jax.selectors.base import Selector
from framesel_jax.selectors.origin import label
from framesel_jax.selectors.protocols import Explains, Working
from framesel_jax.support.arrays import checked
from framesel_jax.support.clock import spans_text
from framesel_jax.video.source import VideoSource


class ShownSegment(NamedTuple):
    """One of the segments into which the selector divided the video, for drawing in a report.

    Attributes:
      start: the second at which it begins.
      end: the second at which it ends.
      importance: the score that the selector gave it.
      budget: the number of frames that the selector allotted to it.
      picked: the number of picked frames that lie in it.
    """

    start: float
    end: float
    importance: float
    budget: int
    picked: int


class Analysis(NamedTuple):
    """Everything that a report shows about one selection of K frames from N candidates.

    Attributes:
      selection: the result of `Keyframes.to_dict()`.
      span: the first and last second of the time axis.
      times: [N] each candidate's time in seconds.
      relevance: [N] the relevance curve that the selector was given.
      heights: [K] the relevance at each picked frame, in time order.
      channels: the curves [N] that were fused into the relevance, by name, if there are several.
      curves: further curves [N] by title: one for each facet, and the selector's intermediate
        results.
      segments: the segments into which the selector divided the video, if it did.
      nested: whether a smaller budget would give the first picks of this selection.
    """

    title: str
    subtitle: str
    selection: dict[str, Any]
    video: VideoSource
    span: tuple[float, float]
    times: np.ndarray
    relevance: np.ndarray
    heights: np.ndarray
    channels: dict[str, np.ndarray]
    curves: dict[str, np.ndarray]
    segments: list[ShownSegment]
    nested: bool

    @property
    def legend(self) -> str:
        """The caption that explains how the relevance curve and the frames' scores are related."""
        scores = [frame["score"] for frame in self.frames if frame["score"] is not None]
        if not scores:
            return "This method uses no scores."
        if not self.selection["scorer"]:
            return "With no question, the curve and each frame's score are its visual change."
        added = "The curve adds up the channels below, and" if self.channels else "The curve"
        return (
            f"{added} is what the method saw. A frame's score, here "
            f"{min(scores):.3f} to {max(scores):.3f}, "
            "is the model's cosine or probability for the picture, plus what matching words add. "
            "It ranks frames for one question; cosines are scaled to 0 to 1 for the curve."
        )

    @property
    def frames(self) -> list[dict[str, Any]]:
        """The picks in time order, as dictionaries with `index`, `time`, `score` and `rank`."""
        return list(self.selection["frames"])


def analyse(
    title: str,
    selection: dict[str, Any],
    video: VideoSource,
    span: tuple[float, float],
    selector: Selector,
    fusion: Fusion,
    timeline: Timeline,
    candidates: np.ndarray,
    facets: Sequence[str],
) -> Analysis:
    """Gathers what the HTML report and the PNG overview show about one selection of frames.

    That includes the selector's intermediate curves and segments, if it can explain its picks.

    Args:
      title: the report's heading.
      selection: the result of `Keyframes.to_dict()`.
      span: the first and last second of the time axis.
      fusion: the weights of the channels, which say which channels to plot.
      timeline: the timeline that the selector picked from.
      candidates: [N] the frame numbers of the timeline's candidates.
      facets: the titles of the timeline's facets.
    """
    times = video.times[candidates]
    picked = video.times[[frame["index"] for frame in selection["frames"]]]
    working = (
        selector.explain(timeline, len(picked)) if isinstance(selector, Explains) else Working()
    )
    source = f"{label(selector)}.explain"
    curves = {name: checked(curve, times.shape, source) for name, curve in working.curves.items()}
    if timeline.facets is not None:
        named = zip(facets, np.asarray(timeline.facets.curves).T, strict=False)
        titled = {f"Facet {n}: {title}": curve for n, (title, curve) in enumerate(named, 1)}
        curves = titled | curves
    edges = [*(times[part.start] for part in working.segments), span[1]]
    segments = [
        ShownSegment(
            start, end, part.importance, part.budget, ((picked >= start) & (picked < end)).sum()
        )
        for part, start, end in zip(working.segments, edges, edges[1:], strict=False)
    ]
    facts = [video.path.name if video.path else None, selection["method"], selection["scorer"]]
    subtitle = " · ".join(filter(None, [*facts, f"{len(picked)} of {len(video):,} frames"]))
    subtitle += f" · damaged: {spans_text(video.lost, 3)}" if video.lost else ""
    span = (min(span[0], times[0]), span[1])
    fused = [name for name in fusion.weights if name in timeline.channels]
    channels = {name: np.asarray(timeline.channels[name]) for name in fused}
    return Analysis(
        title=title,
        subtitle=subtitle,
        selection=selection,
        video=video,
        span=span,
        times=times,
        relevance=np.asarray(timeline.scores),
        heights=np.interp(picked, times, timeline.scores),
        channels=channels,
        curves=curves,
        segments=segments,
        nested=selector.NESTED,
    )


def time_ticks(start: float, end: float) -> np.ndarray:
    """Returns at most ten round times from `start` to `end` seconds, to label a time axis."""
    steps = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 18_000, 36_000]
    step = next((s for s in steps if (end - start) / s <= 10), steps[-1])
    return np.arange(step * np.ceil(start / step), end, step)
