"""`Selector`: what a selector declares, and how it is run and checked."""

import numbers
from collections.abc import Callable, Generator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from framesel_jax.core import greedy, hardware
from framesel_jax.core.padding import pad
from framesel_jax.core.pytree import PyTree, is_traced
from framesel_jax.core.timeline import Selection, Timeline
from framesel_jax.errors import InputError, check_budget
from framesel_jax.selectors import trial
from framesel_jax.storage import kept

# A `Selector`, or a plain function of (timeline, budget).
Method = Callable[[Timeline, int], Selection]


class Segment(NamedTuple):
    """A part of the video from the position `start` on, with its `importance` and `budget`."""

    start: int
    importance: float
    budget: int


class Working(NamedTuple):
    """What the report shows of a selector's reasoning: `curves` [N] by title, and `segments`."""

    curves: Mapping[str, Any] = {}
    segments: Sequence[Segment] = ()


class Footage(Protocol):
    """A video as a probing selector sees it. Call both methods with `yield from`.

    Attributes:
      duration: in seconds.
      frames: [M] the numbers of all the frames that may be picked.
      times: [M] their seconds.
    """

    duration: float
    frames: np.ndarray
    times: np.ndarray

    def spread(self, count: int) -> Generator[Any, None, np.ndarray]:
        """About `count` ascending frame numbers from all over the video."""

    def look(self, frames: np.ndarray) -> Generator[Any, None, Timeline]:
        """Scores the ascending `frames`, and gives their timeline."""


# Ends with the frame numbers to pick from, and which of them were the first probes.
Probing = Generator[Any, None, tuple[np.ndarray, np.ndarray | None]]


def probe_evenly(footage: Footage, count: int) -> Probing:
    """Scores only `count` frames from all over the video."""
    return (yield from footage.spread(count)), None


