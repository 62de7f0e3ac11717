"""Checks the arguments of the public core functions, as far as tracing allows."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from framesel_jax.core import masked
from framesel_jax.support.errors import InputError


def curve(name: str, values: ArrayLike, length: ArrayLike | None = None) -> Array:
    """Returns `values` as floats [N]. Refuses any other shape, or a `length` that does not fit."""
    values = masked.as_floats(values)
    if values.ndim != 1:
        raise InputError(f"{name} must be [N], got {list(values.shape)}; use jax.vmap for a batch")
    if length is not None and np.ndim(length):
        raise InputError(
            f"length is the number of real frames, got an array {list(np.shape(length))}"
        )
    if length is not None and _is_known(length) and not 0 <= np.asarray(length) <= len(values):
        raise InputError(f"length must be from 0 to {len(values)}, got {length}")
    return values


def scores(name: str, values: ArrayLike, length: ArrayLike | None) -> Array:
    """Works like `curve`, and also refuses NaN at a real frame, which could not be ranked."""
    values = curve(name, values, length)
    if _is_known(values, length):
        real = len(values) if length is None else int(np.asarray(length))
        if np.isnan(np.asarray(values)[:real]).any():
            raise InputError(f"{name} holds NaN at a frame that is not padding")
    return values


def features(values: ArrayLike | None, size: int) -> Array | None:
    """Returns the features of `size` frames as an array [N, D], or refuses another shape."""
    if values is None:
        return None
    values = jnp.asarray(values)
    if values.ndim != 2 or len(values) != size:
        raise InputError(f"features must be [{size}, D], got {list(values.shape)}")
    return values


def _is_known(*values: object) -> bool:
    return not any(isinstance(value, jax.core.Tracer) for value in values)
