"""Wraps a plain function as a selector, and validates the picks that any selector returns."""

import dataclasses
import inspect
from collections.abc import Mapping
from typing import Any, Self

import jax
import numpy as np

from framesel_jax.core.timeline import Selection, Timeline
from framesel_jax.selectors import padded
from framesel_jax.selectors.base import Method, Selector
from framesel_jax.selectors.origin import label
from framesel_jax.support import plugins
from framesel_jax.support.arrays import array_library, is_traced
from framesel_jax.support.checks import checked_like
from framesel_jax.support.errors import InputError


class Function(Selector):
    """A selector that calls a user's `function(timeline, budget, **parameters)`.

    The function returns a `Selection`, or an array of positions in the timeline.

    Attributes:
      function: the user's function. Its further arguments that have defaults are the selector's
        parameters.
      numbers: the parameters that are floats or arrays, by name. JAX traces them.
      others: the remaining parameters, as (name, value) pairs. They are static.
    """

    function: Method
    numbers: dict[str, Any]
    others: tuple[tuple[str, object], ...] = dataclasses.field(metadata={"pytree_node": False})

    @classmethod
    def of(cls, function: Method) -> Self:
        """Returns a selector that calls `function`, with its default arguments as parameters."""
        try:
            signature = inspect.signature(function)
            signature.bind("timeline", "budget")
        except (TypeError, ValueError) as error:
            name = plugins.name_of(function)
            raise InputError(f"the method {name} must take (timeline, budget): {error}") from None
        further = list(signature.parameters.values())[2:]
        defaults = {each.name: each.default for each in further if each.default is not each.empty}
        return cls(function, {}, ())._with_all_parameters(defaults)

    @property
    def __wrapped__(self) -> Method:
        return self.function

    @property
    def arguments(self) -> dict[str, Any]:
        """The arguments that the function gets after the timeline and the budget, by name."""
        return {**self.numbers, **dict(self.others)}

    def with_arguments(self, changes: Mapping[str, Any]) -> Self:
        """Returns a copy of the selector that gives the user's function other keyword arguments.

        `changes` maps the names of some of those arguments to their new values.
        """
        present = self.arguments
        checked = {name: checked_like(present[name], new, name) for name, new in changes.items()}
        return self._with_all_parameters(present | checked)

    def _with_all_parameters(self, parameters: dict[str, Any]) -> Self:
        numeric = float | np.ndarray | jax.Array
        numbers = {name: value for name, value in parameters.items() if isinstance(value, numeric)}
        others = tuple(item for item in parameters.items() if item[0] not in numbers)
        return self.replace(numbers=numbers, others=others)

    def _select(self, timeline: Timeline, budget: int, jit: padded.Jit) -> Selection:
        timeline = timeline if is_traced(timeline) else timeline.unpadded()
        result = self.function(timeline, budget, **self.arguments)
        library = array_library(result)
        indices = library.asarray(getattr(result, "indices", result))
        if indices.ndim != 1 or indices.dtype.kind not in "iu" or len(indices) > budget:
            raise _refusal(self, f"{indices.dtype} {list(indices.shape)} for a budget of {budget}")
        indices = indices.astype(np.int32)
        return Selection(library.pad(indices, (0, budget - len(indices)), constant_values=-1))


def as_selector(method: Method) -> Selector:
    """Returns `method` if it is a `Selector`, and wraps any other callable as one."""
    if not callable(method) or isinstance(method, type):
        raise InputError(f"a selector must be callable, such as WFS(); got {method!r}")
    return method if isinstance(method, Selector) else Function.of(method)


def are_valid(indices: np.ndarray, lengths: Any) -> np.ndarray:
    """Returns whether each row of `indices` [..., K] is a valid selection, as an array [...].

    A valid row holds at least one position. Its positions are distinct and below the video's entry
    in `lengths` [...], and its other entries are -1.
    """
    ordered = np.sort(indices)
    repeated = (ordered[..., 1:] == ordered[..., :-1]) & (ordered[..., 1:] >= 0)
    in_range = (ordered[..., 0] >= -1) & (ordered[..., -1] >= 0) & (ordered[..., -1] < lengths)
    return np.asarray(in_range & ~repeated.any(-1))


def checked_picks(selector: Selector, selection: Selection, timeline: Timeline) -> np.ndarray:
    """Returns the positions [budget] of the frames that `selector` picked, as a NumPy array.

    It raises an `InputError` unless `selection` has at least one position, its positions are
    distinct and inside `timeline`, and its other entries are -1.
    """
    indices = np.asarray(selection.indices)
    if indices.ndim != 1 or not are_valid(indices, timeline.length):
        raise _refusal(selector, f"{indices[:20].tolist()} for {timeline.length} frames")
    return indices


def _refusal(selector: Selector, found: str) -> InputError:
    return InputError(
        f"the method {label(selector)} must return a Selection of at most `budget` distinct "
        f"positions in the timeline; it gave {found}"
    )
