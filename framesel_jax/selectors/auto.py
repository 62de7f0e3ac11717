"""This project's selector: one nested ranking, in which every facet has its turn."""

import functools
import math
from collections.abc import Callable
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from framesel_jax.core import (
    channels,
    greedy,
    loops,
    masked,
    relations,
    relaxed,
    tracks,
    unit_vectors,
)
from framesel_jax.core.timeline import Timeline
from framesel_jax.selectors.base import Greedy

# Without the channel `picture`, embeddings this alike show the same one.
SAME_COSINE = 0.99
# A repeated picture is new again where this much is said, this long after any pick.
TELLING_SPEECH, NEW_MOMENT_SECONDS = 0.3, 15.0
# The video is covered in this many parts, as in `metrics.coverage`.
PARTS = 16
# More than any difference in merit, so that a picture repeats only when none is left.
REPEAT_COST = 10.0
# Picks that follow a line, or a scene within one shot, keep this far apart.
LINE_SECONDS, SHOT_SECONDS = 4.0, 10.0
# The cost of a frame that only looks like the one that was scored.
BORROWED_COST = 0.05
# Different slides share a template, so their likeness counts only this much.
HELD_LIKENESS = 0.5
MOST_CROWDING = 3.0
# On the way from the video's mean cosine to 1, frames begin to be related, and are of one scene.
RELATED, SAME_SCENE = 0.15, 0.6


class _Picked(NamedTuple):
    """What the picks so far mean for each frame [N], and the turns [T] that each track has had.

    Attributes:
      cosine: the highest to any pick.
      gap: the least time to one.
      shot_gap: the same, within its own shot.
      scene: how far it is in the scene of one: near in time, and alike.
      shown: 1 if one has its picture.
    """

    cosine: Array
    gap: Array
    shot_gap: Array
    scene: Array
    shown: Array
    served: Array


class Auto(Greedy):
    """Each pick is the most relevant frame for one facet, less what it shares with earlier picks.

    Attributes:
      likeness_weight: the cost of looking just like a pick.
      alike_from: the cosine at which that cost begins.
      nearness_weight: the cost of lying right beside a pick. It fades over a 16th of the video,
        and never applies from one held picture to the next.
      coverage_weight: the reward for lying as far from all picks as any frame does. A held
        picture gets it wherever it lies.
      held_weight: the reward for a picture that stays up, such as a slide.
      recurrence_weight: for a count, the reward for looking like the best match.
      scene_weight: the cost of lying in a pick's scene. With facets and features, and as far as no
        words lead, it takes the place of the costs of likeness and nearness.
    """

    likeness_weight: float = 0.4
    alike_from: float = 0.9
    nearness_weight: float = 0.6
    coverage_weight: float = 0.1
    held_weight: float = 0.1
    recurrence_weight: float = 1.0
    scene_weight: float = 0.1

    RANGES: ClassVar = {
        **dict.fromkeys(["likeness_weight", "nearness_weight", "coverage_weight"], (0, math.inf)),
        **dict.fromkeys(["held_weight", "recurrence_weight", "scene_weight"], (0, math.inf)),
        "alike_from": (-1, 0.999),
    }
    NESTED: ClassVar = True
    READS: ClassVar = {
        *("scores", "features", "facets", channels.SPEECH),
        *(channels.PICTURE_ID, channels.HELD, channels.SHOT, channels.BORROWED),
    }

    def ranks(self, timeline: Timeline, count: Array) -> Array:
        ranking = _Ranking(self, timeline)

        def take(picked: _Picked, pick: Array) -> _Picked:
            return ranking.take(picked, lambda values: values[pick], pick)

        return greedy.rank(ranking.value, take, ranking.start(), timeline.valid, count)

    def soft(self, timeline: Timeline, budget: int, temperature: Array) -> Array:
        if timeline.features is not None:  # NaN in the padding would spoil the gradient.
            timeline = timeline.unchecked(features=timeline.clean("features"))
        ranking, valid = _Ranking(self, timeline), timeline.valid

        def pick(state: tuple[_Picked, Array], step: Array) -> tuple[tuple[_Picked, Array], None]:
            picked, weights = state
            choice = relaxed.choose(ranking.value(picked, valid), 1 - weights, valid, temperature)
            mean = functools.partial(jnp.dot, choice, precision=masked.EXACT)
            picked = ranking.take(picked, mean, jnp.argmax(choice))
            weights += jnp.where(step < timeline.length, choice * (1 - weights), 0)
            return (picked, weights), None

        start = ranking.start(), jnp.zeros(timeline.size, jnp.float32)
        return loops.scan(pick, start, jnp.arange(budget))[0][1]

    def turns(self, timeline: Timeline, count: int) -> np.ndarray | None:
        if timeline.facets is None:
            return None
        turns = tracks.Turns.of(timeline.facets.roles)
        served, order = np.zeros(len(turns.share), np.float32), []
        for _ in range(count):
            order.append(turns.next(served))
            served[order[-1]] += 1
        return np.array(order)


