"""Frozen dataclasses that are pytrees."""

import dataclasses
import numbers
import re
from collections.abc import Hashable, Iterable
from types import ModuleType
from typing import Any, ClassVar, Self, dataclass_transform

import jax
import jax.numpy as jnp
import numpy as np

from framesel_jax.errors import InputError

# An array on the host, on a device or under a trace.
Values = np.ndarray | jax.Array
Arrays = dict[str, np.ndarray]
# A field declared as any of these holds numbers that JAX may trace.
_NUMERIC = re.compile(r"\b(float|Any|Array|ArrayLike|ndarray)\b")


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
class PyTree:
    """Subclasses become frozen dataclasses registered with JAX.

    Floats, arrays and other pytrees are leaves. Whole numbers, strings, switches and plain
    callables are part of the structure, so one field can hold a name (`"db4"`) or trainable arrays.
    """

    # Each field's declared type, as text: annotations may be postponed.
    DECLARED: ClassVar[dict[str, str]]
    _NUMERIC_FIELDS: ClassVar[set[str]]

    def __init_subclass__(cls) -> None:
        fields = dataclasses.fields(dataclasses.dataclass(frozen=True)(cls))  # type: ignore[arg-type]
        cls.DECLARED = {field.name: str(field.type) for field in fields}
        cls._NUMERIC_FIELDS = {name for name, kind in cls.DECLARED.items() if _NUMERIC.search(kind)}
        jax.tree_util.register_pytree_with_keys(cls, cls._flatten, cls._unflatten)

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed."""
        return dataclasses.replace(self, **changes)  # type: ignore[type-var]

    def unchecked(self, **changes: Any) -> Self:
        """`replace` without validation, for batches and for values that are known to be valid."""
        tree = object.__new__(type(self))
        vars(tree).update(vars(self), **changes)
        return tree

    def _is_static(self, name: str, value: object) -> bool:
        if isinstance(value, PyTree):
            return False
        if isinstance(value, str | bool):
            return True
        if callable(value):
            return jax.tree_util.all_leaves([value])
        return name not in self._NUMERIC_FIELDS and isinstance(value, Hashable)

    def _flatten(self) -> tuple[list[tuple[Any, Any]], tuple[Any, ...]]:
        children, static = {}, []
        for name in self.DECLARED:
            value = vars(self)[name]
            if self._is_static(name, value):
                static.append((name, value))
            else:
                children[name] = value
        keyed = [(jax.tree_util.GetAttrKey(name), value) for name, value in children.items()]
        return keyed, (tuple(children), tuple(static))

    @classmethod
    def _unflatten(cls, structure: Any, children: Iterable[Any]) -> Self:
        # JAX rebuilds trees around placeholders and batches, which must skip validation.
        names, static = structure
        tree = object.__new__(cls)
        vars(tree).update(static)
        vars(tree).update(zip(names, children, strict=True))
        return tree


def is_traced(tree: Any) -> bool:
    """Whether any leaf is abstract, as it is under `jit`, `vmap` and `grad`."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))


def array_library(tree: Any) -> ModuleType:
    """`jax.numpy` under a trace, and otherwise NumPy, which compiles nothing for a new length."""
    return jnp if is_traced(tree) else np


def checked_like(
    default: Any, value: Any, name: str, limits: tuple[float, float] | None = None
) -> Any:
    """`value` as the kind of thing that the parameter's `default` is, or a refusal."""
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
    # Always a Python float, so that 1 and 0.5 share one compilation.
    whole = isinstance(default, int) and float(value).is_integer()
    return int(float(value)) if whole else float(value)
