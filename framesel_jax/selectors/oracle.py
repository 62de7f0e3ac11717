"""The oracle selector, which shows how well a model could answer if selection were perfect."""

from collections.abc import Sequence
from typing import ClassVar

import jax.numpy as jnp
import numpy as np
from jax import Array

from framesel_jax.core import channels, greedy, masked
from framesel_jax.core.timeline import Timeline
from framesel_jax.selectors.base import Greedy, Selector
from framesel_jax.support.errors import InputError

# The start and end in seconds, and the scene number, of each labelled span.
Labels = Sequence[tuple[float, float, int]]


class Oracle(Greedy):
    """A selector that reads the labelled evidence, to show how good perfect picks would be.

    It picks one frame from each labelled scene in rotation. It starts at the middle of each scene
    and then fills the largest gaps. When the scenes have no frames left, it covers the rest of the
    video.
    """

    NESTED: ClassVar = True
    READS: ClassVar = {"times", channels.LABELLED}

    def ranks(self, timeline: Timeline, count: Array) -> Array:
        if channels.LABELLED not in timeline.channels:
            raise InputError("the oracle needs labelled evidence, as a manifest or a store has")
        scene = timeline.clean(channels.LABELLED)
        times, valid = timeline.clean("times"), timeline.valid
        before, after = masked.neighbours(valid & (scene != jnp.roll(scene, 1)))
        first = jnp.where(scene != jnp.roll(scene, 1), jnp.arange(timeline.size), before).clip(0)
        last = jnp.minimum(after, timeline.length) - 1
        to_edges = jnp.minimum(times - times[first], times[last] - times) + 0.5

        def value(state: tuple[Array, Array], free: Array) -> Array:
            scene_picks, gap = state
            room = jnp.where(valid, jnp.minimum(gap, 2 * to_edges), 0) + 1e-3
            return jnp.where(scene > 0, -scene_picks, -timeline.size) + room / (2 * room.max())

        def take(state: tuple[Array, Array], pick: Array) -> tuple[Array, Array]:
            scene_picks, gap = state
            return scene_picks + (scene == scene[pick]), jnp.minimum(
                gap, jnp.abs(times - times[pick])
            )

        start = jnp.zeros(timeline.size, jnp.float32), jnp.full(timeline.size, jnp.inf, jnp.float32)
        return greedy.rank(value, take, start, valid, count)


def wants_labels(selector: Selector) -> bool:
    """Returns whether the selector asks to see which frames lie in the labelled evidence.

    It is true only if the selector's `READS` names the channel `labelled`, as the oracle's does.
    """
    return channels.LABELLED in (selector.READS or ())


def labelled(times: np.ndarray, labels: Labels) -> np.ndarray:
    """Returns the channel [N] that tells the oracle which labelled scene each frame lies in.

    A frame's value is 1 + its scene's number, or 0 if it lies in none. `times` [N] holds the
    frames' times, and `labels` each evidence span's start, end and scene number. A span that
    contains no frame marks the nearest one, unless that is farther away than the longest interval
    between frames. Where spans overlap, the shorter one wins.
    """
    scenes = np.zeros(len(times), np.float32)
    for start, end, scene in sorted(labels, key=lambda span: span[0] - span[1]):
        outside = np.maximum(np.maximum(start - times, times - end), 0)
        if outside.min() <= np.diff(times).max(initial=0):
            scenes[outside == outside.min()] = scene + 1
    return scenes
