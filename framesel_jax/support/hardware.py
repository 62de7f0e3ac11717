"""Detects what the devices can do. No other module asks JAX which back end it runs on."""

import dataclasses
import functools
import os
import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import ParamSpec, TypeVar

import jax

from framesel_jax.support.errors import FrameselError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


@dataclasses.dataclass(frozen=True)
class Hardware:
    """What the CPU, GPU or TPU in use can do, by which the package chooses dtypes and batch sizes.

    Attributes:
      platform: "cpu", "gpu" or "tpu".
      bfloat16: whether it multiplies bfloat16 natively.
      memory: the bytes that JAX may use on one accelerator.
      int8: whether it is a CPU with dot-product instructions for int8.
      float8: whether it is a GPU that multiplies float8.
    """

    platform: str
    bfloat16: bool = True
    memory: int = 1 << 33
    int8: bool = False
    float8: bool = False

    @classmethod
    def of_gpu(cls, capability: tuple[int, ...], memory: int) -> "Hardware":
        """Describes an NVIDIA GPU, given its CUDA compute `capability`, such as (9, 0).

        `memory` is the number of bytes that JAX may use on it.
        """
        return cls("gpu", capability >= (8, 0), memory, float8=capability >= (8, 9))

    @property
    def accelerator(self) -> bool:
        """Whether the device is a GPU or TPU rather than a CPU.

        Callers use large arrays on an accelerator, and on a CPU keep them small enough for its
        cache.
        """
        return self.platform != "cpu"


# The hardware that `assume` has set. Unlike a global variable, a JAX user context is part of the
# cache key of every compiled program.
_assumed = jax.make_user_context(None)


def current() -> Hardware:
    """Returns the capabilities of the device that JAX runs on, such as its platform and memory.

    Inside a `with assume(hardware)` statement, it returns that pretended hardware instead. It
    raises an error in a process that was forked after JAX was used, where JAX could hang.
    """
    found, process = _detect()
    if process != os.getpid():
        raise FrameselError(
            "JAX cannot run in a process forked from one that has used it; start workers with "
            'the "spawn" method, as in DataLoader(..., multiprocessing_context="spawn")'
        )
    return _assumed.value or found


def assume(hardware: Hardware) -> AbstractContextManager[None]:
    """Returns a context manager in which the package acts as if it ran on `hardware`.

    The real devices still do the computing, so a GPU's code paths can be tested on a CPU.
    """
    return _assumed(hardware)


def with_assumed_hardware(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Wraps `function` so that, on any thread, it sees the hardware that this thread pretends.

    `assume` makes the package act as if it ran on other hardware, but only on the thread that calls
    it. The wrapper carries that choice, if there is one, over to worker threads.
    """
    assumed = _assumed.value

    def run(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        with _assumed(assumed):
            return function(*arguments, **keywords)

    return run


@functools.cache
def cpu_features() -> str:
    """Returns the line of /proc/cpuinfo that lists instruction sets, or "" outside Linux."""
    listing = Path("/proc/cpuinfo")
    lines = listing.read_text().splitlines() if listing.exists() else []
    return next((line for line in lines if line.startswith(("flags", "Features"))), "")


@functools.cache
def _detect() -> tuple[Hardware, int]:
    """Returns the first local device's hardware, and the id of the process that detected it."""
    device = jax.local_devices()[0]
    if device.platform == "cpu":
        flags = cpu_features()
        return Hardware("cpu", "bf16" in flags, int8="vnni" in flags), os.getpid()
    memory = (device.memory_stats() or {}).get("bytes_limit", Hardware.memory)
    # A TPU has no compute capability, and AMD's GPUs give a name in its place.
    if match := re.fullmatch(r"(\d+)\.(\d+)", str(getattr(device, "compute_capability", ""))):
        return Hardware.of_gpu((int(match[1]), int(match[2])), memory), os.getpid()
    return Hardware(device.platform, memory=memory), os.getpid()
