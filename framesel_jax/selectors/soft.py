"""`soft_select`: the differentiable form of any selector that has one."""

import functools

import jax
from jax import Array
from jax.typing import ArrayLike

from framesel_jax.core.timeline import Timeline
from framesel_jax.errors import InputError, check_budget
from framesel_jax.selectors.base import Selector, per_frame, run_padded
from framesel_jax.selectors.function import as_selector


def soft_select(
    selector: Selector, timeline: Timeline, budget: int, temperature: ArrayLike = 0.1
) -> Array:
    """[N] selection weights in [0, 1] that sum to about min(budget, length).

    They are differentiable in the scores, the features and the selector's continuous fields, and
    tend to 1 on the hard selection and 0 elsewhere as `temperature` falls. Frames that tie
    exactly share their weight.
    """
    if not isinstance(temperature, jax.Array) and not temperature > 0:  # type: ignore[operator]
        raise InputError(f"temperature must be above 0, got {temperature}")
    weights = run_padded(_soft, as_selector(selector), timeline, check_budget(budget), temperature)
    return per_frame(weights, timeline)


@functools.partial(jax.jit, static_argnums=2)
def _soft(selector: Selector, timeline: Timeline, budget: int, temperature: Array) -> Array:
    return selector.soft(timeline, budget, temperature)
