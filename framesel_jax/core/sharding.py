"""Dividing a batch over this host's devices."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

SPLIT = PartitionSpec("batch")
WHOLE = PartitionSpec()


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
