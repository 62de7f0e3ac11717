"""JAX's three loops, in forms that also work inside a caller's `shard_map`.

There every array's type says which mesh axes it varies over, and a loop's state must keep its type.
Our loops begin with constants, such as "nothing is picked", and end with values that differ from
one device to the next. So the state is first marked as varying wherever the loop's result does.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
from jax import Array
from jax.typing import ArrayLike

State = TypeVar("State")


def fori_loop(
    start: ArrayLike, stop: ArrayLike, body: Callable[[Array, State], State], state: State
) -> State:
    """Returns what `jax.lax.fori_loop` does."""
    mark = _marker(body, jax.numpy.asarray(start), state)
    result: State = jax.lax.fori_loop(start, stop, lambda n, now: mark(body(n, now)), mark(state))
    return result


def while_loop(
    goes_on: Callable[[State], Array], body: Callable[[State], State], state: State
) -> State:
    """Returns what `jax.lax.while_loop` does."""
    mark = _marker(body, state)
    result: State = jax.lax.while_loop(goes_on, lambda now: mark(body(now)), mark(state))
    return result


def scan(
    body: Callable[[State, Any], tuple[State, Any]], state: State, items: Any
) -> tuple[State, Any]:
    """Returns what `jax.lax.scan` does."""
    mark = _marker(lambda: body(state, jax.tree.map(lambda array: array[0], items)))

    def step(now: State, item: Any) -> tuple[State, Any]:
        following, output = body(now, item)
        return mark(following), output

    return jax.lax.scan(step, mark(state), items)


def _marker(body: Callable[..., Any], *arguments: Any) -> Callable[[Any], Any]:
    """Returns a function that marks a pytree as varying over the axes that `body`'s result does."""
    mesh_axes = jax.sharding.get_abstract_mesh().manual_axes
    # Outside a `shard_map`, or with its `check_vma` off, nothing can be marked.
    if not mesh_axes or not _varies_over(jax.lax.pcast(0, mesh_axes, to="varying")):
        return lambda tree: tree
    results = jax.tree.leaves((arguments, jax.eval_shape(body, *arguments)))
    axes = frozenset().union(*map(_varies_over, results))
    return lambda tree: jax.tree.map(
        lambda leaf: jax.lax.pcast(leaf, tuple(axes - _varies_over(leaf)), to="varying"), tree
    )


def _varies_over(array: Any) -> frozenset[str]:
    return frozenset(jax.typeof(array).manual_axis_type.varying)
