"""The built-in choices for each stage of WFS-SB, and the signatures of stages that users write."""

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

# Given the scores [N] and the number of real frames, returns the change signal [N].
Signal = Callable[[Array, Any], Array]
# Given the timeline and the change signal [N], returns values [N] that exceed 0.5 at each boundary.
Detector = Callable[[Timeline, Array], Array]
# Given the timeline and the segments' statistics, returns each segment's importance [S].
Importance = Callable[[Timeline, SegmentStats], Array]
# Given the importance [S], returns logits [S] whose softmax is each segment's share of the budget.
Allocation = Callable[[Array], Array]
# Given the timeline and each frame's segment number [N], returns a priority [N]. Each segment picks
# its frames of highest priority.
Picker = Callable[[Timeline, Array], Array]

WAVELET_SIGNALS = {"dwt": change.decimated, "undecimated": change.undecimated}
RAW_SIGNALS = {
    "gradient": change.gradient,
    "minima": change.minima,
    "smoothed": change.smoothed_derivative,
}
# The names of each stage's built-in choices. All five stages also take a function or a `Stage`.
STAGES = {
    "signal": [*WAVELET_SIGNALS, *RAW_SIGNALS],
    "detector": [],
    "importance": [],
    "allocation": ["importance", "equal"],
    "picker": ["mmr", "topk", "uniform"],
}
# The most segments that boundaries from a user's code can give. Any further ones join the last.
MAX_OWN_SEGMENTS = 1024


class Stage(PyTree):
    """The base class for a user's trainable replacement for one stage of WFS-SB.

    An instance is passed to `WFS` as its `signal`, `detector`, `importance`, `allocation` or
    `picker`. A subclass is a frozen dataclass that defines `__call__`. Its float and array fields
    are pytree leaves, so they get gradients.
    """


def shaped(result: Any, shape: tuple[int, ...], stage: str) -> Any:
    """Returns the `result` of a user's replacement for a stage of WFS-SB as a float32 array.

    If its shape is not `shape`, it raises an `InputError` that calls the stage by the name `stage`.
    """
    if np.shape(result) != shape:
        found = list(np.shape(result))
        raise InputError(f"the {stage} must return the shape {list(shape)}, got {found}")
    return array_library(result).asarray(result, np.float32)


def call_signal(signal: Signal, scores: Array, length: Any) -> Array:
    """Calls a user's function `signal(scores, length)` in place of WFS-SB's wavelet transform.

    `scores` [N] is the padded relevance curve, and `length` its number of real frames. The result
    is the change signal [N], whose peaks become segment boundaries. If JAX cannot trace the
    function, as with NumPy code, it is called on the host without the padding, and has no gradient.
    """

    def on_host(scores: Any, length: Any) -> np.ndarray:
        real: Any = np.asarray(scores)[: int(length)]
        found = shaped(signal(real, len(real)), real.shape, "signal")
        return np.pad(found, (0, len(scores) - len(real)))

    try:
        found = jnp.asarray(signal(scores, length))
    except Exception:
        # NumPy and SciPy reject a tracer with many kinds of exception. A real bug is raised again
        # by the call on the host.
        shape = jax.ShapeDtypeStruct(scores.shape, jnp.float32)
        scores = jax.lax.stop_gradient(scores)
        found = jax.pure_callback(on_host, shape, scores, length, vmap_method="sequential")
    return shaped(found, scores.shape, "signal")
