"""Finding out whether a user's selector may be compiled and padded.

Code that JAX cannot trace fails loudly. Code that reads the padding does not: its picks would
quietly depend on the bucket. So each new kind of selector is tried once on made-up frames.
"""

import functools
from typing import Any

import jax
import numpy as np

from framesel_jax.core.padding import layout
from framesel_jax.core.timeline import Timeline

LENGTH, PADDED, BUDGET = 45, 128, 6
# Far outside the made-up values, on both sides, so that any use of padding moves a pick.
PADDINGS = (0, 100, -100)


def runs_padded(selector: Any, timeline: Timeline) -> bool:
    """Whether `selector` traces, and picks alike whatever pads timelines with these fields."""
    fields = tuple((*field, timeline.frame_arrays()[field[0]].dtype) for field in layout(timeline))
    leaves, structure = jax.tree.flatten(selector)
    try:
        verdict = _verdict(structure, tuple(map(np.shape, leaves)), fields)
    except TypeError:  # It holds something that cannot be hashed, and so cannot be compiled.
        return False
    if not verdict:
        with jax.ensure_compile_time_eval():  # The caller may be inside a trace of its own.
            verdict.append(_try(selector, fields))
    return verdict[0]


@functools.lru_cache(maxsize=1024)
def _verdict(*kind: Any) -> list[bool]:
    """A place for the one verdict on all selectors that differ only in their numbers."""
    return []


def _try(selector: Any, fields: tuple[tuple[str, tuple[int, ...], np.dtype], ...]) -> bool:
    random = np.random.default_rng(0)
    arrays = {}
    for name, width, dtype in fields:
        values = random.random((LENGTH, *width))
        arrays[name] = (values * (1 if dtype.kind == "f" else 99)).astype(dtype)
    if "times" in arrays:
        arrays["times"] = np.arange(LENGTH)
    real = Timeline.from_arrays(arrays)

    def padded(value: int) -> Timeline:
        def extend(name: str, array: np.ndarray) -> np.ndarray:
            padding = np.full((PADDED - LENGTH, *array.shape[1:]), value).astype(array.dtype)
            return np.concatenate([array, padding])

        return real.map_frames(extend)

    pick = jax.jit(lambda selector, timeline: selector(timeline, BUDGET).indices)
    try:
        expected = pick(selector, real)
        return all(np.array_equal(pick(selector, padded(value)), expected) for value in PADDINGS)
    except Exception:  # NumPy and SciPy refuse a tracer in many ways. A real bug shows again.
        return False
