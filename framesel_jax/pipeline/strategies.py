"""The ways to get from a video to picks: encode everything, let the method probe, or sample.

Each is a generator that yields what it needs measured next. `run` advances those of several
questions together, so that they share every pass over the video.
"""

import dataclasses
import functools
from collections.abc import Generator, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, TypeVar

import numpy as np

from framesel_jax.core.timeline import Timeline
from framesel_jax.errors import InputError
from framesel_jax.evidence.thumbnails import THUMBNAILS
from framesel_jax.pipeline import sparse
from framesel_jax.pipeline.sampling import Sampling
from framesel_jax.pipeline.screens import Plan
from framesel_jax.pipeline.study import Need, Study
from framesel_jax.pipeline.survey import Survey
from framesel_jax.pipeline.witnesses import Witnesses
from framesel_jax.selectors.base import Selector
from framesel_jax.selectors.function import checked_picks
from framesel_jax.selectors.joint import select_joint


class View(NamedTuple):
    """What a selector saw. It is rebuilt on request, so questions share one copy of the features.

    Attributes:
      frames: [N] the candidates' ascending frame numbers.
      stand_ins: [N] the scored frame that speaks for each, if not itself.
      probes: [N] bool, for a method that probed.
      plan: which frames show the same picture, if that is known.
    """

    witnesses: Witnesses
    queries: Sequence[str]
    frames: np.ndarray
    stand_ins: np.ndarray | None = None
    probes: np.ndarray | None = None
    plan: Plan | None = None

    def timeline(self) -> tuple[Timeline, np.ndarray]:
        """The timeline, and each query's relevance [Q, N]."""
        timeline, relevance = self.witnesses.timeline(self.frames, self.queries, self.stand_ins)
        if self.plan is not None:
            timeline = timeline.unchecked(channels=timeline.channels | self.plan.channels())
        return timeline if self.probes is None else timeline.replace(probes=self.probes), relevance


class Outcome(NamedTuple):
    """The frame numbers `picked`, in pick order, from a `view`.

    `scored` names the frame that has each one's score, if that is another with the same picture.
    """

    picked: np.ndarray
    view: View
    scored: np.ndarray | None = None


Result = TypeVar("Result")
Strategy = Generator[Need, None, Outcome]


