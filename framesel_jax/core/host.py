"""Calling a user's function from traced code, even if JAX cannot trace it."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from framesel_jax.errors import InputError


def signal(function: Callable[[Any, Any], Any], scores: Array, length: Array) -> Array:
    """[N] `function(scores, length)`. NumPy and SciPy code gets the real frames, on the host."""

    def on_host(scores: Any, length: Any) -> np.ndarray:
        real = np.asarray(scores)[: int(length)]
        found = _shaped(np.asarray(function(real, len(real)), np.float32), real)
        return np.pad(found, (0, len(scores) - len(real)))

    try:
        found = jnp.asarray(function(scores, length))
    except Exception:  # They refuse a tracer in many ways. A real bug shows again on the host.
        shape = jax.ShapeDtypeStruct(scores.shape, jnp.float32)
        scores = jax.lax.stop_gradient(scores)
        found = jax.pure_callback(on_host, shape, scores, length, vmap_method="sequential")
    return _shaped(found, scores)


def _shaped(found: Any, scores: Any) -> Any:
    if found.shape != scores.shape:
        raise InputError(
            f"a signal must have the shape of the scores, {list(scores.shape)}; "
            f"got {list(found.shape)}"
        )
    return found
