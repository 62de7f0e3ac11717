"""Reductions and even spacing on padded arrays. Padding is ignored, even when it holds NaN."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from framesel_jax.support.arrays import Values, array_library

# The precision for matrix products. By default accelerators use TF32 or bfloat16, whose rounding
# moves the peaks of the change signal.
EXACT = jax.lax.Precision.HIGHEST


def as_floats(values: ArrayLike) -> Array:
    """Returns `values` as a JAX float array, promoting integers and narrow floats to float32."""
    array = jnp.asarray(values)
    return array.astype(jnp.promote_types(array.dtype, jnp.float32))


def real_frames(size: int, length: ArrayLike | None) -> Array:
    """Returns a mask [size] that is true for a video's `length` frames and false for its padding.

    The frames come first. If `length` is None, there is no padding and the mask is all true.
    """
    return jnp.arange(size) < (size if length is None else length)


def mean(values: Array, mask: Array) -> Array:
    """Returns the mean of `values` [N] where `mask` [N] is true, or 0 if it is true nowhere."""
    return jnp.where(mask, values, 0).sum() / jnp.maximum(mask.sum(), 1)


def variance(values: Array, mask: Array) -> Array:
    """Returns the population variance of `values` [N] where `mask` [N] is true."""
    return mean(jnp.where(mask, values - mean(values, mask), 0) ** 2, mask)


def highest(values: Array, mask: Array) -> Array:
    """Returns the largest of `values` where `mask` is true, or -inf if it is true nowhere."""
    return jnp.where(mask, values, -jnp.inf).max()


def lowest(values: Array, mask: Array) -> Array:
    """Returns the smallest of `values` where `mask` is true, or inf if it is true nowhere."""
    return jnp.where(mask, values, jnp.inf).min()


def argmax(values: Array, mask: Array) -> Array:
    """Returns the first position of the largest of `values` [N] where `mask` is true, or N.

    N means that the mask is true nowhere.
    """
    size = values.shape[0]
    # Two plain reductions vectorise on a CPU; `jnp.argmax` does not.
    return jnp.where(mask & (values == highest(values, mask)), jnp.arange(size), size).min()


def sqrt(values: Array) -> Array:
    """Returns the square root, with a gradient of 0 at 0 in place of an infinite one."""
    return jnp.where(values > 0, jnp.sqrt(jnp.where(values > 0, values, 1)), 0)


def min_max(values: Values, mask: Values | bool = True) -> Any:
    """Scales `values` [N, ...] along the first axis to between 0 and 1, where `mask` is true.

    The result is 0 outside the mask, and 0 everywhere if the values are constant.
    """
    xp = array_library((values, mask))
    low = xp.where(mask, values, xp.inf).min(axis=0)
    span = xp.where(mask, values, -xp.inf).max(axis=0) - low
    return xp.where(mask, values - low, 0) / xp.where(span > 0, span, 1)


def inverse_length(rows: Array) -> Array:
    """Returns 1 / the L2 norm of each of `rows` [..., D], or 0 for a row of zeros."""
    squared = (rows * rows).sum(-1)
    return jnp.where(squared > 0, jax.lax.rsqrt(jnp.where(squared > 0, squared, 1)), 0)


def unit(rows: Array) -> Array:
    """Returns `rows` [..., D] scaled to unit length, as float32. A row of zeros stays zero."""
    rows = rows.astype(jnp.float32)
    return rows * inverse_length(rows)[..., None]


def even_points(points: Array, length: ArrayLike, count: ArrayLike) -> Array:
    """Returns some of the `count` evenly spaced positions in a sequence of `length` frames.

    `points` says which ones, counting from 0. The result equals
    `floor(linspace(0, length - 1, count))[points]`, but is computed in exact integer arithmetic.
    """
    last, steps = jnp.asarray(length) - 1, jnp.maximum(jnp.asarray(count) - 1, 1)
    # The quotient and the remainder are multiplied separately, so that the products fit in int32.
    return points * (last // steps) + points * (last % steps) // steps


def evenly_spaced(offsets: Array, length: ArrayLike, count: ArrayLike) -> Array:
    """Returns whether uniform sampling of `count` out of `length` frames hits each of `offsets`.

    `offsets` are frame positions, and the sampled ones are `floor(linspace(0, length - 1, count))`.
    `count` must not exceed `length`.
    """
    last, steps = jnp.asarray(length) - 1, jnp.maximum(jnp.asarray(count) - 1, 1)
    # Only the points next to this estimate can land on the offset.
    nearest = jnp.round(offsets * (steps / jnp.maximum(last, 1))).astype(jnp.int32)
    hit = jnp.zeros(offsets.shape, bool)
    for point in (nearest, nearest + 1):
        hit |= (even_points(point, length, count) == offsets) & (point < count)
    return hit & (offsets >= 0)


def neighbours(marked: Array) -> tuple[Array, Array]:
    """Returns the nearest `marked` [N] position strictly before, and strictly after, each position.

    Both arrays are [N]. Where there is no such position, the first holds -1 and the second N.
    """
    size = marked.shape[0]
    positions = jnp.arange(size)
    before = jax.lax.cummax(jnp.where(marked, positions, -1))
    after = jax.lax.cummin(jnp.where(marked, positions, size), reverse=True)
    return jnp.append(-1, before[:-1]), jnp.append(after[1:], size)
