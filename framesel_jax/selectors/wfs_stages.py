"""What each stage of WFS-SB may be, and the check on what a user's own gives."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from framesel_jax.core import change
from framesel_jax.core.pytree import PyTree
from framesel_jax.core.segments import SegmentStats
from framesel_jax.core.timeline import Timeline
from framesel_jax.support.arrays import array_library
from framesel_jax.support.errors import InputError

# (scores [N], length) -> change [N]
Signal = Callable[[Array, Any], Array]
# (timeline, change [N]) -> [N], above 0.5 at a boundary
Detector = Callable[[Timeline, Array], Array]
# (timeline, statistics) -> importance [S]
Importance = Callable[[Timeline, SegmentStats], Array]
# importance [S] -> logits [S] of the budget's shares
Allocation = Callable[[Array], Array]
# (timeline, segment [N]) -> priority [N], of which each segment's highest are taken
Picker = Callable[[Timeline, Array], Array]

WAVELET_SIGNALS = {"dwt": change.decimated, "undecimated": change.undecimated}
RAW_SIGNALS = {
    "gradient": change.gradient,
    "minima": change.minima,
    "smoothed": change.smoothed_derivative,
}
# The names that each stage takes. All five also take a function or a `Stage`.
STAGES = {
    "signal": [*WAVELET_SIGNALS, *RAW_SIGNALS],
    "detector": [],
    "importance": [],
    "allocation": ["importance", "equal"],
    "picker": ["mmr", "topk", "uniform"],
}
# Room for the segments of a user's own boundaries. Any further ones join the last.
MAX_OWN_SEGMENTS = 1024


class Stage(PyTree):
    """A frozen pytree that defines `__call__`. Its float and array fields are leaves, and train."""


def shaped(result: Any, shape: tuple[int, ...], stage: str) -> Any:
    """A stage's `result` as float32, or a refusal."""
    if np.shape(result) != shape:
        found = list(np.shape(result))
        raise InputError(f"the {stage} must return the shape {list(shape)}, got {found}")
    return array_library(result).asarray(result, np.float32)


def call_signal(signal: Signal, scores: Array, length: Any) -> Array:
    """[N] a user's `signal`. Under a trace, NumPy code gets the real frames on the host."""

    def on_host(scores: Any, length: Any) -> np.ndarray:
        real: Any = np.asarray(scores)[: int(length)]
        found = shaped(signal(real, len(real)), real.shape, "signal")
        return np.pad(found, (0, len(scores) - len(real)))

    try:
        found = jnp.asarray(signal(scores, length))
    except Exception:  # They refuse a tracer in many ways. A real bug shows again on the host.
        shape = jax.ShapeDtypeStruct(scores.shape, jnp.float32)
        scores = jax.lax.stop_gradient(scores)
        found = jax.pure_callback(on_host, shape, scores, length, vmap_method="sequential")
    return shaped(found, scores.shape, "signal")
