"""Holds labelled relevance curves as padded arrays, and evaluates a selector on them."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from framesel_jax.core.timeline import Timeline
from framesel_jax.selectors import batching, metrics
from framesel_jax.selectors.base import Selector
from framesel_jax.selectors.wfs import WFS


class Curves(NamedTuple):
    """A batch of B relevance curves, each with up to S labelled evidence spans.

    This is the data on which a selector is trained and evaluated. Each curve belongs to one
    question about one video, and its spans are the stretches of time that hold the answer.

    Attributes:
      timelines: the curves' timelines, padded and stacked along a leading axis.
      spans: [B, S, 2] the start and end of each span in seconds, or NaN for unused rows.
      durations: [B] the length of each video in seconds.
      edges: [B, 2S] the positions of the spans' starts and ends in samples, padded with NaN.
      scenes: [B, S] the scene number of each span. Spans that share a number show the same thing,
        so any one of them is enough.
    """

    timelines: Timeline
    spans: np.ndarray
    durations: np.ndarray
    edges: np.ndarray
    scenes: np.ndarray

    def take(self, rows: np.ndarray) -> "Curves":
        """Returns a batch of only the curves at the indices `rows`."""
        return Curves(*jax.tree.map(lambda array: array[rows], self))


@jax.jit
def boundary_f1(wfs: WFS, curves: Curves) -> jax.Array:
    """Returns how well the segment boundaries that `wfs` finds match the labelled evidence spans.

    The result is an F1 score, in which the true boundaries are the starts and ends of the spans.
    Matches are counted over all of `curves` together.
    """
    return metrics.boundary_f1(batching.map_axis(wfs.boundaries, curves.timelines), curves.edges)


def evaluate(selector: Selector, curves: Curves, budget: int = 8) -> dict[str, float]:
    """Picks `budget` frames from each labelled curve with `selector`, and returns metrics by name.

    "recall" is the mean share of the labelled evidence scenes that get a pick, "coverage" is the
    mean of how well the picks cover the video's duration, and "ukss" is the geometric mean of UKSS.
    For a selector that finds segment boundaries, "f1" says how well they match the starts and ends
    of the labelled spans.
    """
    return {name: float(value) for name, value in _evaluate(selector, curves, budget).items()}


@functools.partial(jax.jit, static_argnums=2)
def _evaluate(selector: Selector, curves: Curves, budget: int) -> dict[str, jax.Array]:
    indices = batching.map_axis(
        lambda timeline: selector(timeline, budget).indices, curves.timelines
    )
    seconds = metrics.picked_times(indices, curves.timelines.times)
    figures = {
        "recall": metrics.evidence_recall(seconds, curves.spans, curves.scenes).mean(),
        "ukss": jnp.exp(jnp.log(metrics.ukss(seconds, curves.spans, curves.scenes)).mean()),
        "coverage": metrics.coverage(seconds, curves.durations).mean(),
    }
    if hasattr(selector, "boundaries"):
        figures["f1"] = boundary_f1(selector, curves)
    return figures
