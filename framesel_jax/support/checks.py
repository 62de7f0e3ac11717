"""Checks a user's value for a parameter against the type of that parameter's default."""

import numbers
from typing import Any

import jax
import numpy as np

from framesel_jax.support.errors import InputError


def checked_like(
    default: Any, value: Any, name: str, limits: tuple[float, float] | None = None
) -> Any:
    """Returns `value` converted to the type of the parameter's `default`, or refuses it.

    Booleans, numbers and tuples of floats are checked, and numbers must lie within the inclusive
    `limits`. JAX arrays, and values for any other type of default, are returned unchanged. `name`
    is for error messages.
    """
    if isinstance(value, jax.Array):
        return value
    if isinstance(default, tuple) and default and all(isinstance(x, float) for x in default):
        if not hasattr(value, "__len__") or len(value) != len(default):
            raise InputError(f"{name} must be {len(default)} numbers, got {value!r}")
        return tuple(checked_like(0.0, item, name, limits) for item in value)
    if isinstance(default, bool):
        if not isinstance(value, bool):
            raise InputError(f"{name} must be true or false, got {value!r}")
        return value
    if not isinstance(default, int | float):
        return value
    value = value.item() if isinstance(value, np.ndarray) and not value.ndim else value
    if not isinstance(value, numbers.Real) or not np.isfinite(float(value)):
        raise InputError(f"{name} must be a finite number, got {value!r}")
    low, high = limits or (-np.inf, np.inf)
    if not low <= float(value) <= high:
        raise InputError(f"{name} must be between {low:g} and {high:g}, got {value}")
    # A float parameter always gets a Python float, so that 1 and 0.5 share one compilation.
    whole = isinstance(default, int) and float(value).is_integer()
    return int(float(value)) if whole else float(value)
