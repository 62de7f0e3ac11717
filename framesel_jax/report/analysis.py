"""What the picture and the page both show about a selection."""

from typing import NamedTuple

import numpy as np

from framesel_jax.pipeline.keyframes import Keyframes
from framesel_jax.selectors.wfs import WFS


class Segment(NamedTuple):
    """A WFS-SB segment, from `start` to `end` seconds."""

    start: float
    end: float
    importance: float
    budget: int
    picked: int


class Analysis(NamedTuple):
    """The curve (`times`, `relevance`), its height at each pick, and WFS-SB's working, if any."""

    title: str
    subtitle: str
    times: np.ndarray
    relevance: np.ndarray
    heights: np.ndarray
    change: np.ndarray | None
    segments: list[Segment]


def analyse(keyframes: Keyframes) -> Analysis:
    """Runs the selector's stages again on what it saw."""
    timeline, video = keyframes.timeline, keyframes.video
    times, change, segments = video.times[keyframes.candidates], None, []
    if isinstance(wfs := keyframes.selector, WFS):
        change, plan = np.asarray(wfs.change(timeline)), wfs.plan(timeline, len(keyframes))
        edges = [*times[np.unique(plan.segment, return_index=True)[1]], video.duration]
        counts = np.histogram(keyframes.times, edges)[0]
        segments = [*map(Segment, edges, edges[1:], plan.importance, plan.quota, counts)]
    facts = [video.path.name if video.path else None, keyframes.method, keyframes.scorer]
    subtitle = " · ".join(filter(None, [*facts, f"{len(keyframes)} of {len(video):,} frames"]))
    heights = np.interp(keyframes.times, times, timeline.scores)
    return Analysis(keyframes.title, subtitle, times, timeline.scores, heights, change, segments)


def time_ticks(duration: float) -> np.ndarray:
    """At most ten round times from 0 to `duration` seconds."""
    steps = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 18_000, 36_000]
    return np.arange(0, duration, next((s for s in steps if duration / s <= 10), steps[-1]))
