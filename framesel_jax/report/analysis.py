"""What the picture and the page both show about a selection."""

from typing import Any, NamedTuple

import numpy as np

from framesel_jax.core.timeline import Timeline
from framesel_jax.evidence.base import checked
from framesel_jax.selectors.base import Selector
from framesel_jax.video.source import VideoSource


class Segment(NamedTuple):
    """A part of the video, from `start` to `end` seconds."""

    start: float
    end: float
    importance: float
    budget: int
    picked: int


class Analysis(NamedTuple):
    """A selection as it is shown.

    Attributes:
      selection: `Keyframes.to_dict()`.
      times: [N] the candidates' seconds.
      relevance: [N] what the selector was given.
      heights: [K] the relevance at each pick.
      curves: further curves [N] by title, from the selector's working.
      nested: whether a smaller budget would give the first picks.
    """

    title: str
    subtitle: str
    selection: dict[str, Any]
    video: VideoSource
    times: np.ndarray
    relevance: np.ndarray
    heights: np.ndarray
    curves: dict[str, np.ndarray]
    segments: list[Segment]
    nested: bool

    @property
    def frames(self) -> list[dict[str, Any]]:
        """Each pick's `index`, `time`, `score` and `rank`, in time order."""
        return list(self.selection["frames"])


def analyse(
    title: str,
    selection: dict[str, Any],
    video: VideoSource,
    selector: Selector,
    timeline: Timeline,
    candidates: np.ndarray,
) -> Analysis:
    """Asks the selector for its working on what it saw."""
    times = video.times[candidates]
    picked = video.times[[frame["index"] for frame in selection["frames"]]]
    working = selector.explain(timeline, len(picked))
    source = f"{selector.label}.explain"
    curves = {name: checked(curve, times.shape, source) for name, curve in working.curves.items()}
    edges = [*(times[part.start] for part in working.segments), video.duration]
    segments = [
        Segment(
            start, end, part.importance, part.budget, ((picked >= start) & (picked < end)).sum()
        )
        for part, start, end in zip(working.segments, edges, edges[1:], strict=False)
    ]
    facts = [video.path.name if video.path else None, selection["method"], selection["scorer"]]
    subtitle = " · ".join(filter(None, [*facts, f"{len(picked)} of {len(video):,} frames"]))
    curve = (times, timeline.scores, np.interp(picked, times, timeline.scores))
    return Analysis(title, subtitle, selection, video, *curve, curves, segments, selector.NESTED)


def time_ticks(duration: float) -> np.ndarray:
    """At most ten round times from 0 to `duration` seconds."""
    steps = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 18_000, 36_000]
    return np.arange(0, duration, next((s for s in steps if duration / s <= 10), steps[-1]))
