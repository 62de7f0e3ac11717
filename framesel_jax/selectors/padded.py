"""Runs a selector's code compiled on padded arrays if it can, and otherwise on the real frames.

Code that JAX cannot trace raises an error. Code that reads the padding raises none, but its picks
would depend on the padded size. So each new kind of selector that a user wrote is first tried on
random frames with several different paddings.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from framesel_jax.core import sharding
from framesel_jax.core.facets import CURVES, ROLES
from framesel_jax.core.padding import layout, pad
from framesel_jax.core.timeline import Timeline
from framesel_jax.selectors.origin import has_user_code
from framesel_jax.support import hardware
from framesel_jax.support.arrays import array_library, is_traced
from framesel_jax.support.errors import InputError

Jit = Callable[[Callable[..., Any]], Callable[..., Any]]
jit: Jit = functools.cache(jax.jit)

TRIAL_LENGTH, TRIAL_SIZE, TRIAL_BUDGET = 45, 128, 6
# The trial fills the padding with each of these. The last two lie far above and below the random
# values, so that any use of the padding changes a pick.
TRIAL_PADDINGS = (0, 100, -100)


def check_timeline(timeline: Timeline) -> None:
    """Raises an `InputError` unless `timeline` is one video's `Timeline`, not a stack of them."""
    hardware.current()
    if not isinstance(timeline, Timeline):
        raise InputError(f"a selector takes a Timeline, got {type(timeline).__name__}")
    if timeline.scores.ndim != 1:
        raise InputError("a selector takes one video; use select_batch or jax.vmap for a stack")


def run(
    function: Callable[..., Any], selector: Any, timeline: Timeline, *rest: Any, jit: Jit = jit
) -> Any:
    """Returns `function(selector, timeline, *rest)`, compiled with `jit` where that is possible.

    The timeline is first padded to a bucket's size, so that videos of similar length share a
    program. If JAX cannot trace the selector, or padding would change its picks, the function
    instead runs uncompiled on the unpadded timeline. Outside a JAX trace, compiled results come
    back as NumPy arrays, which may have the padded length.
    """
    check_timeline(timeline)
    if not is_traced((selector, timeline)) and not runs_padded(selector, timeline):
        return function(selector, timeline.unpadded(), *rest)
    timeline = timeline if is_traced(timeline) else pad(timeline)
    result = sharding.automatically(jit(_in_single_precision(function)), selector, timeline, *rest)
    return result if is_traced(result) else jax.device_get(result)


def per_frame(method: Callable[..., Any]) -> Callable[..., Any]:
    """Decorates a selector's `method` that takes a timeline and returns a value for each frame.

    The decorated method runs compiled on a padded timeline if the selector allows that, and
    otherwise uncompiled. It can be called on any timeline, padded or not, and its resulting arrays
    are cut or padded to the size of the timeline that was passed.
    """

    @functools.wraps(method)
    def call(selector: Any, timeline: Timeline, *rest: Any) -> Any:
        return jax.tree.map(
            lambda values: resized(values, timeline.size), run(method, selector, timeline, *rest)
        )

    return call


def resized(values: Any, size: int) -> Any:
    """Returns `values` [M] truncated, or padded with zeros, to the shape [size]."""
    return array_library(values).pad(values[:size], (0, max(0, size - len(values))))


@functools.cache
def _in_single_precision(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps `function` to narrow its inputs to 32 bits, so `jax_enable_x64` changes no pick."""

    def narrowed(leaf: Any) -> Any:
        kind = jnp.result_type(leaf)
        return jnp.asarray(leaf, f"{kind.kind}4") if kind.itemsize == 8 else leaf

    @functools.wraps(function)
    def call(selector: Any, timeline: Timeline, *rest: Any) -> Any:
        if timeline.times is not None and timeline.times.itemsize == 8:
            timeline = timeline.unchecked(times=timeline.clean("times"))
        return function(*jax.tree.map(narrowed, (selector, timeline)), *rest)

    return call


def runs_padded(selector: Any, timeline: Timeline) -> bool:
    """Returns whether JAX can trace `selector`, and its picks do not depend on the padding.

    The selector's `TRACEABLE` decides if it is set. Otherwise a user's selector is tried once on
    random arrays of the same names, widths and dtypes as those of `timeline`.
    """
    if selector.TRACEABLE is not None:
        return bool(selector.TRACEABLE)
    if not has_user_code(selector):
        return True
    arrays = timeline.frame_arrays()
    fields = tuple((name, width, arrays[name].dtype) for name, width in layout(timeline))
    leaves, structure = jax.tree.flatten(selector)
    try:
        verdict = _verdict(structure, tuple(map(np.shape, leaves)), fields)
    except TypeError:
        # The selector holds something that cannot be hashed, and so it cannot be compiled.
        return False
    if not verdict:
        with jax.ensure_compile_time_eval():  # The caller may be inside a trace of its own.
            verdict.append(_passes_trial(selector, fields))
    return verdict[0]


@functools.lru_cache(maxsize=1024)
def _verdict(*kind: Any) -> list[bool]:
    """Returns the cached list that remembers whether a kind of selector can run on padded arrays.

    The list is empty until the caller has tested the selector and appended True or False. `kind` is
    the cache key: the selector's structure, and the shapes of its arrays and the timeline's.
    Selectors that differ only in the values of their floats and arrays thus share one list.
    """
    return []


def _passes_trial(selector: Any, fields: tuple[tuple[str, tuple[int, ...], np.dtype], ...]) -> bool:
    """Tests on a random timeline whether a user's selector can run compiled on padded arrays.

    It returns True if the selector compiles, and picks the same frames without padding and with
    each of several padding values. `fields` gives the name, the shape for one frame and the dtype
    of each array that the timeline must have.
    """
    random = np.random.default_rng(0)
    arrays = {}
    for name, width, dtype in fields:
        values = random.random((TRIAL_LENGTH, *width))
        arrays[name] = (values * (1 if dtype.kind == "f" else 99)).astype(dtype)
    if "times" in arrays:
        arrays["times"] = np.arange(TRIAL_LENGTH)
    if CURVES in arrays:
        arrays[ROLES] = np.eye(1, 6).repeat(arrays[CURVES].shape[1], axis=0)
    real = Timeline.from_arrays(arrays)

    def padded(value: int) -> Timeline:
        def extend(name: str, array: np.ndarray) -> np.ndarray:
            padding = np.full((TRIAL_SIZE - TRIAL_LENGTH, *array.shape[1:]), value).astype(
                array.dtype
            )
            return np.concatenate([array, padding])

        return real.map_frames(extend)

    pick = jax.jit(lambda selector, timeline: selector(timeline, TRIAL_BUDGET).indices)
    try:
        expected = pick(selector, real)
        picks = (pick(selector, padded(value)) for value in TRIAL_PADDINGS)
        return all(np.array_equal(each, expected) for each in picks)
    except Exception:
        # NumPy and SciPy reject a tracer with many kinds of exception. A real bug is raised again
        # when the selector runs uncompiled.
        return False
