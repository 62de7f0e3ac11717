"""Checks the arguments of the public core functions, as far as tracing allows."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from framesel_jax.core import masked
from framesel_jax.support.errors import InputError


def curve(name: str, values: ArrayLike, length: ArrayLike | None = None) -> Array:
    """Checks an argument that holds one number per frame, and returns it as a float array [N].

    It raises `InputError` if `values` is not one-dimensional, or if `length`, the number of frames
    before the padding, is not a single number from 0 to N. `name` is what the error message calls
    the argument.
    """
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
    """Checks an argument that holds one score per frame, and returns it as a float array [N].

    `length` is the number of frames before the padding, or None if there is no padding. It raises
    `InputError` if `values` is not one-dimensional, if `length` is not a single number from 0 to N,
    or if a frame before the padding is NaN, which could not be ranked. Values that JAX is tracing
    are checked only for their shape. `name` is what the error message calls the argument.
    """
    values = curve(name, values, length)
    if _is_known(values, length):
        real = len(values) if length is None else int(np.asarray(length))
        if np.isnan(np.asarray(values)[:real]).any():
            raise InputError(f"{name} holds NaN at a frame that is not padding")
    return values


def features(values: ArrayLike | None, size: int) -> Array | None:
    """Checks that `values` holds an embedding for each of `size` frames, and returns the array.

    It raises `InputError` unless the shape is [size, D]. None is returned unchanged.
    """
    if values is None:
        return None
    values = jnp.asarray(values)
    if values.ndim != 2 or len(values) != size:
        raise InputError(f"features must be [{size}, D], got {list(values.shape)}")
    return values


def _is_known(*values: object) -> bool:
    return not any(isinstance(value, jax.core.Tracer) for value in values)