class _Ranking:
    """The value of each frame as the next pick, for the hard and the soft form alike."""

    def __init__(self, auto: Auto, timeline: Timeline) -> None:
        self.auto, self.valid, self.times = auto, timeline.valid, timeline.clean("times")
        self.zeros = jnp.zeros(timeline.size, jnp.float32)
        known = {name: timeline.clean(name) for name in timeline.channels}
        self.held, self.speech, self.borrowed = (
            known.get(name, self.zeros)
            for name in (channels.HELD, channels.SPEECH, channels.BORROWED)
        )
        self.picture = known.get(channels.PICTURE_ID)
        self.features, self.usual_cosine = None, jnp.float32(0)
        if timeline.features is not None:
            self.features = unit_vectors.UnitRows.of(timeline.features, self.valid)
            mean = self.features.take().sum(axis=0) / timeline.length
            self.usual_cosine = jnp.square(mean).sum()
        self.length = jnp.maximum(masked.highest(self.times, self.valid) - self.times[0], 1e-6)
        if timeline.facets is None:
            self.turns = tracks.Turns(jnp.array([tracks.SEEN]), jnp.ones(1), jnp.zeros(1))
            self.curves = masked.min_max(timeline.clean("scores"), self.valid)[None]
            self.shot = self.zeros
        else:
            self.turns = tracks.Turns.of(timeline.facets.roles)
            self.curves = tracks.curves(timeline)
            self.shot = relations.shots(timeline)
            self._favour_recurrences()
        # With few turns each, a facet's next try had better be somewhere else.
        self.crowding = jnp.clip(self.turns.share.sum() - tracks.WHOLE_SHARE, 1, MOST_CROWDING)

    def _favour_recurrences(self) -> None:
        """What is counted looks much the same each time, so its best match finds the rest."""
        if self.features is not None:
            first = jnp.argmax(jnp.where(self.turns.kind == tracks.RECURRING, self.turns.share, 0))
            best = self.features.take(masked.argmax(self.curves[first], self.valid))
            reward = self.auto.recurrence_weight * self.features.along(best)
            counts = self.turns.kind[first] == tracks.RECURRING
            self.curves = self.curves.at[first].add(jnp.where(counts, reward, 0))

    def start(self) -> _Picked:
        far = self.zeros + self.length + NEW_MOMENT_SECONDS
        served = jnp.zeros(len(self.curves), jnp.float32)
        return _Picked(self.zeros - 1, far, far, self.zeros, self.zeros, served)

    def value(self, picked: _Picked, free: Array) -> Array:
        track = self.turns.next(picked.served)
        kind, curve = self.turns.kind[track], self.curves[track]
        rules = {
            tracks.SEEN: self._seen,
            tracks.RECURRING: self._recurring,
            tracks.QUOTED: self._beside_words,
            tracks.TIME: self._time,
            tracks.BESIDE_SEEN: self._beside_seen,
            tracks.BESIDE_WORDS: self._beside_words,
            tracks.WHOLE: self._seen,
            tracks.OVERVIEW: self._overview,
        }
        if len(self.curves) == 1:
            return self._seen(picked, curve)
        return jnp.asarray(jax.lax.switch(kind, [rules[n] for n in sorted(rules)], picked, curve))

    def take(self, picked: _Picked, at: Callable[[Array], Array], pick: Array) -> _Picked:
        """The state after a `pick`. `at` takes an array [N, ...] to its value there, softly."""
        cosine = self.zeros - 1
        if self.features is not None:
            cosine = self.features.along(at(self.features.take()))
        same = cosine > SAME_COSINE
        if self.picture is not None:
            same = self.picture == self.picture[pick]
        gap = jnp.abs(self.times - at(self.times))
        in_shot = self.shot == self.shot[pick]
        above_usual = (cosine - self.usual_cosine) / jnp.maximum(1 - self.usual_cosine, 1e-3)
        related = jnp.clip((above_usual - RELATED) / (SAME_SCENE - RELATED), 0, 1)
        return _Picked(
            jnp.maximum(picked.cosine, cosine),
            jnp.minimum(picked.gap, gap),
            jnp.where(in_shot, jnp.minimum(picked.shot_gap, gap), picked.shot_gap),
            jnp.maximum(picked.scene, _near(gap, self.length / PARTS) * related),
            jnp.maximum(picked.shown, same),
            picked.served.at[self.turns.next(picked.served)].add(1),
        )

    def _seen(self, picked: _Picked, curve: Array) -> Array:
        auto, spread = self.auto, self._spread(picked.gap)
        likeness = jnp.maximum(picked.cosine - auto.alike_from, 0) / (1 - auto.alike_from)
        likeness *= 1 - (1 - HELD_LIKENESS) * self.held
        nearness = _near(picked.gap, self.length / PARTS) * (1 - self.held)
        # Where words lead, the picture may be a talking head, which looks alike throughout.
        by_looks = 1 - self.speech.max()
        utility = curve + auto.held_weight * self.held
        utility += auto.coverage_weight * jnp.maximum(spread, self.held)
        cost = auto.likeness_weight * by_looks * likeness + auto.nearness_weight * nearness
        if len(self.curves) > 1 and self.features is not None:
            in_scene = auto.scene_weight * self.crowding * picked.scene * (1 - self.held)
            by_scene = in_scene + self.held * auto.likeness_weight * likeness
            cost = by_looks * by_scene + (1 - by_looks) * cost
        utility -= cost
        utility -= BORROWED_COST * by_looks * self.borrowed
        said_anew = (self.speech > TELLING_SPEECH) & (picked.gap > NEW_MOMENT_SECONDS)
        # Once every picture is shown, the same one is at least taken from another moment.
        return utility + jnp.where(said_anew, 0, picked.shown) * (spread - REPEAT_COST)

    def _recurring(self, picked: _Picked, curve: Array) -> Array:
        again = jnp.maximum(_near(picked.gap, self.length / PARTS), picked.shot_gap < self.length)
        return curve - again - BORROWED_COST * self.borrowed

    def _time(self, picked: _Picked, curve: Array) -> Array:
        """A span is covered evenly, and a moment from its middle outwards."""
        inside = curve > 0.999
        first, last = masked.lowest(self.times, inside), masked.highest(self.times, inside)
        to_ends = jnp.minimum(self.times - first, last - self.times) + 0.5
        room = jnp.where(inside, jnp.minimum(picked.gap, 2 * to_ends), 0)
        return curve + room / (last - first + 1) - _near(picked.gap, 1.5)

    def _beside_seen(self, picked: _Picked, curve: Array) -> Array:
        return curve - 0.5 * _near(picked.shot_gap, SHOT_SECONDS) - BORROWED_COST * self.borrowed

    def _beside_words(self, picked: _Picked, curve: Array) -> Array:
        return curve - 0.5 * _near(picked.gap, LINE_SECONDS)

    def _overview(self, picked: _Picked, curve: Array) -> Array:
        """Each pick halves the longest stretch that has none. The video's ends are mirrors."""
        to_ends = jnp.minimum(self.times - self.times[0], self.times[0] + self.length - self.times)
        return self._spread(jnp.minimum(picked.gap, 2 * to_ends)) - REPEAT_COST * picked.shown

    def _spread(self, gap: Array) -> Array:
        return gap / jnp.maximum(masked.highest(gap, self.valid), 1e-6)


def _near(gap: Array, reach: Array | float) -> Array:
    return jnp.maximum(1 - gap / reach, 0)