@dataclasses.dataclass
class Search:
    """What the frame sets of one video share while they are being found."""

    study: Study
    witnesses: Witnesses
    selector: Selector
    sampling: Sampling
    budget: int

    def __post_init__(self) -> None:
        self.window = self.sampling.window(self.study.video)
        self._candidates = functools.cache(lambda n: self.sampling.candidates(self.study.video, n))
        self._survey = functools.cache(lambda n: Survey(self.study, self.sampling, n))
        self._typical: dict[tuple[int, int], np.ndarray] = {}

    def find(self, queries: Sequence[str]) -> Strategy:
        """The strategy that the sampling means, for one query, several jointly, or none."""
        mode = self.sampling.mode
        if mode in ("auto", "sparse") and (probing := self.selector.probe(Footage(self, queries))):
            frames, probes = yield from probing
            usable = self.window.usable(frames := self.checked(frames))
            probes = None if probes is None else np.asarray(probes)[usable]
            return (yield from self.encode_all(queries, frames[usable], probes))
        # Candidates that depended on the budget would stop a ranking from nesting.
        at_least = 1 if self.selector.NESTED else self.budget
        if mode == "auto" and self.witnesses.evidence:
            return (yield from self.encode_distinct(queries, self._survey(at_least)))
        candidates = self._candidates(at_least)
        allowance = sparse.allowance(len(candidates), self.sampling.share, self.budget)
        if mode == "sparse" and allowance < len(candidates) and self.witnesses.scorer:
            return (yield from self.encode_few(queries, candidates, allowance))
        return (yield from self.encode_all(queries, candidates))

    def encode_all(
        self, queries: Sequence[str], candidates: np.ndarray, probes: np.ndarray | None = None
    ) -> Strategy:
        """Scores every candidate. If they run out, the frames farthest in time follow."""
        yield self.witnesses.need(candidates)
        view = View(self.witnesses, queries, candidates, probes=probes)
        picked = candidates[self._pick(view)]
        if len(picked) == len(candidates):
            picked = self.window.extend_farthest(picked, self.budget)
        yield self.witnesses.need(picked)
        return Outcome(picked, view)

    def encode_distinct(self, queries: Sequence[str], survey: Survey) -> Strategy:
        """Scores only the frames that show something new, which are the same for every question."""
        witnesses, candidates = self.witnesses, survey.candidates
        plan = yield from survey.plan(witnesses.looking)
        stand_ins = candidates[plan.stand_in]
        yield witnesses.need(stand_ins)
        view = View(witnesses, queries, candidates, stand_ins, plan=plan)
        picks = self._pick(view)
        # A pick that only resembles its stand-in gives way to it, or else is scored itself.
        same = plan.picture == plan.picture[plan.stand_in]
        if not witnesses.hears:  # Words belong to their own moment.
            picks = sparse.prefer_scored_in_order(
                picks, np.where(same, np.arange(len(same)), plan.stand_in)
            )
        picked, scored = candidates[picks], np.where(same, stand_ins, candidates)[picks]
        if len(picked) == len(candidates):
            picked = self.window.extend_farthest(picked, self.budget)
        scored = np.append(scored, picked[len(scored) :])
        yield witnesses.need(scored)
        return Outcome(picked, view, scored)

    def encode_few(
        self, queries: Sequence[str], candidates: np.ndarray, allowance: int
    ) -> Strategy:
        """Scores `allowance` candidates in a few passes, and lets them stand in for the rest."""
        witnesses = self.witnesses
        # Picks that need a score of their own may use up to `budget` of the allowance.
        free = allowance - self.budget
        scored = yield from self.typical(candidates, min(int(sparse.FIRST_PASS * allowance), free))
        thumbnails = self._thumbnails(candidates)
        yield witnesses.need(candidates[scored])
        for passes_left in range(sparse.REFINEMENTS, 0, -1):
            relevance = witnesses.relevance(candidates[scored], queries).max(axis=0)
            more = sparse.refine(thumbnails, scored, relevance, (free - len(scored)) // passes_left)
            scored = np.union1d(scored, more)
            yield witnesses.need(candidates[more])
        # The selector sees every candidate, so that durations and distances keep their meaning.
        stand_in = scored[sparse.stand_ins(thumbnails, scored)[0]]
        view = View(witnesses, queries, candidates, candidates[stand_in])
        picked = candidates[sparse.prefer_scored(self._pick(view), stand_in)]
        yield witnesses.need(picked)
        return Outcome(picked, view)

    def spread(self, count: int) -> Generator[Need, None, np.ndarray]:
        """About `count` frames from all over the video."""
        if self.sampling.mode != "sparse":
            return self.window.even_probes(count)
        candidates = self._candidates(count)
        return candidates[(yield from self.typical(candidates, count))]

    def typical(self, candidates: np.ndarray, count: int) -> Generator[Need, None, np.ndarray]:
        """The positions of `count` candidates, one from each run of similar ones."""
        yield Need(candidates, [THUMBNAILS], self.witnesses.looking)
        if (key := (len(candidates), count)) not in self._typical:
            self._typical[key] = sparse.representatives(self._thumbnails(candidates), count)
        return self._typical[key]

    def checked(self, frames: Any) -> np.ndarray:
        """The frame numbers that a probing method named, or a refusal."""
        frames, count = np.asarray(frames), len(self.study.video)
        listed = frames.ndim == 1 and frames.dtype.kind in "iu" and len(frames)
        if not (listed and (np.diff([-1, *frames.tolist(), count]) > 0).all()):
            raise InputError(
                f"{self.selector.label}.probe must name ascending frame numbers below {count}"
            )
        return frames.astype(np.int64)

    def _thumbnails(self, candidates: np.ndarray) -> np.ndarray:
        return self.study.record(THUMBNAILS).channels(candidates)["thumbnails"]

    def _pick(self, view: View) -> np.ndarray:
        timeline, relevance = view.timeline()
        if len(relevance) > 1:
            picks = np.asarray(
                select_joint(self.selector, timeline, relevance, self.budget).indices
            )
        else:
            picks = checked_picks(self.selector, timeline, self.budget)
        return picks[picks >= 0]


class Footage:
    """One question's video, as a probing selector sees it."""

    def __init__(self, search: Search, queries: Sequence[str]) -> None:
        self._search, self._queries = search, queries
        self.duration, self.frames = search.window.duration, search.window.frames
        self.times = search.window.times

    def spread(self, count: int) -> Generator[Need, None, np.ndarray]:
        """About `count` ascending frame numbers from all over the video."""
        return self._search.spread(count)

    def look(self, frames: np.ndarray) -> Generator[Need, None, Timeline]:
        """Scores the ascending `frames`, and gives their timeline."""
        search = self._search
        frames, witnesses = search.window.nearest(search.checked(frames)), search.witnesses
        yield witnesses.need(frames)
        return witnesses.timeline(frames, self._queries)[0]


def run(
    study: Study,
    strategies: Sequence[Generator[Need, None, Result]],
    turn: AbstractContextManager[Any],
) -> list[Result]:
    """Advances the `strategies` in step, measuring what they ask for."""
    outcomes: dict[int, Result] = {}
    while len(outcomes) < len(strategies):
        needs = []
        for number, strategy in enumerate(strategies):
            try:
                if number not in outcomes:
                    with turn:
                        needs.append(next(strategy))
            except StopIteration as finished:
                outcomes[number] = finished.value
        study.ensure(needs)
    return [outcomes[number] for number in range(len(strategies))]
