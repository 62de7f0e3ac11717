"""`Selector`: what a selector declares, and how it is called."""

import dataclasses
import functools
from collections.abc import Callable, Generator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol, Self, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from framesel_jax import plugins
from framesel_jax.core import channels, greedy
from framesel_jax.core import fusion as fusing
from framesel_jax.core.fusion import Fusion
from framesel_jax.core.pytree import PyTree, Values, checked_like, is_traced
from framesel_jax.core.timeline import Selection, Timeline
from framesel_jax.errors import InputError, check_budget
from framesel_jax.selectors import padded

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


class Step(NamedTuple):
    """A part of a selector's work, which a sweep compiles apart and shares between settings.

    Attributes:
      function: of the `selector`, a timeline, the last step's result and the budget. The final one
        gives the indices.
      selector: with only the parameters that it reads.
      needs_budget: if not, the function is given 0.
    """

    function: Callable[[Any, Timeline, Any, int], Any]
    selector: "Selector"
    needs_budget: bool = True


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
      fusion: if not None, makes the scores anew from the timeline's channels.
      RANGES: the closed range of each numeric field that has one.
      TRAINING_RANGES: narrower ones, outside which a value is allowed but makes no sense.
      NESTED: whether the picks for a budget are the first picks for every larger one.
      NEEDS_COSINES: whether it takes scores for cosines between the query and the features.
      READS: the names of the fields and channels that it reads; None for any. Without "scores"
        or "features", no model runs.
      TRACEABLE: whether JAX can trace it and it ignores padding; None to find out.
    """

    fusion: Fusion | None = dataclasses.field(default=None, kw_only=True, repr=False)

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

    def turns(self, timeline: Timeline, count: int) -> np.ndarray | None:
        """[count] the track that each pick serves, if it gives the facets turns."""
        return None

    def explain(self, timeline: Timeline, budget: int) -> Working:
        """The working behind a selection, for the report."""
        return Working()

    def scales(self, count: int) -> np.ndarray:
        """[count] each pick's share of the full width and height, in pick order."""
        return np.ones(count)

    def frames_for(self, budget: int) -> int:
        """How many frames it picks in a comparison, for the pixels of `budget` whole ones."""
        return budget

    def soft(self, timeline: Timeline, budget: int, temperature: Array) -> Array:
        """[N] differentiable weights that tend to the picks, for `soft_select`."""
        raise InputError(f"the selector {self.label} has no soft form")

    def steps(self) -> list[Step]:
        """The same picks as a call gives, in parts."""
        return [Step(_at_once, self)]

    @property
    def code(self) -> Any:
        """The class or function that does the picking."""
        return type(self)

    @property
    def label(self) -> str:
        """What results and messages call it."""
        name = plugins.name_of(self.code)
        return name.lower() if plugins.is_ours(self.code) else name

    @property
    def has_user_code(self) -> bool:
        """Whether it, or any of its stages, is a user's."""
        return not plugins.is_ours(self.code) or any(map(callable, self.fields().values()))

    def reads(self, *names: str) -> bool:
        """Whether it may read any of these fields or channels."""
        has_stages = any(map(callable, self.fields().values()))
        return self.READS is None or has_stages or bool(self.READS.intersection(names))

    @property
    def reads_frames(self) -> bool:
        """Whether it may read more than the times, so that frames must be decoded for it."""
        return self.READS is None or bool(self.READS - {"times", channels.LABELLED})

    @property
    def reads_facets(self) -> bool:
        """Whether the question must be split for it."""
        return bool(self.parameters().get("facets", self.reads("facets")))

    def fields(self) -> dict[str, Any]:
        """The parameters of the method itself."""
        return {name: getattr(self, name) for name in self.DECLARED if name != "fusion"}

    def with_fields(self, fields: Mapping[str, Any]) -> Self:
        """A copy with some `fields` changed."""
        return self.replace(**fields)

    def parameters(self) -> dict[str, Any]:
        """What `--param` and a grid can set: its fields, and those of its fusion."""
        return self.fields() | (self.fusion.parameters() if self.fusion else {})

    def takes(self, name: str) -> bool:
        """Whether `name` is one of its fields, or a parameter of its fusion."""
        return name in self.fields() or (fusing.takes(name) and self.reads("scores"))

    def with_parameters(self, parameters: Mapping[str, Any]) -> Self:
        """A copy with some `parameters` changed."""
        fields = {name: value for name, value in parameters.items() if name in self.fields()}
        weights = {name: value for name, value in parameters.items() if name not in fields}
        fusion = (self.fusion or Fusion()).with_parameters(weights) if weights else self.fusion
        return self.with_fields(fields).unchecked(fusion=fusion)

    def fusion_over(self, declared: Mapping[str, float]) -> Fusion:
        """Its fusion, with the weights that a run's evidence has `declared` for other channels."""
        known = {**fusing.WEIGHTS, **declared}
        chosen = self.fusion.weights if self.fusion else {}
        if unknown := chosen.keys() - known.keys():
            raise self.no_parameter(unknown.pop() + fusing.SUFFIX)
        return (self.fusion or Fusion()).replace(weights={**known, **chosen})

    def no_parameter(self, name: str) -> InputError:
        """The refusal of a parameter that it does not have."""
        known = ", ".join([*self.fields(), "a NAME_weight for each channel"])
        return InputError(f"{self.label} has no parameter {name!r}; it has {known}")

    def __call__(self, timeline: Timeline, budget: int) -> Selection:
        """Picks min(budget, length) distinct frames. Pure: works under `jit` and `vmap`."""
        padded.check_timeline(timeline)
        return self.select(self.fusion(timeline) if self.fusion else timeline, check_budget(budget))

    def select(self, timeline: Timeline, budget: int, jit: padded.Jit = padded.jit) -> Selection:
        """The picks from a timeline whose scores are fused already."""
        if isinstance(self, Greedy) and not self.has_user_code and is_traced((self, timeline)):
            ranks = padded.run(_ranks_for(budget), self, timeline, jit=jit)
        else:
            ranks = padded.run(_checked_ranks, self, timeline, budget, jit=jit)
        if is_traced(ranks):
            # Wrong ranks cannot be refused here, so they give no picks at all.
            indices, given = greedy.ranks_to_indices(ranks, budget), (ranks >= 0).sum()
            complete = given == jnp.minimum(budget, timeline.length)
            return Selection(jnp.where(complete & (given == (indices >= 0).sum()), indices, -1))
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


class Greedy(Selector):
    """A selector that picks one frame after another, and never looks ahead to the budget.

    Inside a caller's `jit` its `ranks` is given the budget itself, as a Python number, and whatever
    it ranks beyond the video's length is dropped.
    """


@functools.cache
def _ranks_for(budget: int) -> Callable[[Selector, Timeline], Values]:
    return functools.partial(_checked_ranks, budget=budget)


def _at_once(selector: Selector, timeline: Timeline, nothing: None, budget: int) -> Values:
    return selector(timeline, budget).indices


def _checked_ranks(selector: Selector, timeline: Timeline, budget: int) -> Values:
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
            f"{selector.label}.ranks must return whole numbers of shape [{timeline.size}], one "
            f"for each frame; got {ranks.dtype} {list(ranks.shape)}"
        )
    return jnp.where((ranks < count) & timeline.is_usable(), ranks, -1) if traced else ranks


Kind = TypeVar("Kind", bound=Selector)
