"""Sharing work between the processes of a `jax.distributed` job, through a common folder."""

import signal

import jax

# Hosts finish at very different times, and the first must wait for the last.
FINISH_TIMEOUT_SECONDS = 7 * 24 * 3600


def join(coordinator: str | None, processes: int | None, process: int | None) -> None:
    """Joins the job. Under Slurm or on a TPU pod, JAX finds out whatever is None."""
    loopback = coordinator is not None and coordinator.startswith(("localhost:", "127.", "[::1]"))
    # That service swallows SIGTERM, for programs that stop at their own checkpoints.
    jax.config.update("jax_enable_preemption_service", False)
    jax.distributed.initialize(
        coordinator,
        processes,
        process,
        coordinator_bind_address=coordinator if loopback else None,
        shutdown_timeout_seconds=FINISH_TIMEOUT_SECONDS,
    )
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # Some JAX versions hook it all the same.


def shard() -> tuple[int, int]:
    """This process's number, and how many there are."""
    return jax.process_index(), jax.process_count()


def finish() -> bool:
    """Waits for every process and leaves the job. True on the one that should write the result."""
    first = jax.process_index() == 0
    if jax.distributed.is_initialized():
        jax.distributed.shutdown()
    return first
