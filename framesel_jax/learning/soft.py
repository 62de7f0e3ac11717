"""Runs the soft form of a selector, which gives differentiable weights in place of picks."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from framesel_jax.core import relaxed
from framesel_jax.core.timeline import Timeline
from framesel_jax.selectors import padded
from framesel_jax.selectors.base import Selector, select_fused
from framesel_jax.selectors.function import as_selector
from framesel_jax.selectors.origin import label
from framesel_jax.selectors.protocols import HasSoftForm
from framesel_jax.support.errors import InputError, check_budget


def soft_select(
    selector: Selector,
    timeline: Timeline,
    budget: int,
    temperature: ArrayLike = 0.1,
    *,
    straight_through: bool = False,
) -> Array:
    """Returns a selection weight in [0, 1] for each frame, [N]. They sum to min(budget, length).

    The weights are differentiable in the scores, the features and the selector's continuous fields.
    As `temperature` falls, they tend to 1 on the frames that the selector picks and to 0 elsewhere.
    Frames that tie exactly share their weight. With `straight_through`, the values are the hard
    selection itself, and the gradient is that of the soft weights.
    """
    if not isinstance(temperature, jax.Array) and not temperature > 0:  # type: ignore[operator]
        raise InputError(f"temperature must be above 0, got {temperature}")
    selector, budget = as_selector(selector), check_budget(budget)
    if not isinstance(selector, HasSoftForm):
        raise InputError(
            f"the selector {label(selector)} has no soft form; "
            "define soft(timeline, budget, temperature)"
        )
    weights = padded.run(_soft_form(budget, straight_through), selector, timeline, temperature)
    return padded.resized(weights, timeline.size)


@functools.cache
def _soft_form(budget: int, straight_through: bool) -> Callable[..., Array]:
    """Returns a function that computes a selector's differentiable frame weights for `budget`.

    The function takes a selector, a timeline and a temperature, and returns weights [N]. With
    `straight_through`, their values are the hard picks, 0 or 1, while their gradient stays that of
    the soft weights. The function is cached, so that equal arguments share one compiled program.
    """

    def soft(selector: Any, timeline: Timeline, temperature: Array) -> Array:
        timeline = selector.fusion(timeline) if selector.fusion else timeline
        weights = selector.soft(timeline, budget, jnp.float32(temperature))
        count = jnp.minimum(budget, timeline.length)
        weights = relaxed.with_total(weights.astype(jnp.float32), timeline.valid, count)
        if straight_through:
            indices = select_fused(selector, timeline, budget).indices
            picked = (indices[:, None] == jnp.arange(timeline.size)).any(0)
            weights = picked + (weights - jax.lax.stop_gradient(weights))
        return jnp.where(timeline.is_usable(), weights, jnp.nan)

    return soft
