"""A base class for frozen dataclasses that JAX can trace."""

import dataclasses
import functools
import typing
from collections.abc import Hashable, Iterable
from typing import Any, Self, dataclass_transform

import jax
import numpy as np

# The attribute in which a pytree that JAX has rebuilt records which of its fields are static.
DECIDED = "_is_static"


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
class PyTree:
    """A base class that makes each subclass a frozen dataclass and registers it as a JAX pytree.

    Timelines and selectors derive from it, so that they can pass through `jit`, `vmap` and `grad`.
    JAX traces a field whose value consists of floats or arrays. It traces whole numbers only if the
    field's annotation allows floats or arrays. Any other value, such as a string or a function, is
    static: a constant of the compiled program. So one field can hold either a name such as "db4" or
    trainable arrays. To decide for yourself, declare the field with
    `flax.struct.field(pytree_node=...)`.
    """

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(frozen=True)(cls)
        jax.tree_util.register_pytree_with_keys(cls, cls._flatten, cls._unflatten)

    def replace(self, **changes: Any) -> Self:
        """Returns a copy with some fields changed."""
        return dataclasses.replace(self, **changes)  # type: ignore[type-var]

    def _set(self, **values: Any) -> None:
        """Sets fields although the dataclass is frozen. Use it only during construction."""
        for name, value in values.items():
            object.__setattr__(self, name, value)

    def _flatten(self) -> tuple[list[tuple[Any, Any]], tuple[Any, ...]]:
        decided, traced, static = getattr(self, DECIDED, {}), {}, []
        for field in fields_of(self):
            value = getattr(self, field.name)
            if decided[field.name] if decided else _is_static(type(self), field, value):
                static.append((field.name, value))
            else:
                traced[field.name] = value
        keyed = [(jax.tree_util.GetAttrKey(name), value) for name, value in traced.items()]
        return keyed, (tuple(traced), tuple(static))

    @classmethod
    def _unflatten(cls, structure: Any, children: Iterable[Any]) -> Self:
        # JAX rebuilds trees around batches and placeholders, such as the axis numbers of `vmap`.
        # Those must skip validation, and must stay leaves whatever their type.
        names, static = structure
        decided = dict.fromkeys(names, False) | {name: True for name, _ in static}
        tree = object.__new__(cls)
        tree._set(**dict(static), **dict(zip(names, children, strict=True)), **{DECIDED: decided})
        return tree


def fields_of(tree: PyTree) -> tuple[dataclasses.Field[Any], ...]:
    """Returns the fields that the class of `tree` declares."""
    return dataclasses.fields(tree)  # type: ignore[arg-type]


def is_declared(field: dataclasses.Field[Any], kind: type) -> bool:
    """Returns whether `field` is annotated as exactly `kind`, either as a type or as a string."""
    return field.type in (kind, kind.__name__)


@functools.cache
def holds_floats(owner: type, name: str) -> bool:
    """Returns whether the type annotation of the field `name` of the class `owner` allows floats.

    That is true if it mentions `float` or a JAX or NumPy array type anywhere, as in `float | None`.
    """

    def mentions_floats(hint: Any) -> bool:
        is_array = isinstance(hint, type) and issubclass(hint, jax.Array | np.ndarray)
        parts = (*typing.get_args(hint), *filter(None, [typing.get_origin(hint)]))
        return hint is float or is_array or any(map(mentions_floats, parts))

    try:
        return mentions_floats(typing.get_type_hints(owner)[name])
    except NameError:  # An annotation names something that is imported only for type checking.
        return is_declared(owner.__dataclass_fields__[name], float)  # type: ignore[attr-defined]


def _is_static(owner: type, field: dataclasses.Field[Any], value: object) -> bool:
    if "pytree_node" in field.metadata:
        return not field.metadata["pytree_node"]
    if isinstance(value, PyTree) or not isinstance(value, Hashable):
        return False
    leaves = jax.tree.leaves(value)
    if leaves and all(type(leaf) is int for leaf in leaves):
        return not holds_floats(owner, field.name)
    continuous = [isinstance(leaf, float) or _is_array(leaf) for leaf in leaves]
    # A tuple such as (1, 0.5) is traced as a whole, but one that also holds text cannot be.
    whole = [isinstance(leaf, int) for leaf in leaves]
    return not any(continuous) or sum(continuous) + sum(whole) < len(leaves)


def _is_array(value: object) -> bool:
    # A type such as `np.float32` has these attributes too, as have NumPy's strings and bools.
    is_other = isinstance(value, type | str | np.bool_)
    return hasattr(value, "shape") and hasattr(value, "dtype") and not is_other
