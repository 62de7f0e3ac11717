"""The base class `Selector`, which defines what a selector declares and how it is called."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, ClassVar, Self, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from framesel_jax.core import greedy
from framesel_jax.core.fusion import Fusion
from framesel_jax.core.pytree import DECIDED, PyTree, fields_of, holds_floats, is_declared
from framesel_jax.core.timeline import Selection, Timeline
from framesel_jax.selectors import padded
from framesel_jax.selectors.origin import has_user_code, label
from framesel_jax.support.arrays import Values, is_traced
from framesel_jax.support.checks import checked_like
from framesel_jax.support.errors import InputError, check_budget

# A `Selector`, or a plain function of (timeline, budget).
Method = Callable[[Timeline, int], Selection]


class Selector(PyTree):
    """The base class of every way to pick frames. Call an instance with a timeline and a budget.

    A subclass declares its parameters as a dataclass does, and defines `ranks`. It is a frozen
    pytree, whose floats and arrays JAX traces. `protocols.py` lists the optional methods that it
    may also define.

    Attributes:
      fusion: if not None, it recomputes the scores from the timeline's channels before picking.
      RANGES: the lowest and highest allowed value of each numeric field that has limits.
      NESTED: whether the picks for a budget are the first picks for every larger one.
      READS: the names of the timeline's fields and channels that the selector reads, or None if it
        may read any. If they include neither "scores" nor "features", no model is run.
      TRACEABLE: whether JAX can trace the selector and its picks do not depend on the padding. With
        None, a trial on random data decides.
    """

    fusion: Fusion | None = dataclasses.field(default=None, kw_only=True, repr=False)

    RANGES: ClassVar[dict[str, tuple[float, float]]] = {}
    NESTED: ClassVar[bool] = False
    READS: ClassVar[set[str] | None] = None
    TRACEABLE: ClassVar[bool | None] = None

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # These declarations are not inherited, because a subclass's code may not satisfy them.
        for declaration in {"READS", "TRACEABLE"} - vars(cls).keys():
            setattr(cls, declaration, None)

    def __post_init__(self) -> None:
        for field in fields_of(self):
            name, default, given = field.name, field.default, getattr(self, field.name)
            if holds_floats(type(self), name):  # type: ignore[arg-type]
                default = jax.tree.map(lambda n: float(n) if type(n) is int else n, default)
            value = checked_like(default, given, name, self.RANGES.get(name))
            if is_declared(field, int) and isinstance(value, float):
                raise InputError(f"{name} must be a whole number, got {given}")
            self._set(**{name: value})

    def with_fusion(self, fusion: Fusion | None) -> Self:
        """Returns a copy of the selector that combines the channels into scores with `fusion`.

        With None, the copy uses the timeline's scores as they are. Unlike the dataclass method
        `replace`, this does not run `__post_init__` again.
        """
        changed = object.__new__(type(self))
        kept = {name: value for name, value in vars(self).items() if name != DECIDED}
        changed._set(**kept | {"fusion": fusion})
        return changed

    def ranks(self, timeline: Timeline, count: Array) -> Array:
        """Picks `count` frames, and returns each frame's place [N] in the order of picking.

        Places start at 0, and a frame that is not picked gets -1. Each subclass defines this
        method. `count` is the budget, or the video's number of frames without padding if that is
        smaller.
        """
        raise InputError(f"the selector {label(self)} must define ranks(timeline, count)")

    def __call__(self, timeline: Timeline, budget: int) -> Selection:
        """Picks `budget` distinct frames from one video's timeline, or all if it has fewer.

        The result holds their positions in the timeline. The call is a pure function, so it works
        under `jax.jit` and `jax.vmap`.
        """
        padded.check_timeline(timeline)
        fused = self.fusion(timeline) if self.fusion else timeline
        return self._select(fused, check_budget(budget), padded.jit)

    def _select(self, timeline: Timeline, budget: int, jit: padded.Jit) -> Selection:
        if isinstance(self, Greedy) and not has_user_code(self) and is_traced((self, timeline)):
            ranks = padded.run(_ranks_for(budget), self, timeline, jit=jit)
        else:
            ranks = padded.run(_checked_ranks, self, timeline, budget, jit=jit)
        if is_traced(ranks):
            # Traced code cannot raise an error for invalid ranks, so they give no picks at all.
            indices = greedy.ranks_to_indices(ranks, budget)
            ranked = (ranks >= 0).sum()
            complete = ranked == jnp.minimum(budget, timeline.length)
            return Selection(jnp.where(complete & (ranked == (indices >= 0).sum()), indices, -1))
        # Outside a trace, NumPy builds the result. No compiled shape then depends on the budget, so
        # trying many budgets compiles nothing new.
        ranks, count = np.asarray(ranks), min(budget, int(timeline.length))
        picked = np.flatnonzero((ranks >= 0) & (ranks < count))
        if sorted(ranks[picked]) != list(range(count)) or picked[-1] >= timeline.length:
            raise InputError(
                f"{label(self)}.ranks must give the places 0 to {count - 1} to one real frame "
                f"each, and -1 to the rest; it gave {ranks[picked][:20].tolist()} to the "
                f"positions {picked[:20].tolist()} of {timeline.length}"
            )
        in_order = np.full(budget, -1, np.int32)
        in_order[ranks[picked]] = picked
        return Selection(jax.device_put(in_order))


def select_fused(
    selector: Selector, timeline: Timeline, budget: int, jit: padded.Jit = padded.jit
) -> Selection:
    """Picks `budget` frames with `selector`, using the timeline's scores as they are.

    The selector's own fusion is skipped, because the caller has already combined the channels into
    the scores. `jit` is the function that compiles a built-in selector, such as `jax.jit`.
    """
    if has_user_code(selector):
        # A user's selector may override `__call__`, which must not be bypassed.
        return selector.with_fusion(None)(timeline, budget)
    return selector._select(timeline, budget, jit)


class Greedy(Selector):
    """The base class of selectors that pick frames one by one, in the same order for any budget.

    When a built-in subclass is called inside a caller's `jax.jit`, its `ranks` method is given the
    budget as a Python number, so that the length of its loop is static. If the video has fewer
    frames than that, the surplus picks are dropped afterwards.
    """


@functools.cache
def _ranks_for(budget: int) -> Callable[[Selector, Timeline], Values]:
    """Returns a function of (selector, timeline) that gives the checked ranks for `budget` picks.

    The budget is bound as a Python number, so it is static under `jax.jit`. The same budget always
    gives the same function object, so that `jax.jit` can reuse its compiled program.
    """
    return functools.partial(_checked_ranks, budget=budget)


def _checked_ranks(selector: Selector, timeline: Timeline, budget: int) -> Values:
    """Calls the selector's `ranks` method, and refuses a result that is not N integers.

    Under a JAX trace, ranks beyond the number of picks become -1. Traced code cannot raise an error
    for invalid values, so if `timeline.is_usable()` is false there, all the ranks become -1.
    """
    ranks: Any
    if traced := is_traced((selector, timeline)):
        selector, timeline = jax.lax.stop_gradient((selector, timeline))
        count = jnp.minimum(budget, timeline.length).astype(jnp.int32)
        with jax.enable_x64(False):
            # The budget is a Python number only where `_ranks_for` has bound it.
            steps: Any = min(budget, timeline.size) if isinstance(budget, int) else count
            ranks = jnp.asarray(selector.ranks(timeline, steps))
    else:
        ranks = np.asarray(selector.ranks(timeline, min(budget, timeline.size)))  # type: ignore[arg-type]
    if ranks.shape != (timeline.size,) or ranks.dtype.kind != "i":
        raise InputError(
            f"{label(selector)}.ranks must return whole numbers of shape [{timeline.size}], one "
            f"for each frame; got {ranks.dtype} {list(ranks.shape)}"
        )
    return jnp.where((ranks < count) & timeline.is_usable(), ranks, -1) if traced else ranks


Kind = TypeVar("Kind", bound=Selector)
