"""From the records of several kinds of evidence to the one timeline that a selector reads."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np

from framesel_jax.chat.content import shortened
from framesel_jax.core import channels, relations
from framesel_jax.core.facets import CHANNEL, CURVES, ROLES, padded_facets
from framesel_jax.core.fusion import Fusion
from framesel_jax.core.timeline import Timeline
from framesel_jax.pipeline.engine.plan import Plan
from framesel_jax.pipeline.engine.video_state import Need, VideoState
from framesel_jax.pipeline.evidence import cues
from framesel_jax.pipeline.evidence.base import Evidence, Record
from framesel_jax.pipeline.evidence.scorer import ScorerEvidence
from framesel_jax.pipeline.evidence.subtitles import Subtitles
from framesel_jax.questions.facet import Facet
from framesel_jax.questions.query import Query
from framesel_jax.support.arrays import Arrays, checked
from framesel_jax.support.errors import InputError
from framesel_jax.words.sources import Transcript

# A frame's score is lowered by this share of the range if it is another frame's.
BORROWED_SHARE = 1e-3
# Where things are to be seen, a mention of one counts this much.
SPOKEN_SHARE = 0.1
# What words must add to make a match fair.
FAIR_WORDS = 0.3
_log = logging.getLogger(__name__)


class TimelineBuilder:
    """The `evidence` on one video, of which one kind may be the `scorer`.

    Without a scorer, relevance is visual change if the cues are there, and otherwise zero.
    """

    def __init__(
        self,
        state: VideoState,
        scorer: ScorerEvidence | None,
        others: Sequence[Evidence],
        calibration: str,
        fusion: Fusion,
    ) -> None:
        self.state, self.video, self.scorer = state, state.video, scorer
        self.evidence = [scorer, *others] if scorer else list(others)
        self.looking = [each for each in self.evidence if each.NEEDS_PICTURES]
        self._others, self._calibration, self._fusion = others, calibration, fusion
        self._records: dict[int, Any] = {id(each): state.record(each) for each in self.evidence}
        opened = (type(self._records[id(each)]) for each in others)
        self._others_may_speak = any(kind.relevance is not Record.relevance for kind in opened)

    @property
    def hears(self) -> bool:
        """Whether any evidence tells moments apart that look alike."""
        return any(
            not (each.NEEDS_PICTURES or each.NEEDS_REPRESENTATIVES) for each in self.evidence
        )

    @property
    def transcripts(self) -> list[Transcript]:
        """What is said in the video, as far as that is known."""
        return [one for e in self._others if isinstance(e, Subtitles) for one in e.transcripts]

    def need(self, frames: np.ndarray) -> Need:
        """What must be met before `frames` are asked about."""
        return Need(frames, self.evidence)

    def raw_scores(self, frames: np.ndarray, queries: Sequence[Query]) -> np.ndarray:
        """[Q, n] the scorer's own cosines or probabilities; without one, [1, n] visual change."""
        if self.scorer:
            record = self._records[id(self.scorer)]
            return np.stack([record.scores(frames, query.bare) for query in queries])
        if cues.CUES not in self.evidence:
            return np.zeros((1, len(frames)))
        distinct, place = np.unique(frames, return_inverse=True)
        return cues.novelty(self._records[id(cues.CUES)].channels(distinct))[None, place]

    def shared(self, plan: Plan) -> Arrays:
        """The fields and channels that do not depend on the question."""
        arrays = dict(plan.arrays)
        for evidence in self.evidence:
            found = self._records[id(evidence)].channels(_seen_by(evidence, plan))
            _add(arrays, found, evidence, len(plan.frames))
        return arrays

    def asked(self, plan: Plan, query: Query) -> Arrays:
        """The `scores`, the channels that depend on the `query`, and its facets."""
        arrays = self._channels(plan, query.bare)
        if not self.scorer:
            return arrays
        if query.facets:
            parts = [self._of_facet(plan, query, facet) for facet in query.facets]
            arrays |= facet_arrays(query, stacked(parts))
        return self._fusion.weigh(Timeline.from_arrays(arrays)).arrays()

    def _of_facet(self, plan: Plan, query: Query, facet: Facet) -> Arrays:
        if facet.is_time:
            return {"scores": self._time(plan, facet)}
        found = self._channels(plan, Query(facet.text))
        if query.asks_what_is_seen and channels.SPEECH in found and not facet.quoted:
            found[channels.SPEECH] = SPOKEN_SHARE * found[channels.SPEECH]
        within = self._time(plan, facet) ** 2 if facet.is_bounded else 1
        return {name: within * curve for name, curve in found.items()}

    def _channels(self, plan: Plan, prompt: Query) -> Arrays:
        """Each channel for one text or image, and the `scores` of the pictures alone."""
        arrays: Arrays = {}
        for evidence in self._others:
            found = self._records[id(evidence)].relevance(_seen_by(evidence, plan), prompt.words)
            if not isinstance(found, dict) or any(np.ndim(each) != 1 for each in found.values()):
                raise InputError(f"{evidence.name}'s relevance must be a dict of arrays [n]")
            _add(arrays, found, evidence, len(plan.frames))
        if not self.scorer:
            return arrays
        raw = self.raw_scores(plan.encoded, [prompt])[0]
        _add(arrays, self.scorer.channels(raw), self.scorer, len(raw))
        if channels.BORROWED in plan.arrays:  # Of equals, any method should take the one scored.
            raw = raw - BORROWED_SHARE * np.ptp(raw) * plan.arrays[channels.BORROWED]
        if not self._others_may_speak:
            del arrays[self.scorer.CHANNEL]
        return arrays | {"scores": self.scorer.calibrate(raw, self._calibration)}

    def _time(self, plan: Plan, facet: Facet) -> np.ndarray:
        """[N] 1 where a time lies, or zeros if it is far outside the video or the range."""
        times = self.video.times[plan.frames]
        first, last = facet.seconds(self.video.duration)
        if facet.position:  # It is one within the range that is searched.
            first, last = np.interp(facet.position, (0, 1), times[[0, -1]])
        step = np.diff(times).max(initial=0)
        if first > min(times[-1] + step, self.video.duration) + 1 or last < times[0] - step - 1:
            _log.warning("%r lies outside the part of the video that is searched", facet.text)
            return np.zeros(len(times), np.float32)
        return np.asarray(relations.within(times, first, last), np.float32)

    def timeline(self, plan: Plan, queries: Sequence[Query]) -> tuple[Timeline, np.ndarray]:
        """The timeline for the `queries` together, and each one's relevance [Q, N]."""
        shared = self.shared(plan) | {"times": self.video.times[plan.frames]}
        asked = [self.asked(plan, query) for query in queries]
        if not self.scorer:
            shared["scores"] = self.raw_scores(plan.encoded, queries)[0]
            if "appearance" in shared:
                shared["features"] = cues.centred(shared["appearance"])
        each = [Timeline.from_arrays(shared | padded_facets(own)) for own in asked or [{}]]
        if len(each) == 1:
            timeline = self._fusion.apply_rules(each[0])
            return timeline, np.asarray(timeline.scores)[None]
        # One ranking cannot give every query's facets their turns, so each has a combined curve.
        fusion = self._fusion.with_parameters({"facets": True})
        relevance = np.stack([fusion.apply_rules(timeline).scores for timeline in each])
        plain = [{k: v for k, v in own.items() if not k.startswith(CURVES)} for own in asked]
        highest = {name: rows.max(axis=0) for name, rows in stacked(plain).items()}
        return Timeline.from_arrays(shared | highest | {"scores": relevance.max(axis=0)}), relevance

    def matches(
        self, plan: Plan, prompt: Query, picked: np.ndarray, scored: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """For the `picked` frames [K]: the score with what words add, and whether it is weak."""
        assert self.scorer
        raw = self.raw_scores(np.append(scored, plan.encoded), [prompt])[0]
        count, added = len(picked), np.zeros(len(picked), np.float32)
        places = np.searchsorted(plan.frames, picked).clip(max=len(plan.frames) - 1)
        for name, curve in self._channels(plan, prompt).items():
            if name in self._fusion.weights and name != self.scorer.CHANNEL:
                added += self._fusion.weights[name] * curve[places]
        weak = (self.scorer.strength(raw)[:count] < 1) & (added < FAIR_WORDS)
        return raw[:count] + self.scorer.unit(raw) * added, weak

    def words(self, frames: np.ndarray, queries: Sequence[Query], limit: int) -> list[str]:
        """What is said or written at each of `frames`, in at most `limit` characters."""
        texts = [query.words for query in queries]
        found = [record.words(frames, texts, limit) for record in self._records.values()]
        if (kinds := sum(map(any, found))) > 1:
            limit = limit // kinds - 1
            found = [record.words(frames, texts, limit) for record in self._records.values()]
        return [
            "\n".join(shortened(text, limit) for text in each if text)
            for each in zip(*found, [""] * len(frames), strict=True)
        ]


def facet_arrays(query: Query, parts: Arrays) -> Arrays:
    """The arrays of a timeline's `Facets`, from each channel's rows [F, N] for the `query`."""
    curves, sides = parts.pop("scores"), {"before": -1, None: 0, "after": 1}
    roles = [
        [
            0 if facet.is_bounded and not curve.any() else facet.weight,
            *(facet.quoted, facet.is_time, sides[facet.relation], query.count, query.overview),
        ]
        for facet, curve in zip(query.facets, curves, strict=True)
    ]
    found = {CHANNEL + name: rows.T for name, rows in parts.items() if name != channels.COSINE}
    return found | {CURVES: curves.T, ROLES: np.array(roles, np.float32)}


def stacked(asked: Sequence[Arrays]) -> Arrays:
    """Each channel as [Q, N]. Where evidence says nothing about a query, it is zero."""
    silent = {name: np.zeros_like(each[name]) for each in asked for name in each}
    return {name: np.stack([each.get(name, silent[name]) for each in asked]) for name in silent}


def _seen_by(evidence: Evidence, plan: Plan) -> np.ndarray:
    return plan.encoded if evidence.NEEDS_PICTURES else plan.frames


def _add(arrays: Arrays, new: Arrays, evidence: Evidence, count: int) -> None:
    for name, array in new.items():
        if name in arrays or name in ("scores", "times", "frames", "duration", "probes"):
            raise InputError(f"the channel name {name!r} of {evidence.name} is already taken")
        ready = isinstance(array, np.ndarray) and array.shape[:1] == (count,)
        arrays[name] = array if ready else checked(array, (count,), f"{evidence.name}'s {name}", 1)
