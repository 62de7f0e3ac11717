"""Measuring rivals side by side on a noisy machine."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import jax


def race(rivals: dict[str, Callable[[], Any]], rounds: int, warm: bool = True) -> dict[str, float]:
    """Each rival's best seconds. They take turns, so that all meet the same noise."""
    times: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(warm + rounds):
        for name, run in rivals.items():
            start = time.perf_counter()
            jax.block_until_ready(run())
            times[name].append(time.perf_counter() - start)
    return {name: min(taken[warm:]) for name, taken in times.items()}


class Run(NamedTuple):
    """A whole process: wall-clock `seconds`, peak resident `megabytes`, and its `output`."""

    seconds: float
    megabytes: float
    output: str


def run_module(module: str, *arguments: Any) -> Run:
    """Runs `python -m module arguments` to its end."""
    return run_python("-m", module, *arguments)


def run_python(*arguments: Any, python: str = sys.executable) -> Run:
    """Runs `python arguments` to its end."""
    start = time.perf_counter()
    command = [python, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {command}")
    return Run(time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6, output)
