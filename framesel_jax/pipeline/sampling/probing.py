"""Probing, in which a method such as MEC chooses the frames that are encoded."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from framesel_jax.core.timeline import Timeline
from framesel_jax.pipeline.engine.plan import Plan
from framesel_jax.pipeline.engine.video_state import Steps
from framesel_jax.pipeline.sampling.base import Sampler
from framesel_jax.questions.query import Query
from framesel_jax.selectors.base import Selector
from framesel_jax.selectors.origin import label
from framesel_jax.selectors.protocols import Probes
from framesel_jax.support.errors import InputError


class Prober:
    """The view of a video through which a `selector` probes it for one selection.

    It implements the protocol `Footage`.
    """

    def __init__(self, sampler: Sampler, selector: Selector, queries: Sequence[Query]) -> None:
        self._sampler, self._selector, self._queries = sampler, selector, queries
        self._window, self.spread = sampler.window, sampler.spread
        self.duration, self.frames = sampler.window.duration, sampler.window.frames
        self.times = sampler.window.times

    def plan(self) -> Steps[Plan]:
        """Returns the plan that the selector makes by probing, or else the sampler's plan.

        The selector probes only if it is able to and the sampling mode allows it.
        """
        probing = None
        if self._sampler.LETS_METHODS_PROBE and isinstance(self._selector, Probes):
            probing = self._selector.probe(self)
        if not probing:
            return (yield from self._sampler.plan(self._queries))
        frames, probes = yield from probing
        frames = self._checked(frames)
        usable = self._window.usable(frames)
        arrays = {} if probes is None else {"probes": np.asarray(probes)[usable]}
        return Plan.encoding_all(frames[usable], **arrays)

    def look(self, frames: np.ndarray) -> Steps[Timeline]:
        """Has the ascending `frames` scored, and returns their timeline."""
        plan = Plan.encoding_all(self._window.nearest(self._checked(frames)))
        yield self._sampler.builder.need(plan.frames)
        return self._sampler.builder.timeline(plan, self._queries)[0]

    def _checked(self, named: Any) -> np.ndarray:
        """Returns a selector's frame numbers as int64. They must ascend and lie in the video."""
        frames, count = np.asarray(named), len(self._window.video)
        listed = frames.ndim == 1 and frames.dtype.kind in "iu" and len(frames)
        if not (listed and (np.diff([-1, *frames.tolist(), count]) > 0).all()):
            raise InputError(
                f"{label(self._selector)}.probe must name ascending frame numbers below {count}"
            )
        return frames.astype(np.int64)
