"""This project's own selector, `Auto`: a greedy ranking in which a question's facets take turns.

Each pick is made from one track: the relevance curve of a facet, of what comes before or after it,
of the whole question, or of an overview. `core/tracks.py` defines the tracks and their order.
"""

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

# If a timeline has no channel `picture`, frames with a cosine above this show the same picture.
SAME_COSINE = 0.99
# A picture that was already picked may be picked again where the speech's relevance is above the
# first value, and the nearest pick is more than the second value away.
TELLING_SPEECH, NEW_MOMENT_SECONDS = 0.3, 15.0
# The costs of lying near a pick fade over one of this many equal parts of the video. It is the
# number of parts that `metrics.coverage` uses.
PARTS = 16
# The cost of repeating a picked picture. It exceeds any other difference between frames, so a
# picture is repeated only when no new one is left.
REPEAT_COST = 10.0
# The seconds over which the cost of lying near a pick fades: for picks at or around a quotation or
# around a time, and for picks within one shot before or after something seen.
LINE_SECONDS, SHOT_SECONDS = 4.0, 10.0
# The cost of a frame that was not encoded itself, and has the scores of a similar representative.
BORROWED_COST = 0.05
# The factor on the cost of likeness for held pictures, since different slides share a template.
HELD_LIKENESS = 0.5
# The largest factor by which a question with many facets multiplies `scene_weight`.
MOST_CROWDING = 3.0
# On a scale where the video's mean cosine is 0 and identical frames are 1, two frames begin to
# count as one scene at the first value, and count fully from the second.
RELATED, SAME_SCENE = 0.15, 0.6


class _Picked(NamedTuple):
    """What the `Auto` selector remembers between picks: how each frame relates to those so far.

    Attributes:
      cosine: [N] the frame's highest cosine to any pick.
      gap: [N] the seconds to the nearest pick.
      shot_gap: [N] the seconds to the nearest pick in the same shot.
      scene: [N] from 0 to 1, how far the frame is both near in time to a pick and similar to it.
      shown: [N] 1 if a pick shows the same picture, and otherwise 0.
      served: [T] the picks so far for each of the T relevance curves that take turns at picking.
    """

    cosine: Array
    gap: Array
    shot_gap: Array
    scene: Array
    shown: Array
    served: Array


