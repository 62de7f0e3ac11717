"""Frozen dataclasses that are pytrees."""

import dataclasses
import re
from collections.abc import Hashable, Iterable
from typing import Any, ClassVar, Self, dataclass_transform

import jax

# A field declared as any of these holds numbers that JAX may trace.
_NUMERIC = re.compile(r"\b(float|Any|Array|ArrayLike|ndarray)\b")


@dataclass_transform(frozen_default=True)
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
        """`replace` without validation, for batches and for values that are known to be sound."""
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
