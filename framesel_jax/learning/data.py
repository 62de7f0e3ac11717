"""Labelled curves as padded arrays, and how well a selector does on them."""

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
    """B curves: stacked `timelines`, `spans` [B, S, 2] and `durations` [B] in seconds, and the
    spans' `edges` [B, 2S] in samples. Unused spans and edges are NaN.
    `scenes` [B, S] group the spans.
    """

    timelines: Timeline
    spans: np.ndarray
    durations: np.ndarray
    edges: np.ndarray
    scenes: np.ndarray

    def take(self, rows: np.ndarray) -> "Curves":
        """Only the given rows."""
        return Curves(*jax.tree.map(lambda array: array[rows], self))


@jax.jit
def boundary_f1(wfs: WFS, curves: Curves) -> jax.Array:
    """The pooled F1 of the hard boundaries."""
    return metrics.boundary_f1(batching.map_axis(wfs.boundaries, curves.timelines), curves.edges)


def evaluate(selector: Selector, curves: Curves, budget: int = 8) -> dict[str, float]:
    """The evidence recall, UKSS and coverage of the frames picked, and any boundaries' F1."""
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
