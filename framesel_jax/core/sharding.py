"""Dividing a batch over this host's devices, and running on a caller's own mesh."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

SPLIT = PartitionSpec("batch")
WHOLE = PartitionSpec()
Result = TypeVar("Result")


def _mesh() -> Mesh:
    return Mesh(np.array(jax.local_devices()), ("batch",))


def split(batch: Any) -> Any:
    """Puts an equal part of each array's first axis on each local device."""
    return jax.device_put(batch, NamedSharding(_mesh(), SPLIT), may_alias=True)


def replicate(tree: Any) -> Any:
    """Puts a copy on each local device."""
    return jax.device_put(tree, NamedSharding(_mesh(), WHOLE), may_alias=True)


def on_each_device(function: Callable[[Any, Any], Any], shared: Any, batch: Any) -> Any:
    """`function(shared, part)` for each device's part of `batch`, joined along the first axis."""
    return jax.shard_map(
        function, mesh=_mesh(), in_specs=(WHOLE, SPLIT), out_specs=SPLIT, check_vma=False
    )(shared, batch)


def automatically(function: Callable[..., Result], *arguments: Any) -> Result:
    """Returns `function(*arguments)`, leaving it to the compiler to shard what lies between.

    On a mesh with explicit axes, which `jax.make_mesh` gives, JAX would otherwise ask for the
    sharding of every reshape and gather. Axes that a `vmap` maps over keep their sharding.
    """
    arrays = [leaf for leaf in jax.tree.leaves(arguments) if isinstance(leaf, jax.Array)]
    meshes = [jax.sharding.get_abstract_mesh(), *(jax.typeof(x).sharding.mesh for x in arrays)]
    mesh = next((mesh for mesh in meshes if not mesh.empty), None)
    if mesh is None or not mesh.explicit_axes:
        return function(*arguments)
    with jax.sharding.use_abstract_mesh(mesh):
        run = jax.sharding.auto_axes(function, axes=mesh.explicit_axes, out_sharding=WHOLE)
        result: Result = jax.jit(run)(*arguments)
    return result
