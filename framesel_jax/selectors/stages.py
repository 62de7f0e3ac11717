"""A user's own stage inside a selector."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from framesel_jax.core.pytree import PyTree
from framesel_jax.errors import InputError


class Stage(PyTree):
    """A frozen pytree that defines `__call__`. Its float and array fields are leaves, and train."""


def shaped(result: Any, shape: tuple[int, ...], stage: str) -> Array:
    """A stage's `result` as float32, or a refusal."""
    array = jnp.asarray(result, jnp.float32)
    if array.shape != shape:
        raise InputError(
            f"the {stage} must return the shape {list(shape)}, got {list(array.shape)}"
        )
    return array
