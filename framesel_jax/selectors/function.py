"""A plain function as a selector, and the check on what any selector returns."""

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
    """`function(timeline, budget, **parameters)`, which returns a `Selection` or positions.

    Attributes:
      function: the user's own. Its arguments that have defaults are the parameters.
      numbers: those that are floats, by name.
      others: the rest, as (name, value) pairs.
    """

    function: Method
    numbers: dict[str, Any]
    others: tuple[tuple[str, object], ...] = dataclasses.field(metadata={"pytree_node": False})

    @classmethod
    def of(cls, function: Method) -> Self:
        """`function` with its own defaults."""
        try:
            signature = inspect.signature(function)
            signature.bind("timeline", "budget")
        except (TypeError, ValueError) as error:
            name = plugins.name_of(function)
            raise InputError(f"the method {name} must take (timeline, budget): {error}") from None
        further = list(signature.parameters.values())[2:]
        defaults = {each.name: each.default for each in further if each.default is not each.empty}
        return cls(function, {}, ())._holding(defaults)

    @property
    def __wrapped__(self) -> Method:
        return self.function

    @property
    def arguments(self) -> dict[str, Any]:
        """The function's further arguments by name."""
        return {**self.numbers, **dict(self.others)}

    def with_arguments(self, changes: Mapping[str, Any]) -> Self:
        """Returns a copy with some arguments changed."""
        present = self.arguments
        checked = {name: checked_like(present[name], new, name) for name, new in changes.items()}
        return self._holding(present | checked)

    def _holding(self, parameters: dict[str, Any]) -> Self:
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
    """`method` itself, or a function or other callable wrapped as a `Selector`."""
    if not callable(method) or isinstance(method, type):
        raise InputError(f"a selector must be callable, such as WFS(); got {method!r}")
    return method if isinstance(method, Selector) else Function.of(method)


def are_valid(indices: np.ndarray, lengths: Any) -> np.ndarray:
    """[...] whether `indices` [..., K] are one or more distinct positions below `lengths` [...]."""
    ordered = np.sort(indices)
    repeated = (ordered[..., 1:] == ordered[..., :-1]) & (ordered[..., 1:] >= 0)
    in_range = (ordered[..., 0] >= -1) & (ordered[..., -1] >= 0) & (ordered[..., -1] < lengths)
    return np.asarray(in_range & ~repeated.any(-1))


def checked_picks(selector: Selector, selection: Selection, timeline: Timeline) -> np.ndarray:
    """[budget] the positions that `selector` gave for one video, or a refusal if they are wrong."""
    indices = np.asarray(selection.indices)
    if indices.ndim != 1 or not are_valid(indices, timeline.length):
        raise _refusal(selector, f"{indices[:20].tolist()} for {timeline.length} frames")
    return indices


def _refusal(selector: Selector, found: str) -> InputError:
    return InputError(
        f"the method {label(selector)} must return a Selection of at most `budget` distinct "
        f"positions in the timeline; it gave {found}"
    )
