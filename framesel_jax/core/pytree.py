"""Frozen dataclasses that are pytrees."""

import dataclasses
from collections.abc import Iterable
from typing import Any, Self, dataclass_transform

import jax


def _is_static(value: object) -> bool:
    return isinstance(value, str | bool) or (callable(value) and not isinstance(value, PyTree))


@dataclass_transform(frozen_default=True)
class PyTree:
    """Subclasses become frozen dataclasses registered with JAX.

    Numbers and arrays are leaves. Strings, switches and plain callables are part of the
    structure, so one field can hold a name (`"db4"`) or trainable arrays.
    """

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(frozen=True)(cls)
        jax.tree_util.register_pytree_with_keys(cls, cls._flatten, cls._unflatten)

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed."""
        return dataclasses.replace(self, **changes)  # type: ignore[type-var]

    def _flatten(self) -> tuple[list[tuple[Any, Any]], tuple[Any, ...]]:
        fields = vars(self)
        static = tuple((name, value) for name, value in fields.items() if _is_static(value))
        names = tuple(name for name, value in fields.items() if not _is_static(value))
        return [(jax.tree_util.GetAttrKey(name), fields[name]) for name in names], (names, static)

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