class Selector(PyTree):
    """A frozen pytree: float and array fields are leaves, and the others are static.

    A subclass declares its fields as a dataclass does, and defines `ranks`.

    Attributes:
      RANGES: the closed range of each numeric field that has one.
      TRAINING_RANGES: narrower ones, outside which a value is allowed but makes no sense.
      NESTED: whether the picks for a budget are the first picks for every larger one.
      NEEDS_COSINES: whether it takes scores for cosines between the query and the features.
      READS: the names of the fields and channels that it reads; None for any. Without "scores"
        or "features", no model runs.
      TRACEABLE: whether JAX can trace it and it ignores padding; None to find out by trial.
    """

    RANGES: ClassVar[dict[str, tuple[float, float]]] = {}
    TRAINING_RANGES: ClassVar[dict[str, tuple[float, float]]] = {}
    NESTED: ClassVar[bool] = False
    NEEDS_COSINES: ClassVar[bool] = False
    READS: ClassVar[set[str] | None] = None
    TRACEABLE: ClassVar[bool | None] = None

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # A parent's promises say nothing about a child's code.
        for promise in {"READS", "TRACEABLE"} - vars(cls).keys():
            setattr(cls, promise, None)

    def __post_init__(self) -> None:
        for name, declared in self.DECLARED.items():
            default, value = getattr(type(self), name, None), getattr(self, name)
            if "float" in declared and isinstance(default, int):
                default = float(default)
            vars(self)[name] = checked_like(default, value, name, self.RANGES.get(name))
            if declared in ("int", str(int)) and isinstance(getattr(self, name), float):
                raise InputError(f"{name} must be a whole number, got {value}")

    def ranks(self, timeline: Timeline, count: Array) -> Array:
        """[N] each frame's place among `count` picks, from 0, or -1. `count` <= the length."""
        raise InputError(f"the selector {self.label} must define ranks(timeline, count)")

    def probe(self, footage: Footage) -> Probing | None:
        """A generator that finds its own candidates, for a selector that does."""
        return None

    def explain(self, timeline: Timeline, budget: int) -> Working:
        """The working behind a selection, for the report."""
        return Working()

    def scales(self, count: int) -> np.ndarray:
        """[count] each pick's share of the source's width and height, in pick order."""
        return np.ones(count)

    def soft(self, timeline: Timeline, budget: int, temperature: Array) -> Array:
        """[N] differentiable weights that tend to the picks, for `soft_select`."""
        raise InputError(f"the selector {self.label} has no soft form")

    def as_numbers(self) -> Self:
        """An equal selector with as much as possible in its leaves, to share a sweep's program."""
        return self

    @property
    def label(self) -> str:
        """What results and messages call it."""
        name = type(self).__name__
        return name.lower() if self.built_in else name

    @property
    def built_in(self) -> bool:
        """Whether its code is this package's."""
        return self.code.__module__.startswith(f"{__package__}.")

    @property
    def has_own_code(self) -> bool:
        """Whether it, or any of its stages, is a user's."""
        return not self.built_in or any(map(callable, self.parameters().values()))

    @property
    def code(self) -> Any:
        """The class or function that does the picking."""
        return type(self)

    def parameters(self) -> dict[str, Any]:
        """What `--param` and a grid can set."""
        return {name: getattr(self, name) for name in self.DECLARED}

    def takes(self, name: str) -> bool:
        """Whether `name` is a parameter, even one that is not listed while it is unset."""
        return name in self.parameters()

    def with_parameters(self, parameters: Mapping[str, Any]) -> Self:
        """A copy with some `parameters` changed."""
        return self.replace(**parameters)

    def reads(self, *names: str) -> bool:
        """Whether it may read any of these fields or channels."""
        return self.READS is None or bool(self.READS.intersection(names))

    @property
    def reads_frames(self) -> bool:
        """Whether it may read more than the times, so that frames must be decoded for it."""
        return self.READS is None or bool(self.READS - {"times"})

    def runs_padded(self, timeline: Timeline) -> bool:
        """Whether it can be compiled for padded timelines that have the fields of this one."""
        return trial.runs_padded(self, timeline) if self.TRACEABLE is None else self.TRACEABLE

    def __call__(self, timeline: Timeline, budget: int) -> Selection:
        """Picks min(budget, length) distinct frames. Pure: works under `jit` and `vmap`."""
        budget = check_budget(budget)
        check_timeline(timeline)
        ranks: Any
        if is_traced((self, timeline)):
            ranks = _ranks(self, timeline, budget)
        elif self.runs_padded(timeline):
            ranks = run_padded(_ranks, self, timeline, budget)
        else:
            timeline = timeline.unpadded()
            ranks = self._shaped(self.ranks(timeline, min(budget, timeline.size)), timeline)  # type: ignore[arg-type]
        if is_traced(ranks):
            # Wrong ranks cannot be refused here, so they give no picks at all.
            indices, given = greedy.ranks_to_indices(ranks, budget), (ranks >= 0).sum()
            sound = (given == jnp.minimum(budget, timeline.length)) & (
                given == (indices >= 0).sum()
            )
            return Selection(jnp.where(sound, indices, -1))
        # Outside a trace the budget shapes no program, so trying many budgets compiles nothing.
        ranks, count = np.asarray(ranks), min(budget, int(timeline.length))
        picked = np.flatnonzero((ranks >= 0) & (ranks < count))
        if sorted(ranks[picked]) != list(range(count)) or picked[-1] >= timeline.length:
            raise InputError(
                f"{self.label}.ranks must give the places 0 to {count - 1} to one real frame "
                f"each, and -1 to the rest; it gave {ranks[picked][:20].tolist()} to the "
                f"positions {picked[:20].tolist()} of {timeline.length}"
            )
        in_order = np.full(budget, -1, np.int32)
        in_order[ranks[picked]] = picked
        return Selection(jax.device_put(in_order))

    def _shaped(self, ranks: Any, timeline: Timeline) -> Any:
        ranks = ranks if isinstance(ranks, jax.Array) else np.asarray(ranks)
        if ranks.shape != (timeline.size,) or ranks.dtype.kind != "i":
            raise InputError(
                f"{self.label}.ranks must return whole numbers of shape [{timeline.size}], one "
                f"for each frame; got {ranks.dtype} {list(ranks.shape)}"
            )
        return ranks


