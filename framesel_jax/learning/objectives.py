"""Differentiable losses for a batch of labelled curves: of the boundaries, or of the picks."""

import jax
import jax.numpy as jnp
from jax import Array

from framesel_jax.core import masked
from framesel_jax.learning.data import Curves
from framesel_jax.learning.soft import soft_select
from framesel_jax.selectors import metrics
from framesel_jax.selectors.base import Selector
from framesel_jax.selectors.wfs import WFS

# A boundary matches the edge of an evidence span if it is within this many samples.
TOLERANCE = 2
BOUNDARY_TEMPERATURE, FRAME_TEMPERATURE = 0.2, 0.1
# The weight of recall in the "ukss" loss. UKSS alone would give up whole scenes for precision.
RECALL_WEIGHT = 2.0


def boundary_loss(wfs: WFS, curves: Curves) -> Array:
    """Returns a training loss that is low if the boundaries of `wfs` match the labelled evidence.

    The true boundaries are the starts and ends of the evidence spans in `curves`. The loss is minus
    the sum of two terms. One is a differentiable F1 score of the boundaries, pooled over the batch.
    The other is the mean share of the energy of WFS-SB's wavelet change signal that lies near a
    true boundary, which gives a gradient even where the signal has no peak nearby yet.
    """

    def one_curve(curve: Curves) -> tuple[Array, ...]:
        timeline = curve.timelines
        real = ~jnp.isnan(curve.edges)
        edges = jnp.where(real, curve.edges, -1e6)[:, None]
        cuts, gates = wfs.soft_boundaries(timeline, BOUNDARY_TEMPERATURE)
        matched = jnp.where(jnp.abs(cuts - edges) <= TOLERANCE, gates, 0).max(axis=1).sum()
        energy = wfs.change(timeline) ** 2
        near = (jnp.abs(jnp.arange(timeline.size) - edges) <= TOLERANCE).any(axis=0)
        return matched, gates.sum() + real.sum(), (near * energy).sum() / (energy.sum() + 1e-9)

    matched, total, on_edges = jax.vmap(one_curve)(curves)
    return -2 * matched.sum() / (total.sum() + 1e-9) - on_edges.mean()


def frame_loss(selector: Selector, curves: Curves, budget: int, objective: str) -> Array:
    """Returns a loss that falls as the selector's soft picks come to cover the evidence spans.

    For the `objective` "recall", it is minus a smooth evidence recall. For "ukss", it is minus the
    sum of a smooth log UKSS and `RECALL_WEIGHT` times that recall. Either is averaged over the
    batch.

    The soft picks are the differentiable weights that `selector` gives the frames of each labelled
    curve in `curves`, when asked for `budget` frames.
    """

    def one_curve(curve: Curves) -> Array:
        timeline = curve.timelines
        weights = soft_select(selector, timeline, budget, FRAME_TEMPERATURE)
        inside, lengths, real = metrics.scene_members(
            timeline.clean("times"), curve.spans, curve.scenes
        )
        missed = jnp.prod(1 - inside * weights, axis=1)
        recall = masked.mean(1 - missed, real)
        if objective == "recall":
            return recall
        picks, hits = (inside * weights).sum(1), (inside.any(0) * weights).sum()
        due = metrics.due_picks(jax.lax.stop_gradient(hits), lengths, real)
        served = masked.mean(jax.nn.sigmoid(4 * (picks - due + 0.5)), real)
        product = hits / weights.sum() * served * metrics.spread(picks + 1e-3 * real, lengths, real)
        return jnp.log(product + 1e-3) / 3 + RECALL_WEIGHT * recall

    return -jax.vmap(one_curve)(curves).mean()
