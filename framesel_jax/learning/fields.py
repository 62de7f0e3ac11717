"""Exposes chosen parameters of a selector to an optimiser, and keeps them within their ranges."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from framesel_jax.core.wavelets import Wavelet
from framesel_jax.selectors.base import Kind
from framesel_jax.selectors.parameters import (
    method_fields,
    no_parameter,
    parameters_of,
    with_parameters,
)
from framesel_jax.support.errors import InputError


def trainable(
    selector: Kind, *names: str
) -> tuple[dict[str, Any], Callable[[Mapping[str, Any]], Kind]]:
    """Returns the parameters `names` of `selector` as a dict to optimise, and a function `build`.

    `build(params)` returns `selector` with those values, and with its other parameters unchanged.
    Any values give a valid selector: a number outside its range is reflected back into it. Unlike
    clipping, that never makes the gradient zero.
    """
    known, params = parameters_of(selector), {}
    for name in names:
        if name not in known:
            raise no_parameter(selector, name)
        value = known[name]
        if name == "wavelet" and isinstance(value, str):
            value = Wavelet.from_name(value)
        leaves = jax.tree.leaves(value)
        if not leaves or not all(np.asarray(leaf).dtype.kind == "f" for leaf in leaves):
            raise InputError(f"{name} holds something other than floats, so it cannot train")
        params[name] = jax.tree.map(jnp.float32, value)
    channel_weights = parameters_of(selector).keys() - method_fields(selector).keys()
    weight_ranges = dict.fromkeys(channel_weights, (0, math.inf))
    ranges = {**weight_ranges, **selector.RANGES, **getattr(selector, "TRAINING_RANGES", {})}

    def build(values: Mapping[str, Any]) -> Kind:
        def within(name: str) -> Any:
            low, high = ranges.get(name, (-math.inf, math.inf))
            return jax.tree.map(lambda leaf: _reflected(leaf, low, high), values[name])

        return with_parameters(selector, {name: within(name) for name in values})

    return params, build


def _reflected(value: Array, low: float, high: float) -> Array:
    """Folds `value` into [low, high] by mirroring it at the limits, which may be infinite."""
    if math.isfinite(high - low):
        folded = low + jnp.abs((value - high) % (2 * (high - low)) - (high - low))
        return jnp.where((value >= low) & (value <= high), value, jnp.clip(folded, low, high))
    value = jnp.where(value < low, 2 * low - value, value) if math.isfinite(low) else value
    return jnp.where(value > high, 2 * high - value, value) if math.isfinite(high) else value
