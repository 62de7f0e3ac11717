"""This project's selector: one nested ranking that spends no frame on a picture it already has."""

import math
from typing import ClassVar, NamedTuple

import jax.numpy as jnp
from jax import Array

from framesel_jax.core import channels, greedy, masked
from framesel_jax.core.timeline import Timeline
from framesel_jax.selectors.base import Selector

# Without the channel `picture`, embeddings this alike show the same one.
SAME_COSINE = 0.99
# A repeated picture is new again where this much is said, this long after any pick.
TELLING_SPEECH, NEW_MOMENT_SECONDS = 0.3, 15.0
# The video is covered in this many parts, as in `metrics.coverage`.
PARTS = 16


class _Picked(NamedTuple):
    """For each frame, of the picks so far: the highest cosine, the least gap in time, and whether
    any has its picture.
    """

    cosine: Array
    gap: Array
    shown: Array


class Auto(Selector):
    """Each pick is the most relevant frame, less what it shares with the earlier ones.

    Attributes:
      likeness_weight: the cost of looking just like a pick.
      alike_from: the cosine at which that cost begins.
      nearness_weight: the cost of lying right beside a pick. It fades over a 16th of the video,
        and never applies from one held picture to the next.
      coverage_weight: the reward for lying as far from all picks as any frame does.
      held_weight: the reward for a picture that stays up, such as a slide.
    """

    likeness_weight: float = 0.4
    alike_from: float = 0.9
    nearness_weight: float = 0.6
    coverage_weight: float = 0.1
    held_weight: float = 0.1

    RANGES: ClassVar = {
        **dict.fromkeys(
            ["likeness_weight", "nearness_weight", "coverage_weight", "held_weight"], (0, math.inf)
        ),
        "alike_from": (-1, 0.999),
    }
    NESTED: ClassVar = True
    READS: ClassVar = {"scores", "features", channels.PICTURE_ID, channels.HELD, channels.SPEECH}

    def ranks(self, timeline: Timeline, count: Array) -> Array:
        valid, times = timeline.valid, timeline.clean("times")
        zeros = jnp.zeros(timeline.size, jnp.float32)
        held, speech = (
            timeline.clean(name) if name in timeline.channels else zeros
            for name in (channels.HELD, channels.SPEECH)
        )
        merit = masked.min_max(timeline.clean("scores"), valid) + self.held_weight * held
        features = None if timeline.features is None else masked.unit(timeline.clean("features"))
        reach = jnp.maximum(masked.highest(times, valid) - times[0], 1e-6) / PARTS
        # Where words lead, the picture may be a talking head, which looks alike throughout.
        by_looks = 1 - speech.max()

        def value(picked: _Picked, free: Array) -> Array:
            likeness = jnp.maximum(picked.cosine - self.alike_from, 0) / (1 - self.alike_from)
            nearness = jnp.maximum(1 - picked.gap / reach, 0) * (1 - held)
            widest = jnp.maximum(masked.highest(picked.gap, valid), 1e-6)
            utility = merit + self.coverage_weight * picked.gap / widest
            utility -= self.likeness_weight * by_looks * likeness + self.nearness_weight * nearness
            new = ~picked.shown | ((speech > TELLING_SPEECH) & (picked.gap > NEW_MOMENT_SECONDS))
            # Once every picture is shown, the same one is at least taken from another moment.
            return jnp.where(
                (free & new).any(), jnp.where(new, utility, -jnp.inf), utility + picked.gap / widest
            )

        def take(picked: _Picked, pick: Array) -> _Picked:
            cosine = zeros - 1
            if features is not None:
                cosine = jnp.dot(features, features[pick], precision=masked.EXACT)
            same = cosine > SAME_COSINE
            if channels.PICTURE_ID in timeline.channels:
                picture = timeline.clean(channels.PICTURE_ID)
                same = picture == picture[pick]
            gap = jnp.minimum(picked.gap, jnp.abs(times - times[pick]))
            return _Picked(jnp.maximum(picked.cosine, cosine), gap, picked.shown | same)

        start = _Picked(zeros - 1, zeros + PARTS * reach + NEW_MOMENT_SECONDS, zeros > 0)
        return greedy.rank(value, take, start, valid, count)
