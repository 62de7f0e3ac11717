"""Reductions and spacing rules that ignore padding, even when it holds NaN."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from framesel_jax.support.arrays import Values, array_library

# Accelerators default to TF32 or bfloat16 products, which move peaks.
EXACT = jax.lax.Precision.HIGHEST


def as_floats(values: ArrayLike) -> Array:
    """Returns `values` as an array of at least float32."""
    array = jnp.asarray(values)
    return array.astype(jnp.promote_types(array.dtype, jnp.float32))


def real_frames(size: int, length: ArrayLike | None) -> Array:
    """Returns [size] bool, true for the first `length` positions, or for all if that is None."""
    return jnp.arange(size) < (size if length is None else length)


def mean(values: Array, mask: Array) -> Array:
    """Mean of `values` [N] where `mask` [N] holds; 0 if it holds nowhere."""
    return jnp.where(mask, values, 0).sum() / jnp.maximum(mask.sum(), 1)


def variance(values: Array, mask: Array) -> Array:
    """Population variance of `values` [N] where `mask` [N] holds."""
    return mean(jnp.where(mask, values - mean(values, mask), 0) ** 2, mask)


def highest(values: Array, mask: Array) -> Array:
    """Largest masked value; -inf if there is none."""
    return jnp.where(mask, values, -jnp.inf).max()


def lowest(values: Array, mask: Array) -> Array:
    """Smallest masked value; inf if there is none."""
    return jnp.where(mask, values, jnp.inf).min()


def argmax(values: Array, mask: Array) -> Array:
    """Earliest position of the largest masked value; N if there is none."""
    size = values.shape[0]
    # Two plain reductions vectorise on a CPU; `jnp.argmax` does not.
    return jnp.where(mask & (values == highest(values, mask)), jnp.arange(size), size).min()


def sqrt(values: Array) -> Array:
    """Square root whose gradient at 0 is 0, not infinite."""
    return jnp.where(values > 0, jnp.sqrt(jnp.where(values > 0, values, 1)), 0)


def min_max(values: Values, mask: Values | bool = True) -> Any:
    """`values` [N, ...] scaled to [0, 1] over the mask; 0 outside it, or if they are constant."""
    xp = array_library((values, mask))
    low = xp.where(mask, values, xp.inf).min(axis=0)
    span = xp.where(mask, values, -xp.inf).max(axis=0) - low
    return xp.where(mask, values - low, 0) / xp.where(span > 0, span, 1)


def inverse_length(rows: Array) -> Array:
    """1 / L2 norm of each of `rows` [..., D]; 0 for an all-zero row."""
    squared = (rows * rows).sum(-1)
    return jnp.where(squared > 0, jax.lax.rsqrt(jnp.where(squared > 0, squared, 1)), 0)


def unit(rows: Array) -> Array:
    """`rows` [..., D] scaled to unit length; an all-zero row stays zero."""
    rows = rows.astype(jnp.float32)
    return rows * inverse_length(rows)[..., None]


def even_points(points: Array, length: ArrayLike, count: ArrayLike) -> Array:
    """The entries `points` of `floor(linspace(0, length - 1, count))`, exactly."""
    last, steps = jnp.asarray(length) - 1, jnp.maximum(jnp.asarray(count) - 1, 1)
    return points * (last // steps) + points * (last % steps) // steps  # Split, to fit in int32.


def evenly_spaced(offsets: Array, length: ArrayLike, count: ArrayLike) -> Array:
    """Whether each offset is among `floor(linspace(0, length - 1, count))`, for count <= length."""
    last, steps = jnp.asarray(length) - 1, jnp.maximum(jnp.asarray(count) - 1, 1)
    # Only the points next to this estimate can land on the offset.
    nearest = jnp.round(offsets * (steps / jnp.maximum(last, 1))).astype(jnp.int32)
    hit = jnp.zeros(offsets.shape, bool)
    for point in (nearest, nearest + 1):
        hit |= (even_points(point, length, count) == offsets) & (point < count)
    return hit & (offsets >= 0)


def neighbours(marked: Array) -> tuple[Array, Array]:
    """The nearest marked position strictly before (or -1) and after (or N) each of N positions."""
    size = marked.shape[0]
    positions = jnp.arange(size)
    before = jax.lax.cummax(jnp.where(marked, positions, -1))
    after = jax.lax.cummin(jnp.where(marked, positions, size), reverse=True)
    return jnp.append(-1, before[:-1]), jnp.append(after[1:], size)
