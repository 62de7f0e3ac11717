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
    """Lets a selector such as MEC choose which frames are scored, for one selection from a video.

    The `selector` is given this object as its `Footage`. From it the selector reads the times of
    the frames that may be picked, and asks for the scores of a few frames at a time. Frames are
    scored against `queries`. `sampler` chooses the frames if the selector does not.
    """

    def __init__(self, sampler: Sampler, selector: Selector, queries: Sequence[Query]) -> None:
        self._sampler, self._selector, self._queries = sampler, selector, queries
        self._window, self.spread = sampler.window, sampler.spread
        self.duration, self.frames = sampler.window.duration, sampler.window.frames
        self.times = sampler.window.times

    def plan(self) -> Steps[Plan]:
        """Returns a `Plan` that lists the candidates, and says which of them are encoded.

        The selector chooses the frames itself, by scoring a few at a time, if it is able to and the
        sampling mode allows it. Otherwise the sampler chooses. This is a generator, which first
        yields requests for the frames that the caller must measure.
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
        """Returns a timeline with the scores of `frames`, which are ascending frame numbers.

        A selector calls this to examine frames of its choice. It is a generator, which first yields
        a request that the caller score those frames.
        """
        plan = Plan.encoding_all(self._window.nearest(self._checked(frames)))
        yield self._sampler.builder.need(plan.frames)
        return self._sampler.builder.timeline(plan, self._queries)[0]

    def _checked(self, named: Any) -> np.ndarray:
        """Returns the frame numbers `named`, which a selector asked for, as an int64 array.

        Raises `InputError` unless they are one or more ascending integers that lie in the video.
        """
        frames, count = np.asarray(named), len(self._window.video)
        listed = frames.ndim == 1 and frames.dtype.kind in "iu" and len(frames)
        if not (listed and (np.diff([-1, *frames.tolist(), count]) > 0).all()):
            raise InputError(
                f"{label(self._selector)}.probe must name ascending frame numbers below {count}"
            )
        return frames.astype(np.int64)
