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
    """Runs `state = body(i, state)` for each i in range(start, stop), and returns the last state.

    It is `jax.lax.fori_loop`, made to work inside a caller's `jax.shard_map` too. There the state
    must keep one type, so it is marked from the start as differing between devices wherever the
    result of `body` does.
    """
    mark = _marker(body, jax.numpy.asarray(start), state)
    result: State = jax.lax.fori_loop(start, stop, lambda n, now: mark(body(n, now)), mark(state))
    return result


def while_loop(
    goes_on: Callable[[State], Array], body: Callable[[State], State], state: State
) -> State:
    """Repeats `state = body(state)` while `goes_on(state)` is true, and returns the last state.

    It is `jax.lax.while_loop`, made to work inside a caller's `jax.shard_map` too. There the state
    must keep one type, so it is marked from the start as differing between devices wherever the
    result of `body` does.
    """
    mark = _marker(body, state)
    result: State = jax.lax.while_loop(goes_on, lambda now: mark(body(now)), mark(state))
    return result


def scan(
    body: Callable[[State, Any], tuple[State, Any]], state: State, items: Any
) -> tuple[State, Any]:
    """Runs `state, output = body(state, item)` for each item along the first axis of `items`.

    It returns the last state and the stacked outputs. It is `jax.lax.scan`, made to work inside a
    caller's `jax.shard_map` too. There the state must keep one type, so it is marked from the start
    as differing between devices wherever the result of `body` does.
    """
    mark = _marker(lambda: body(state, jax.tree.map(lambda array: array[0], items)))

    def step(now: State, item: Any) -> tuple[State, Any]:
        following, output = body(now, item)
        return mark(following), output

    return jax.lax.scan(step, mark(state), items)


def cond(condition: Array, if_true: Callable[[], Array], if_false: Callable[[], Array]) -> Array:
    """Returns `if_true()` if `condition` is true, and `if_false()` otherwise, in traced JAX code.

    It normally uses `jax.lax.cond`. Inside a `jax.shard_map` that has `check_vma` on, JAX cannot
    `vmap` a `cond`, so there it computes both branches and selects one.
    """
    if _tracks_variation():
        return jax.numpy.where(condition, if_true(), if_false())
    result: Array = jax.lax.cond(condition, if_true, if_false)
    return result


def _tracks_variation() -> bool:
    """Returns whether the calling code runs inside a `jax.shard_map` that has `check_vma` on.

    Only there does JAX record, in each array's type, the device mesh axes along which its value
    differs. The test marks a number as differing between devices, and sees if its type changes.
    """
    axes = jax.sharding.get_abstract_mesh().manual_axes
    return bool(axes and _varies_over(jax.lax.pcast(0, axes, to="varying")))


def _marker(body: Callable[..., Any], *arguments: Any) -> Callable[[Any], Any]:
    """Returns a function that gives a loop's state the type that `jax.shard_map` requires of it.

    Inside `shard_map`, an array's type records the device mesh axes along which its value varies,
    and a loop's state must keep one type. The returned function marks each array of a pytree as
    varying along every axis that `arguments` or `body(*arguments)` does. Where JAX does not check
    such types, it changes nothing.
    """
    if not _tracks_variation():
        return lambda tree: tree
    return functools.partial(varying_like, (arguments, jax.eval_shape(body, *arguments)))


def varying_like(examples: Any, tree: State) -> State:
    """Returns the pytree `tree` with the same values, but typed to vary as `examples` do.

    Inside `jax.shard_map`, an array's type records the device mesh axes along which its value
    varies. Each array of `tree` is marked as varying along every axis that any array of the pytree
    `examples` does, so that a constant can serve as the first state of a loop.
    """
    axes = frozenset().union(*map(_varies_over, jax.tree.leaves(examples)))
    if not axes:
        return tree
    marked: State = jax.tree.map(
        lambda leaf: jax.lax.pcast(leaf, tuple(axes - _varies_over(leaf)), to="varying"), tree
    )
    return marked


def _varies_over(array: Any) -> frozenset[str]:
    return frozenset(jax.typeof(array).manual_axis_type.varying)