def _ranks(selector: Selector, timeline: Timeline, budget: int) -> Array:
    """Only a program that is all this package's own code can be kept between runs."""
    program = _compiled_ranks if selector.has_own_code else _kept_ranks
    return program(selector, timeline, budget)


def _traced_ranks(selector: Selector, timeline: Timeline, budget: int) -> Array:
    selector, timeline = jax.lax.stop_gradient(single_precision((selector, timeline)))
    count = jnp.minimum(budget, timeline.length).astype(jnp.int32)
    with jax.enable_x64(False):
        ranks = selector._shaped(selector.ranks(timeline, count), timeline)
        return jnp.where((ranks < count) & timeline.is_sound(), ranks, -1).astype(jnp.int32)


_compiled_ranks, _kept_ranks = jax.jit(_traced_ranks), kept.program(_traced_ranks)


def single_precision(tree: Any) -> Any:
    """`tree` with 32-bit leaves for its 64-bit ones, so that `jax_enable_x64` changes no pick."""

    def narrowed(leaf: Any) -> Any:
        if isinstance(leaf, Timeline) and leaf.times is not None:
            leaf = leaf.unchecked(times=leaf.clean("times")) if leaf.times.itemsize == 8 else leaf
        if isinstance(leaf, Timeline):
            return jax.tree.map(narrowed, leaf)
        kind = jnp.result_type(leaf)
        return jnp.asarray(leaf, f"{kind.kind}4") if kind.itemsize == 8 else leaf

    return jax.tree.map(narrowed, tree, is_leaf=lambda node: isinstance(node, Timeline))


def checked_like(
    default: Any, value: Any, name: str, limits: tuple[float, float] | None = None
) -> Any:
    """`value` as the kind of thing that the parameter's `default` is, or a refusal."""
    if isinstance(value, jax.Array):
        return value
    if isinstance(default, tuple) and default and all(isinstance(x, float) for x in default):
        if not hasattr(value, "__len__") or len(value) != len(default):
            raise InputError(f"{name} must be {len(default)} numbers, got {value!r}")
        return tuple(checked_like(0.0, item, name, limits) for item in value)
    if isinstance(default, bool):
        if not isinstance(value, bool):
            raise InputError(f"{name} must be true or false, got {value!r}")
        return value
    if not isinstance(default, int | float):
        return value
    value = value.item() if isinstance(value, np.ndarray) and not value.ndim else value
    if not isinstance(value, numbers.Real) or not np.isfinite(float(value)):
        raise InputError(f"{name} must be a finite number, got {value!r}")
    low, high = limits or (-np.inf, np.inf)
    if not low <= float(value) <= high:
        raise InputError(f"{name} must be between {low:g} and {high:g}, got {value}")
    # Always a Python float, so that 1 and 0.5 share one compilation.
    whole = isinstance(default, int) and float(value).is_integer()
    return int(float(value)) if whole else float(value)


def check_timeline(timeline: Timeline) -> None:
    """Refuses anything but the timeline of one video."""
    hardware.current()
    if not isinstance(timeline, Timeline):
        raise InputError(f"a selector takes a Timeline, got {type(timeline).__name__}")
    if timeline.scores.ndim != 1:
        raise InputError("a selector takes one video; use select_batch or jax.vmap for a stack")


def run_padded(function: Callable[..., Any], selector: Any, timeline: Timeline, *rest: Any) -> Any:
    """Calls a jitted `function`. Concrete input is padded to a bucket and gives NumPy results."""
    check_timeline(timeline)
    if is_traced(timeline):
        return function(selector, timeline, *rest)
    result = function(selector, pad(timeline), *rest)
    return result if is_traced(result) else jax.device_get(result)


def per_frame(values: Any, timeline: Timeline) -> Any:
    """A result of `run_padded`, brought back to the size of the caller's timeline."""
    library = jnp if is_traced(values) else np
    return library.pad(values[: timeline.size], (0, max(0, timeline.size - len(values))))
