"""Helpers that divide a batch over this host's devices, or run on a mesh that the caller set up."""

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
    """Splits each array of `batch` along its first axis, in equal parts over the local devices."""
    return jax.device_put(batch, NamedSharding(_mesh(), SPLIT), may_alias=True)


def replicate(tree: Any) -> Any:
    """Puts a copy of each array of `tree` on every local device."""
    return jax.device_put(tree, NamedSharding(_mesh(), WHOLE), may_alias=True)


def on_each_device(function: Callable[[Any, Any], Any], shared: Any, batch: Any) -> Any:
    """Runs `function` in parallel on the local devices, each with an equal slice of `batch`.

    Each device calls `function(shared, its_slice)`, so `shared`, such as a selector's parameters,
    is the same on all. The batch is split, and the results are concatenated, along the first axis.
    """
    return jax.shard_map(
        function, mesh=_mesh(), in_specs=(WHOLE, SPLIT), out_specs=SPLIT, check_vma=False
    )(shared, batch)


def automatically(function: Callable[..., Result], *arguments: Any) -> Result:
    """Returns `function(*arguments)`, and lets the compiler spread its arrays over the devices.

    This matters if the caller uses a device mesh with explicit axes, which `jax.make_mesh` gives.
    JAX would otherwise demand that every reshape and gather in `function` state its sharding. Axes
    that a `vmap` maps over keep their sharding. Without such a mesh, it is a plain call.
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
