"""The optional methods that a selector may define in addition to `ranks`, and their defaults."""

from collections.abc import Generator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from jax import Array

from framesel_jax.core.timeline import Timeline
from framesel_jax.selectors.base import Selector
from framesel_jax.support.arrays import Values


class Segment(NamedTuple):
    """One stretch of a video that a selector gave its own share of the budget, for the report.

    `start` is the position of its first frame in the timeline, `importance` is how highly the
    selector rated it, and `budget` is the number of picks that it was given.
    """

    start: int
    importance: float
    budget: int


class Working(NamedTuple):
    """The intermediate results from a selector's `explain`, drawn in the report on its picks.

    Attributes:
      curves: arrays [N] with a value for each frame, by title.
      segments: the segments that the selector divided the video into.
    """

    curves: Mapping[str, Values] = {}
    segments: Sequence[Segment] = ()


@runtime_checkable
class Explains(Protocol):
    """The protocol of a selector with an `explain` method, whose results the report draws.

    The method returns the intermediate curves and segments that led to the selector's picks.
    """

    def explain(self, timeline: Timeline, budget: int) -> Working:
        """Returns the intermediate results of picking `budget` frames, for the report to draw.

        They are curves with a value for each frame, and the segments that the video was divided
        into.
        """


@runtime_checkable
class HasSoftForm(Protocol):
    """The protocol of a selector with a `soft` method, a differentiable version of its picking.

    `soft_select` calls that method, so that the selector's parameters can be trained by gradients.
    """

    def soft(self, timeline: Timeline, budget: int, temperature: Array) -> Array:
        """Returns a differentiable weight [N] for each frame, in place of `budget` hard picks.

        As `temperature` falls towards 0, the weights tend to 1 at the picked frames and 0
        elsewhere.
        """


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
        """Returns about `count` ascending frame numbers from all over the video, for scoring.

        It is a generator, so a selector calls it as `frames = yield from footage.spread(count)`.
        """

    def look(self, frames: np.ndarray) -> Generator[Any, None, Timeline]:
        """Scores the video's frames with these ascending numbers, and returns a timeline of them.

        It is a generator, so a selector calls it as `timeline = yield from footage.look(frames)`.
        """


# The generator that `probe` returns. Its result is the frame numbers to pick from, and a mask of
# those among them that were the initial probes, or None.
Probing = Generator[Any, None, tuple[np.ndarray, np.ndarray | None]]


@runtime_checkable
class Probes(Protocol):
    """The protocol of a selector whose `probe` method chooses which frames get scored.

    MEC is one: it scores sparse frames first, and then more frames around the best of them.
    """

    def probe(self, footage: Footage) -> Probing | None:
        """Returns a generator that chooses the candidates, scoring frames through `footage`.

        The generator's result is the candidates' frame numbers, and either a mask of those that
        were scored first or None. If this method returns None instead of a generator, the
        candidates are sampled in the run's usual way.
        """


def probe_evenly(footage: Footage, count: int) -> Probing:
    """Chooses about `count` frames from all over the video as a selector's only candidates.

    A selector can return this generator from its `probe` method. Its result is the frame numbers,
    and None in place of a mask of frames that were scored in a first round.
    """
    return (yield from footage.spread(count)), None


class Step(Protocol):
    """The protocol of one stage in a selector's computation, such as finding segment boundaries.

    A step is a callable pytree that holds only the parameters that it reads. A sweep can therefore
    run it once for all the settings that have the same parameters in it and in the earlier steps.
    """

    @property
    def needs_budget(self) -> bool:
        """Whether the result of this stage of a selector depends on the number of frames to pick.

        If it does not, a sweep passes it a budget of 0.
        """

    def __call__(self, timeline: Timeline, previous: Any, budget: Any, /) -> Any:
        """Runs this stage of a selector on one video, and returns the input for the next stage.

        `previous` is the result of the stage before, or None for the first. The last stage returns
        the ranks [N].
        """


@runtime_checkable
class HasSteps(Protocol):
    """The protocol of a selector that exposes its computation as a chain of stages, called steps.

    WFS-SB, for example, measures change, finds boundaries, divides the budget and picks frames. A
    sweep runs a step only once for all the settings that have the same parameters in it and in the
    steps before it.
    """

    def steps(self) -> Sequence[Step]:
        """Returns the stages of the selector's computation in order, as callable pytrees.

        Each is called with the timeline, the previous stage's result and the budget. The last one
        returns the selector's ranks.
        """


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