class Auto(Greedy):
    """Picks frames one at a time, for each of the question's facets in turn.

    Each pick is the frame with the highest relevance to that facet, after costs for repeating
    earlier picks and rewards for covering the video. The picks for a budget are the first picks for
    any larger one. A held picture is one that stays on the screen unchanged, such as a slide.

    Attributes:
      likeness_weight: the cost of a frame that looks identical to an earlier pick.
      alike_from: the cosine to a pick at which that cost starts to rise from 0.
      nearness_weight: the cost of a frame right next to an earlier pick. It fades over a 16th of
        the video, and does not apply to held pictures.
      coverage_weight: the reward for the frame that is farthest in time from all picks. Nearer
        frames get proportionally less, but a held picture gets it in full wherever it lies.
      held_weight: the reward for a held picture.
      recurrence_weight: for a counting question, the reward for looking like the best match.
      scene_weight: the cost of a frame that is both near an earlier pick and similar to it. If the
        timeline has facets and features, it replaces the costs of likeness and nearness, though
        less so the better any speech matches the question. Held pictures keep the cost of likeness
        instead.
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
    """Computes the value that the `Auto` selector gives each frame as its next pick.

    The picks are shared among tracks, which take turns. A track is a relevance curve: that of one
    facet, of what comes before or after it, of the whole question, or of an overview of the video.
    Both ordinary picking and the soft form use this class.
    """

    def __init__(self, auto: Auto, timeline: Timeline) -> None:
        self.auto = auto
        self.valid = timeline.valid
        self.times = timeline.clean("times")
        self.zeros = jnp.zeros(timeline.size, jnp.float32)
        known = {name: timeline.clean(name) for name in timeline.channels}
        self.held, self.speech, self.borrowed = (
            known.get(name, self.zeros)
            for name in (channels.HELD, channels.SPEECH, channels.BORROWED)
        )
        self.picture = known.get(channels.PICTURE_ID)
        self.features, self.mean_cosine = None, jnp.float32(0)
        if timeline.features is not None:
            self.features = unit_vectors.UnitRows.of(timeline.features, self.valid)
            mean = self.features.take().sum(axis=0) / timeline.length
            self.mean_cosine = jnp.square(mean).sum()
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
        # The more facets there are, the fewer picks each gets, and the more it matters that its
        # next pick comes from another scene.
        self.crowding = jnp.clip(self.turns.share.sum() - tracks.WHOLE_SHARE, 1, MOST_CROWDING)

    def _favour_recurrences(self) -> None:
        """For a question such as "how many times", rewards frames that resemble the best match.

        The reward is added to the relevance curve of the facet whose occurrences are counted. What
        is counted looks much the same each time, so its best-matching frame finds the other
        occurrences. If several facets are counted, only the one with the largest share of the picks
        gets the reward.
        """
        if self.features is not None:
            track = jnp.argmax(jnp.where(self.turns.kind == tracks.RECURRING, self.turns.share, 0))
            best = self.features.take(masked.argmax(self.curves[track], self.valid))
            reward = self.auto.recurrence_weight * self.features.along(best)
            is_counted = self.turns.kind[track] == tracks.RECURRING
            self.curves = self.curves.at[track].add(jnp.where(is_counted, reward, 0))

    def start(self) -> _Picked:
        """Returns each frame's distance and similarity to the picks, for when there are none yet.

        Every frame starts as far from and unlike any pick, and no facet has had a turn.
        """
        far = self.zeros + self.length + NEW_MOMENT_SECONDS
        served = jnp.zeros(len(self.curves), jnp.float32)
        return _Picked(self.zeros - 1, far, far, self.zeros, self.zeros, served)

    def value(self, picked: _Picked, free: Array) -> Array:
        """Returns how good each frame [N] would be as the next pick. Higher is better.

        The facets, what lies before or after them, the whole question and an overview take turns at
        picking, and the rule of the one whose turn it is applies. `picked` holds each frame's
        distance and similarity to the picks so far. `free`, the mask of frames that may still be
        picked, is not used.
        """
        track = self.turns.next(picked.served)
        kind, curve = self.turns.kind[track], self.curves[track]
        rules = {
            tracks.SEEN: self._visual_value,
            tracks.RECURRING: self._counting_value,
            tracks.QUOTED: self._beside_words_value,
            tracks.TIME: self._time_value,
            tracks.BESIDE_SEEN: self._beside_visual_value,
            tracks.BESIDE_WORDS: self._beside_words_value,
            tracks.WHOLE: self._visual_value,
            tracks.OVERVIEW: self._overview_value,
        }
        if len(self.curves) == 1:
            return self._visual_value(picked, curve)
        return jnp.asarray(jax.lax.switch(kind, [rules[n] for n in sorted(rules)], picked, curve))

    def take(self, picked: _Picked, at: Callable[[Array], Array], pick: Array) -> _Picked:
        """Returns `picked`, each frame's distance and similarity to the picks, after one more pick.

        `pick` is the index of the newly picked frame. `at` is a function that takes an array
        [N, ...] with an entry for each frame, and returns the picked frame's entry. In the soft
        form, it returns a mean over the frames, weighted by how strongly each is chosen.
        """
        cosine = self.zeros - 1
        if self.features is not None:
            cosine = self.features.along(at(self.features.take()))
        same = cosine > SAME_COSINE
        if self.picture is not None:
            same = self.picture == self.picture[pick]
        gap = jnp.abs(self.times - at(self.times))
        in_shot = self.shot == self.shot[pick]
        above_mean = (cosine - self.mean_cosine) / jnp.maximum(1 - self.mean_cosine, 1e-3)
        related = jnp.clip((above_mean - RELATED) / (SAME_SCENE - RELATED), 0, 1)
        return _Picked(
            jnp.maximum(picked.cosine, cosine),
            jnp.minimum(picked.gap, gap),
            jnp.where(in_shot, jnp.minimum(picked.shot_gap, gap), picked.shot_gap),
            jnp.maximum(picked.scene, _near(gap, self.length / PARTS) * related),
            jnp.maximum(picked.shown, same),
            picked.served.at[self.turns.next(picked.served)].add(1),
        )

    def _visual_value(self, picked: _Picked, curve: Array) -> Array:
        """Returns how good each frame [N] is as the next pick for a visual facet or the question.

        That is its relevance in `curve` [N], plus rewards for covering the video and for held
        pictures, minus costs for repeating earlier picks. `picked` holds each frame's distance and
        similarity to those picks.
        """
        auto, spread = self.auto, self._relative_gap(picked.gap)
        likeness = jnp.maximum(picked.cosine - auto.alike_from, 0) / (1 - auto.alike_from)
        likeness *= 1 - (1 - HELD_LIKENESS) * self.held
        nearness = _near(picked.gap, self.length / PARTS) * (1 - self.held)
        # If the speech matches the question, the video may be a talking head, which looks alike
        # throughout. Visual similarity then counts for less.
        visual_share = 1 - self.speech.max()
        utility = curve + auto.held_weight * self.held
        utility += auto.coverage_weight * jnp.maximum(spread, self.held)
        cost = auto.likeness_weight * visual_share * likeness + auto.nearness_weight * nearness
        if len(self.curves) > 1 and self.features is not None:
            in_scene = auto.scene_weight * self.crowding * picked.scene * (1 - self.held)
            by_scene = in_scene + self.held * auto.likeness_weight * likeness
            cost = visual_share * by_scene + (1 - visual_share) * cost
        utility -= cost
        utility -= BORROWED_COST * visual_share * self.borrowed
        has_new_speech = (self.speech > TELLING_SPEECH) & (picked.gap > NEW_MOMENT_SECONDS)
        # Once every picture has been picked, repeats are at least taken far from earlier picks.
        return utility + jnp.where(has_new_speech, 0, picked.shown) * (spread - REPEAT_COST)

    def _counting_value(self, picked: _Picked, curve: Array) -> Array:
        """Returns how good each frame [N] is as the next pick for something that must be counted.

        That is its relevance in `curve` [N], minus a cost for lying near an earlier pick or in the
        same shot, so that each pick shows a new occurrence. `picked` holds each frame's distance to
        the earlier picks.
        """
        again = jnp.maximum(_near(picked.gap, self.length / PARTS), picked.shot_gap < self.length)
        return curve - again - BORROWED_COST * self.borrowed

    def _time_value(self, picked: _Picked, curve: Array) -> Array:
        """Returns how good each frame [N] is as the next pick for a time that the question names.

        `curve` [N] is 1 for the frames within that time, and `picked` holds each frame's distance
        to the earlier picks. A time range is covered evenly, and a single moment from its middle
        outwards.
        """
        inside = curve > 0.999
        first, last = masked.lowest(self.times, inside), masked.highest(self.times, inside)
        to_ends = jnp.minimum(self.times - first, last - self.times) + 0.5
        room = jnp.where(inside, jnp.minimum(picked.gap, 2 * to_ends), 0)
        return curve + room / (last - first + 1) - _near(picked.gap, 1.5)

    def _beside_visual_value(self, picked: _Picked, curve: Array) -> Array:
        """Returns how good each frame [N] is as the next pick for what precedes or follows a sight.

        This serves questions such as "what happens after the door opens?". The value is the
        relevance in `curve` [N], minus a cost for lying near an earlier pick in the same shot.
        `picked` holds each frame's distance to the earlier picks.
        """
        return curve - 0.5 * _near(picked.shot_gap, SHOT_SECONDS) - BORROWED_COST * self.borrowed

    def _beside_words_value(self, picked: _Picked, curve: Array) -> Array:
        """Returns how good each frame [N] is as the next pick for words that the question quotes.

        The same rule serves for what comes before or after a quotation or a named time. The value
        is the relevance in `curve` [N], minus a cost for lying within a few seconds of an earlier
        pick. `picked` holds each frame's distance to the earlier picks.
        """
        return curve - 0.5 * _near(picked.gap, LINE_SECONDS)

    def _overview_value(self, picked: _Picked, curve: Array) -> Array:
        """Returns how good each frame [N] is as the next pick for an overview of the whole video.

        The best frame is the one in the middle of the longest gap between the earlier picks, unless
        it repeats a picked picture. The distance to either end of the video counts double, as if
        the picks were mirrored there. `picked` holds each frame's distance to the earlier picks,
        and the relevance `curve` is ignored.
        """
        to_ends = jnp.minimum(self.times - self.times[0], self.times[0] + self.length - self.times)
        return self._relative_gap(jnp.minimum(picked.gap, 2 * to_ends)) - REPEAT_COST * picked.shown

    def _relative_gap(self, gap: Array) -> Array:
        """Scales `gap` [N], each frame's seconds to the nearest pick, so that the largest is 1.

        Padding is ignored in finding the largest.
        """
        return gap / jnp.maximum(masked.highest(gap, self.valid), 1e-6)


def _near(gap: Array, reach: Array | float) -> Array:
    """Returns a nearness that falls linearly from 1 at a `gap` of 0 to 0 at a gap of `reach`."""
    return jnp.maximum(1 - gap / reach, 0)
