"""Shares work between the processes of a `jax.distributed` job, which use a common folder."""

import signal

import jax

# Hosts finish at very different times, and the first must wait for the last.
FINISH_TIMEOUT_SECONDS = 7 * 24 * 3600


def join(coordinator: str | None, processes: int | None, process: int | None) -> None:
    """Joins a distributed job as number `process` of `processes`.

    `coordinator` is the address of process 0, as "host:port". Under Slurm or on a TPU pod, JAX
    detects any argument that is None.
    """
    loopback = coordinator is not None and coordinator.startswith(("localhost:", "127.", "[::1]"))
    # JAX's preemption service swallows SIGTERM, which suits only programs that poll it to stop.
    jax.config.update("jax_enable_preemption_service", False)
    jax.distributed.initialize(
        coordinator,
        processes,
        process,
        coordinator_bind_address=coordinator if loopback else None,
        shutdown_timeout_seconds=FINISH_TIMEOUT_SECONDS,
    )
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # Some JAX versions catch it even so.


def shard() -> tuple[int, int]:
    """Returns this process's number, from 0, and the number of processes."""
    return jax.process_index(), jax.process_count()


def finish() -> bool:
    """Waits for all processes and leaves the job. Returns whether this one writes the result."""
    first = jax.process_index() == 0
    if jax.distributed.is_initialized():
        jax.distributed.shutdown()
    return first
