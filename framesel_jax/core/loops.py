"""JAX's loops and `cond`, in forms that also work inside a caller's `shard_map`.

Inside `shard_map`, every array's type records the mesh axes that it varies over, and a loop's state
must keep its type. This package's loops begin with constants, such as "nothing is picked", and end
with values that differ between devices. So these functions first mark the state as varying over the
same axes as the loop's result.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import jax
from jax import Array
from jax.typing import ArrayLike

State = TypeVar("State")


def fori_loop(
    start: ArrayLike, stop: ArrayLike, body: Callable[[Array, State], State], state: State
) -> State:
    """Works like `jax.lax.fori_loop`."""
    mark = _marker(body, jax.numpy.asarray(start), state)
    result: State = jax.lax.fori_loop(start, stop, lambda n, now: mark(body(n, now)), mark(state))
    return result


def while_loop(
    goes_on: Callable[[State], Array], body: Callable[[State], State], state: State
) -> State:
    """Works like `jax.lax.while_loop`."""
    mark = _marker(body, state)
    result: State = jax.lax.while_loop(goes_on, lambda now: mark(body(now)), mark(state))
    return result


def scan(
    body: Callable[[State, Any], tuple[State, Any]], state: State, items: Any
) -> tuple[State, Any]:
    """Works like `jax.lax.scan`."""
    mark = _marker(lambda: body(state, jax.tree.map(lambda array: array[0], items)))

    def step(now: State, item: Any) -> tuple[State, Any]:
        following, output = body(now, item)
        return mark(following), output

    return jax.lax.scan(step, mark(state), items)


def cond(condition: Array, if_true: Callable[[], Array], if_false: Callable[[], Array]) -> Array:
    """Works like `jax.lax.cond`, but computes both branches where `shard_map` checks types.

    JAX cannot `vmap` a `cond` inside a `shard_map` that has `check_vma` on.
    """
    if _tracks_variation():
        return jax.numpy.where(condition, if_true(), if_false())
    result: Array = jax.lax.cond(condition, if_true, if_false)
    return result


def _tracks_variation() -> bool:
    """Returns whether this is inside a `shard_map` with `check_vma` on.

    Only there does marking a number as varying change its type.
    """
    axes = jax.sharding.get_abstract_mesh().manual_axes
    return bool(axes and _varies_over(jax.lax.pcast(0, axes, to="varying")))


def _marker(body: Callable[..., Any], *arguments: Any) -> Callable[[Any], Any]:
    """Returns a function that marks a pytree as varying over the axes that `body`'s result does."""
    if not _tracks_variation():
        return lambda tree: tree
    return functools.partial(varying_like, (arguments, jax.eval_shape(body, *arguments)))


def varying_like(examples: Any, tree: State) -> State:
    """Returns `tree`, with each array marked as varying over every axis that any example does."""
    axes = frozenset().union(*map(_varies_over, jax.tree.leaves(examples)))
    if not axes:
        return tree
    marked: State = jax.tree.map(
        lambda leaf: jax.lax.pcast(leaf, tuple(axes - _varies_over(leaf)), to="varying"), tree
    )
    return marked


def _varies_over(array: Any) -> frozenset[str]:
    return frozenset(jax.typeof(array).manual_axis_type.varying)
