"""`Sampler`: the interface of every mode. As it stands, it encodes every candidate."""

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
    """Plans the encoding of one video, for all its questions, with `at_least` so many candidates.

    Attributes:
      budget: how many frames will be picked.
      LETS_METHODS_PROBE: whether a method such as MEC chooses its own frames instead.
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
        """Yields whatever must be measured to decide. The caller has the stand-ins encoded."""
        yield from ()
        return Plan.encoding_all(self.candidates)

    def spread(self, count: int) -> Steps[np.ndarray]:
        """About `count` ascending frame numbers from all over the video, for a method to probe."""
        yield from ()
        return self.window.even_probes(count)
