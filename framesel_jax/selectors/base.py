"""What every built-in selector shares."""

import numbers
from collections.abc import Callable, Collection
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from framesel_jax.core import greedy
from framesel_jax.core.padding import pad
from framesel_jax.core.pytree import PyTree, is_traced
from framesel_jax.core.timeline import Selection, Timeline
from framesel_jax.errors import InputError, check_budget

# A built-in selector, or a user's own function of (timeline, budget).
Method = Callable[[Timeline, int], Selection]


class Selector(PyTree):
    """A frozen pytree whose numeric hyperparameters are leaves. Subclasses define `ranks`."""

    # The closed range of each numeric field that has one.
    RANGES: ClassVar[dict[str, tuple[float, float]]] = {}

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            default = getattr(type(self), name, None)
            if isinstance(default, bool) and not isinstance(value, bool):
                raise InputError(f"{name} must be true or false, got {value!r}")
            if isinstance(default, tuple):
                if not hasattr(value, "__len__") or len(value) != len(default):
                    raise InputError(f"{name} must be {len(default)} numbers, got {value!r}")
                vars(self)[name] = tuple(self._number(name, item) for item in value)
            elif isinstance(default, float):
                vars(self)[name] = self._number(name, value)

    def _number(self, name: str, value: Any) -> Any:
        """A Python float, so that 1 and 0.5 share one compilation. JAX arrays pass as they are."""
        if isinstance(value, jax.Array):
            return value
        value = value.item() if isinstance(value, np.ndarray) and not value.ndim else value
        if not isinstance(value, numbers.Real) or not np.isfinite(float(value)):
            raise InputError(f"{name} must be a finite number, got {value!r}")
        low, high = self.RANGES.get(name, (-np.inf, np.inf))
        if not low <= float(value) <= high:
            raise InputError(f"{name} must be between {low:g} and {high:g}, got {value}")
        return float(value)

    def ranks(self, timeline: Timeline, count: Array) -> Array:
        """[N] each frame's place among exactly `count` picks, or -1. `count` <= the length."""
        raise NotImplementedError

    def __call__(self, timeline: Timeline, budget: int) -> Selection:
        """Picks min(budget, length) distinct frames. Pure: works under `jit` and `vmap`."""
        budget = check_budget(budget)
        ranks = run_padded(_ranks, self, timeline, budget)
        if is_traced(ranks):
            return Selection(greedy.ranks_to_indices(ranks, budget))
        # Outside a trace the budget shapes no program, so trying many budgets compiles nothing.
        picked = np.flatnonzero(ranks >= 0)
        indices = np.full(budget, -1, np.int32)
        indices[ranks[picked]] = picked
        return Selection(jax.device_put(indices))


@jax.jit
def _ranks(selector: Selector, timeline: Timeline, budget: int) -> Array:
    selector, timeline = jax.lax.stop_gradient((selector, timeline))
    return selector.ranks(timeline, jnp.minimum(budget, timeline.length))


def run_padded(function: Callable[..., Any], selector: Any, timeline: Timeline, *rest: Any) -> Any:
    """Calls a jitted `function`. Concrete input is padded to a bucket and gives NumPy results."""
    if not isinstance(timeline, Timeline):
        raise InputError(f"a selector takes a Timeline, got {type(timeline).__name__}")
    if timeline.scores.ndim != 1:
        raise InputError("a selector takes one video; use select_batch or jax.vmap for a stack")
    if is_traced(timeline):
        return function(selector, timeline, *rest)
    result = function(selector, pad(timeline), *rest)
    return result if is_traced(result) else jax.device_get(result)


def per_frame(values: Any, timeline: Timeline) -> Any:
    """A result of `run_padded`, brought back to the size of the caller's timeline."""
    library = jnp if is_traced(values) else np
    return library.pad(values[: timeline.size], (0, max(0, timeline.size - len(values))))


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    """Refuses a setting that is not one of its named `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"unknown {name} {value!r}; choose from {', '.join(choices)}")
