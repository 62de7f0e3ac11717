"""`Sampler`: the base class of the sampling modes, which itself encodes every candidate."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from framesel_jax.pipeline.engine.plan import Plan
from framesel_jax.pipeline.engine.timeline_builder import TimelineBuilder
from framesel_jax.pipeline.engine.video_state import Steps
from framesel_jax.pipeline.sampling.options import Sampling
from framesel_jax.pipeline.sampling.window import Window
from framesel_jax.questions.query import Query


class Sampler:
    """Decides which of one video's candidates the scorer encodes, for all of its questions.

    It is the base class of the sampling modes, and itself has every candidate encoded.

    Args:
      builder: the object that holds the video and builds its timelines from measured frames.
      sampling: the sampling settings, such as the rate of the candidates and the time range.
      at_least: the fewest candidates wanted. The sampling rate is raised to reach that many.

    Attributes:
      budget: how many frames will be picked.
      window: the frames that may be picked, which are in the time range and not damaged.
      candidates: [N] the candidates' frame numbers, in ascending order.
      LETS_METHODS_PROBE: whether a method such as MEC may itself choose the frames that are
        encoded, in place of this sampler.
      PER_QUESTION: whether the choice of frames depends on the question, so that no store can hold
        it.
    """

    LETS_METHODS_PROBE: ClassVar[bool] = False
    PER_QUESTION: ClassVar[bool] = False

    def __init__(
        self, builder: TimelineBuilder, sampling: Sampling, budget: int, at_least: int
    ) -> None:
        self.builder, self.sampling, self.budget = builder, sampling, budget
        self.window = Window(builder.video, sampling)
        self.candidates = self.window.candidates(at_least)

    def plan(self, queries: Sequence[Query]) -> Steps[Plan]:
        """Returns a `Plan` that lists the candidates, and the representative of each one.

        `queries` are the texts that frames will be scored against. This is a generator: if it needs
        frames measured in order to decide, it first yields requests for them, which the caller
        fulfils. It is also left to the caller to have the representatives encoded.
        """
        yield from ()
        return Plan.encoding_all(self.candidates)

    def spread(self, count: int) -> Steps[np.ndarray]:
        """Returns about `count` ascending frame numbers from all over the video.

        A method such as MEC scores these frames first, to decide where to look more closely. This
        is a generator: if it needs frames measured in order to choose, it first yields requests for
        them, which the caller fulfils.
        """
        yield from ()
        return self.window.even_probes(count)
