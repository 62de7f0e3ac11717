"""Any selector, on the channels of relevance under other weights than the default ones."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from jax import Array

from framesel_jax.core import fusion, masked
from framesel_jax.core.pytree import is_traced
from framesel_jax.core.timeline import Selection, Timeline
from framesel_jax.selectors.base import Footage, Probing, Selector, Working

CHANNEL_WEIGHTS = {f"{channel}_weight": channel for channel in fusion.WEIGHTS}


class Weighted(Selector):
    """`selector`, which it stands for in every other way.

    Attributes:
      pictures_weight: of the scorer's channel.
      speech_weight: of what is said.
      text_weight: of what is written on the screen.
    """

    selector: Selector
    pictures_weight: float = fusion.WEIGHTS["pictures"]
    speech_weight: float = fusion.WEIGHTS["speech"]
    text_weight: float = fusion.WEIGHTS["text"]

    RANGES: ClassVar = dict.fromkeys(CHANNEL_WEIGHTS, (0, math.inf))

    def __getattribute__(self, name: str) -> Any:
        if name in ("NESTED", "NEEDS_COSINES", "label", "code", "built_in", "scales"):
            return getattr(self.selector, name)
        if name == "TRAINING_RANGES":
            return {**self.selector.RANGES, **self.selector.TRAINING_RANGES}
        if name == "READS":
            return self.selector.READS and self.selector.READS | fusion.WEIGHTS.keys()
        return super().__getattribute__(name)

    def __call__(self, timeline: Timeline, budget: int) -> Selection:
        return self.selector(self._fused(timeline), budget)

    def soft(self, timeline: Timeline, budget: int, temperature: Array) -> Array:
        return self.selector.soft(self._fused(timeline), budget, temperature)

    def explain(self, timeline: Timeline, budget: int) -> Working:
        return self.selector.explain(self._fused(timeline), budget)

    def probe(self, footage: Footage) -> Probing | None:
        return self.selector.probe(footage)

    def runs_padded(self, timeline: Timeline) -> bool:
        return self.selector.runs_padded(timeline)

    def as_numbers(self) -> Self:
        return self.replace(selector=self.selector.as_numbers())

    def parameters(self) -> dict[str, Any]:
        return self.selector.parameters() | {name: getattr(self, name) for name in CHANNEL_WEIGHTS}

    def with_parameters(self, parameters: Mapping[str, Any]) -> Self:
        own = {name: value for name, value in parameters.items() if name in CHANNEL_WEIGHTS}
        inner = {name: value for name, value in parameters.items() if name not in own}
        return self.replace(selector=self.selector.with_parameters(inner), **own)

    def _fused(self, timeline: Timeline) -> Timeline:
        if not fusion.has_words(timeline.channels):
            return timeline
        weights = {channel: getattr(self, name) for name, channel in CHANNEL_WEIGHTS.items()}
        channels = {name: timeline.clean(name) for name in weights if name in timeline.channels}
        scores = masked.min_max(fusion.fuse(channels, weights), timeline.valid)
        return timeline.unchecked(
            scores=scores if is_traced(scores) else np.asarray(scores),
            # A channel that is switched off is silent for the selector too.
            channels=timeline.channels
            | {name: each * (weights[name] > 0) for name, each in channels.items()},
        )


def with_parameters(selector: Selector, parameters: Mapping[str, Any]) -> Selector:
    """`selector` with some `parameters` changed, which may include the channels' weights."""
    if (parameters.keys() & CHANNEL_WEIGHTS.keys()) - selector.parameters().keys():
        selector = Weighted(selector)
    return selector.with_parameters(parameters)
