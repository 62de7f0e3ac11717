"""Splits a run into shards that need not know of each other, and finds a process's own shard."""

import heapq
import os
import re
import signal
from collections.abc import Mapping, Sequence

import jax

from framesel_jax.support.errors import InputError

# A shard's number, from 0, and the number of shards.
Shard = tuple[int, int]
WHOLE: Shard = (0, 1)


def checked(shard: Sequence[int] | None) -> Shard:
    """Checks that `shard` is (i, n), the i-th of n shares counted from 0, and returns that tuple.

    None gives (0, 1), which is the whole run. An invalid pair raises an error.
    """
    if shard is None:
        return WHOLE
    if not isinstance(shard, tuple | list):
        raise InputError(f"a shard is a pair such as (0, 4), got {shard!r}")
    is_pair = len(shard) == 2 and all(isinstance(each, int) for each in shard)
    if not (is_pair and 0 <= shard[0] < shard[1]):
        raise InputError(f"a shard is I/N, with I from 0 to N - 1; got {'/'.join(map(str, shard))}")
    return shard[0], shard[1]


def share_of(work: Mapping[str, float], shard: Shard) -> set[str]:
    """Divides named items, such as videos, evenly among shards, and returns those of `shard`.

    `work` maps each item's name to its cost, and `shard` is (i, n), the i-th of n shards.

    The largest piece goes first, each to the shard that has the least so far. Every shard computes
    the same division, whatever is finished already, so any of them can be run again alone.
    """
    number, count = shard
    loads, mine = [(0.0, each) for each in range(count)], set()
    for name in sorted(work, key=lambda name: (-work[name], name)):
        load, taker = heapq.heappop(loads)
        heapq.heappush(loads, (load + work[name], taker))
        if taker == number:
            mine.add(name)
    return mine


def of_this_process(coordinator: str | None, processes: int | None, process: int | None) -> Shard:
    """Returns this process's shard of a distributed job. Call it before JAX computes anything.

    Under Slurm the environment says all that is needed. Elsewhere the process joins the job through
    JAX, which detects any argument that is None, and leaves it again at once. So no process waits
    for another afterwards, and none is stopped when another dies.

    `coordinator` is the job's HOST:PORT, `processes` is the number of its processes, and `process`
    is the index of this one. The result is (index, number of processes).
    """
    if coordinator is None and "SLURM_PROCID" in os.environ:
        if gpus := slurm_gpus(os.environ):
            os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(gpus)
        return int(os.environ["SLURM_PROCID"]), int(os.environ.get("SLURM_NTASKS", 1))
    is_local = coordinator is not None and coordinator.startswith(("localhost:", "127.", "[::1]"))
    # JAX's preemption service swallows SIGTERM, which suits only programs that poll it to stop.
    jax.config.update("jax_enable_preemption_service", False)
    jax.distributed.initialize(
        coordinator, processes, process, coordinator_bind_address=coordinator if is_local else None
    )
    shard = jax.process_index(), jax.process_count()
    jax.distributed.shutdown()
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # Some JAX versions catch it even so.
    return shard


def slurm_gpus(environment: Mapping[str, str]) -> list[str]:
    """Returns the GPUs that this task should use, so that a node's tasks use all of its GPUs.

    With `--gpus-per-task` or `--gpu-bind`, Slurm shows each task only its own. Otherwise all the
    tasks of a node see the same GPUs, and divide them.
    """
    visible = [gpu for gpu in environment.get("CUDA_VISIBLE_DEVICES", "").split(",") if gpu]
    on_node = int(environment.get("SLURM_GPUS_ON_NODE", len(visible)))
    is_bound = any(name in environment for name in ("SLURM_GPUS_PER_TASK", "SLURM_GPU_BIND"))
    if is_bound or len(visible) < on_node or not visible:
        return visible
    # "2(x3),1" means two tasks on each of three nodes, and one on a fourth.
    listed = re.findall(r"(\d+)(?:\(x(\d+)\))?", environment.get("SLURM_STEP_TASKS_PER_NODE", ""))
    tasks = [int(count) for count, nodes in listed for _ in range(int(nodes or 1))]
    here = tasks[int(environment.get("SLURM_NODEID", 0))] if tasks else 1
    task = int(environment.get("SLURM_LOCALID", 0))
    return visible[task::here] or [visible[task % len(visible)]]
