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
    """Plans which frames of one video are encoded, for all of its questions.

    Args:
      at_least: the fewest candidates wanted. The sampling rate is raised to reach that many.

    Attributes:
      budget: how many frames will be picked.
      window: the frames that may be picked.
      candidates: [N] the candidates' frame numbers, in ascending order.
      LETS_METHODS_PROBE: whether a method such as MEC may choose the frames that are encoded, in
        place of `plan`.
      PER_QUESTION: whether the plan depends on the question, so that no store can hold it.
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
        """Returns the plan for the `queries`, after yielding any frames that it needs measured.

        It is left to the caller to have the plan's representatives encoded.
        """
        yield from ()
        return Plan.encoding_all(self.candidates)

    def spread(self, count: int) -> Steps[np.ndarray]:
        """Returns about `count` ascending frame numbers from all over the video, as probes.

        Like `plan`, it first yields any frames that it needs measured.
        """
        yield from ()
        return self.window.even_probes(count)
