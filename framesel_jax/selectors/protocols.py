"""What a selector may define beside `ranks`, and what holds for one that does not."""

from collections.abc import Generator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from jax import Array

from framesel_jax.core.timeline import Timeline
from framesel_jax.selectors.base import Selector
from framesel_jax.support.arrays import Values


class Segment(NamedTuple):
    """A part of the video from the position `start` on, with its `importance` and `budget`."""

    start: int
    importance: float
    budget: int


class Working(NamedTuple):
    """A selector's intermediate results, for the report: `curves` [N] by title, and `segments`."""

    curves: Mapping[str, Values] = {}
    segments: Sequence[Segment] = ()


@runtime_checkable
class Explains(Protocol):
    """A selector that can show how it came to its picks."""

    def explain(self, timeline: Timeline, budget: int) -> Working:
        """Returns the curves and segments that the report draws."""


@runtime_checkable
class HasSoftForm(Protocol):
    """A selector that `soft_select` can differentiate."""

    def soft(self, timeline: Timeline, budget: int, temperature: Array) -> Array:
        """Returns weights [N] that tend to 1 at the picks as the temperature falls."""


class Footage(Protocol):
    """A video as a probing selector sees it. Call both methods with `yield from`.

    Attributes:
      duration: the video's length in seconds.
      frames: [M] the numbers of all the frames that may be picked.
      times: [M] their seconds.
    """

    duration: float
    frames: np.ndarray
    times: np.ndarray

    def spread(self, count: int) -> Generator[Any, None, np.ndarray]:
        """Returns about `count` ascending frame numbers from all over the video."""

    def look(self, frames: np.ndarray) -> Generator[Any, None, Timeline]:
        """Scores the ascending `frames`, and returns their timeline."""


# It returns the frame numbers to pick from, and marks those of them that were the first probes.
Probing = Generator[Any, None, tuple[np.ndarray, np.ndarray | None]]


@runtime_checkable
class Probes(Protocol):
    """A selector that chooses which frames get scored, as MEC does."""

    def probe(self, footage: Footage) -> Probing | None:
        """Returns a generator that finds the candidates, or None to leave that to the sampling."""


def probe_evenly(footage: Footage, count: int) -> Probing:
    """Makes only `count` frames from all over the video the candidates."""
    return (yield from footage.spread(count)), None


class Step(Protocol):
    """A pytree that does one part of a selector's work, and holds only the parameters of that part.

    A sweep runs a step once for all the settings that agree up to it.
    """

    @property
    def needs_budget(self) -> bool:
        """Whether its result depends on the budget. If not, it is called with a budget of 0."""

    def __call__(self, timeline: Timeline, previous: Any, budget: Any, /) -> Any:
        """Returns this step's result, given the previous step's. The last returns ranks [N]."""


@runtime_checkable
class HasSteps(Protocol):
    """A selector whose work a sweep can share between settings."""

    def steps(self) -> Sequence[Step]:
        """Returns the steps that give the selector's ranks when they are run in order."""


def scales(selector: Selector, count: int) -> np.ndarray:
    """Returns [count], each pick's share of the full width and height, in the order of picking."""
    return selector.scales(count) if hasattr(selector, "scales") else np.ones(count)


def frames_for(selector: Selector, budget: int) -> int:
    """Returns how many frames it picks in a comparison, for the pixels of `budget` whole ones."""
    return selector.frames_for(budget) if hasattr(selector, "frames_for") else budget
