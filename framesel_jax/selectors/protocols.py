"""The optional methods that a selector may define in addition to `ranks`, and their defaults."""

from collections.abc import Generator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from jax import Array

from framesel_jax.core.timeline import Timeline
from framesel_jax.selectors.base import Selector
from framesel_jax.support.arrays import Values


class Segment(NamedTuple):
    """A segment for the report: its first position, its importance and its number of picks."""

    start: int
    importance: float
    budget: int


class Working(NamedTuple):
    """A selector's intermediate results, which the report draws.

    Attributes:
      curves: arrays [N] with a value for each frame, by title.
      segments: the segments that the selector divided the video into.
    """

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
    """The interface through which a selector asks for the frames of a video to be scored.

    Both methods are generators, and must be called with `yield from`.

    Attributes:
      duration: the video's length in seconds.
      frames: [M] the numbers of all the frames that may be picked.
      times: [M] the times of those frames in seconds.
    """

    duration: float
    frames: np.ndarray
    times: np.ndarray

    def spread(self, count: int) -> Generator[Any, None, np.ndarray]:
        """Returns about `count` ascending frame numbers from all over the video."""

    def look(self, frames: np.ndarray) -> Generator[Any, None, Timeline]:
        """Scores the ascending `frames`, and returns their timeline."""


# The generator that `probe` returns. Its result is the frame numbers to pick from, and a mask of
# those among them that were the initial probes, or None.
Probing = Generator[Any, None, tuple[np.ndarray, np.ndarray | None]]


@runtime_checkable
class Probes(Protocol):
    """A selector that chooses which frames get scored, as MEC does."""

    def probe(self, footage: Footage) -> Probing | None:
        """Returns a generator that finds the candidates, or None to use the run's sampling."""


def probe_evenly(footage: Footage, count: int) -> Probing:
    """Implements a `probe` whose candidates are `count` frames spread over the whole video."""
    return (yield from footage.spread(count)), None


class Step(Protocol):
    """A pytree that does one part of a selector's work, and holds only the parameters of that part.

    A sweep runs a step once for all the settings that agree up to it.
    """

    @property
    def needs_budget(self) -> bool:
        """Whether the step's result depends on the budget. If not, it is given a budget of 0."""

    def __call__(self, timeline: Timeline, previous: Any, budget: Any, /) -> Any:
        """Returns this step's result, given the previous one's. The last step gives ranks [N]."""


@runtime_checkable
class HasSteps(Protocol):
    """A selector that is a chain of steps, such as WFS-SB's from the curve to the picks.

    A sweep runs a step only once for all the settings that agree in it and in the steps before it.
    """

    def steps(self) -> Sequence[Step]:
        """Returns the steps that give the selector's ranks when they are run in order."""


def scales(selector: Selector, count: int) -> np.ndarray:
    """Returns the size [count] of each pick, as a fraction of the full width and height.

    The sizes are in the order of picking. They are all 1 unless the selector defines `scales`.
    """
    return selector.scales(count) if hasattr(selector, "scales") else np.ones(count)


def frames_for(selector: Selector, budget: int) -> int:
    """Returns how many frames the selector may pick for the pixels of `budget` full-size frames.

    This keeps a comparison fair when a selector shrinks its frames, as Q-Frame does. It is `budget`
    unless the selector defines `frames_for`.
    """
    return selector.frames_for(budget) if hasattr(selector, "frames_for") else budget
