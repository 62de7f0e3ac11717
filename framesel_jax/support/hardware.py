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
    """The capabilities of one kind of device.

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
        """Returns an NVIDIA GPU of this compute `capability`, of which JAX may use `memory`."""
        return cls("gpu", capability >= (8, 0), memory, float8=capability >= (8, 9))

    @property
    def accelerator(self) -> bool:
        """Whether it is a GPU or TPU, where large arrays are cheap. A CPU's should fit in cache."""
        return self.platform != "cpu"


# The hardware that `assume` has set. Unlike a global variable, a JAX user context is part of the
# cache key of every compiled program.
_assumed = jax.make_user_context(None)


def current() -> Hardware:
    """Returns the hardware that `assume` has set, or else the detected hardware.

    Raises an error in a process that was forked after JAX was used, where JAX could hang.
    """
    found, process = _detect()
    if process != os.getpid():
        raise FrameselError(
            "JAX cannot run in a process forked from one that has used it; start workers with "
            'the "spawn" method, as in DataLoader(..., multiprocessing_context="spawn")'
        )
    return _assumed.value or found


def assume(hardware: Hardware) -> AbstractContextManager[None]:
    """Returns a context in which the code for `hardware` runs, whatever the real devices are."""
    return _assumed(hardware)


def with_assumed_hardware(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Wraps `function` so that another thread runs it with this thread's `assume` setting."""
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
