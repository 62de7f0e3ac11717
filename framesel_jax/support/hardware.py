"""What the code may assume of the devices. Nothing else asks JAX for its back end."""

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
    """One kind of device.

    Attributes:
      platform: "cpu", "gpu" or "tpu".
      bfloat16: whether it multiplies bfloat16 natively.
      memory: bytes on one accelerator.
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
        """Whether wide arrays are cheap, where a CPU wants its work to stay in cache."""
        return self.platform != "cpu"


# Unlike a global, this is part of the key of every compiled program.
_assumed = jax.make_user_context(None)


def current() -> Hardware:
    """The hardware that is assumed, or else the real one. Refuses to go on in a forked process."""
    found, process = _detect()
    if process != os.getpid():
        raise FrameselError(
            "JAX cannot run in a process forked from one that has used it; start workers with "
            'the "spawn" method, as in DataLoader(..., multiprocessing_context="spawn")'
        )
    return _assumed.value or found


def assume(hardware: Hardware) -> AbstractContextManager[None]:
    """Inside this block, takes the branches for `hardware` on whatever devices there are."""
    return _assumed(hardware)


def carried(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """`function` for another thread, assuming what this thread does."""
    assumed = _assumed.value

    def run(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        with _assumed(assumed):
            return function(*arguments, **keywords)

    return run


@functools.cache
def cpu_features() -> str:
    """The instruction sets that Linux lists for this processor; empty elsewhere."""
    listing = Path("/proc/cpuinfo")
    lines = listing.read_text().splitlines() if listing.exists() else []
    return next((line for line in lines if line.startswith(("flags", "Features"))), "")


@functools.cache
def _detect() -> tuple[Hardware, int]:
    device = jax.local_devices()[0]
    if device.platform == "cpu":
        flags = cpu_features()
        return Hardware("cpu", "bf16" in flags, int8="vnni" in flags), os.getpid()
    memory = (device.memory_stats() or {}).get("bytes_limit", Hardware.memory)
    # A TPU has no compute capability, and AMD's GPUs give a name in its place.
    if match := re.fullmatch(r"(\d+)\.(\d+)", str(getattr(device, "compute_capability", ""))):
        return Hardware.of_gpu((int(match[1]), int(match[2])), memory), os.getpid()
    return Hardware(device.platform, memory=memory), os.getpid()
