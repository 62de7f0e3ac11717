"""Helpers for code that takes both NumPy's and JAX's arrays."""

from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from framesel_jax.support.errors import InputError

# An array on the host, on a device or under a trace.
Values = np.ndarray | jax.Array


Arrays = dict[str, np.ndarray]


def is_traced(tree: Any) -> bool:
    """Returns whether any leaf of `tree` is a JAX tracer, as under `jit`, `vmap` and `grad`."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))


def array_library(tree: Any) -> ModuleType:
    """Returns `jax.numpy` if `tree` is traced, and otherwise NumPy, which needs no compilation."""
    return jnp if is_traced(tree) else np


def checked(values: Any, shape: tuple[int, ...], source: str, spare_axes: int = 0) -> np.ndarray:
    """Returns `values`, the result of a user's function or model, as a float32 NumPy array.

    It raises an `InputError` unless they are finite and have `shape`, followed by at most
    `spare_axes` further axes. `source` names the user's code in the error's message.
    """
    if hasattr(values, "detach"):  # A PyTorch tensor, perhaps on a GPU or in a graph.
        values = values.detach().float().cpu()
    try:
        array = np.asarray(values, np.float32)
    except (TypeError, ValueError) as error:
        raise InputError(f"{source} must return an array of numbers: {error}") from None
    if array.shape[: len(shape)] != shape or array.ndim > len(shape) + spare_axes:
        wanted = f"{list(shape)} or one more axis" if spare_axes else list(shape)
        raise InputError(f"{source} must return the shape {wanted}, got {list(array.shape)}")
    if not np.isfinite(array).all():
        raise InputError(f"{source} returned NaN or infinity")
    return array


def is_several(query: object) -> bool:
    """Returns whether `query` is a collection of queries, rather than one text or image."""
    if isinstance(query, np.ndarray):
        return query.ndim == 4 or query.dtype.kind in "OU"
    return hasattr(query, "__iter__") and not isinstance(query, str | bytes)


def as_list(queries: Any) -> list[Any]:
    """Returns one query or a collection of queries as a list."""
    return list(queries) if is_several(queries) else [queries]
