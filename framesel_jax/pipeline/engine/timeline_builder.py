"""`TimelineBuilder`, which combines a video's evidence into the timeline that a selector reads."""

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

# A candidate that has the score of a representative which only resembles it loses this share of the
# range of the scores.
BORROWED_SHARE = 1e-3
# If a question asks about things that are seen, a spoken mention of one has this weight.
SPOKEN_SHARE = 0.1
# A match is not weak if speech, screen text and other channels together add at least this much.
WEAK_BELOW_WORDS = 0.3
_log = logging.getLogger(__name__)


class TimelineBuilder:
    """Builds timelines for one video from the records of its evidence.

    Without a scorer, the relevance is visual change if MEC's cues are measured, and otherwise zero.

    Attributes:
      state: the measurements of the video.
      video: the open video.
      scorer: the evidence that scores frames against a query, or None.
      evidence: all the kinds of evidence, with the scorer first.
      picture_evidence: the kinds of evidence that measure the same frames as the scorer.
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
        self.picture_evidence = [each for each in self.evidence if each.NEEDS_PICTURES]
        self._others, self._calibration, self._fusion = others, calibration, fusion
        self._records: dict[int, Any] = {id(each): state.record(each) for each in self.evidence}
        opened = (type(self._records[id(each)]) for each in others)
        self._others_have_relevance = any(kind.relevance is not Record.relevance for kind in opened)

    @property
    def has_timed_evidence(self) -> bool:
        """Whether any evidence, such as speech, can differ between frames that look the same."""
        return any(
            not (each.NEEDS_PICTURES or each.NEEDS_REPRESENTATIVES) for each in self.evidence
        )

    @property
    def transcripts(self) -> list[Transcript]:
        """The video's subtitles or transcribed speech, or an empty list if none are used."""
        return [one for e in self._others if isinstance(e, Subtitles) for one in e.transcripts]

    def need(self, frames: np.ndarray) -> Need:
        """Returns a request that every kind of evidence measure the frame numbers `frames`.

        Nothing is measured until the request reaches the video's `VideoState`.
        """
        return Need(frames, self.evidence)

    def raw_scores(self, frames: np.ndarray, queries: Sequence[Query]) -> np.ndarray:
        """Returns the scorer's uncalibrated cosines or probabilities [Q, n] for `frames` [n].

        Without a scorer, it returns the visual change [1, n], or zeros if MEC's cues are not
        measured.
        """
        if self.scorer:
            record = self._records[id(self.scorer)]
            return np.stack([record.scores(frames, query.bare) for query in queries])
        if cues.CUES not in self.evidence:
            return np.zeros((1, len(frames)))
        distinct, place = np.unique(frames, return_inverse=True)
        return cues.novelty(self._records[id(cues.CUES)].channels(distinct))[None, place]

    def shared(self, plan: Plan) -> Arrays:
        """Returns the timeline's arrays [N, ...] that are the same for every question, by name.

        An example is the frames' features. `plan` lists the N candidates and their representatives.
        """
        arrays = dict(plan.arrays)
        for evidence in self.evidence:
            found = self._records[id(evidence)].channels(_frames_for(evidence, plan))
            _add(arrays, found, evidence, len(plan.frames))
        return arrays

    def asked(self, plan: Plan, query: Query) -> Arrays:
        """Returns the timeline's arrays that depend on the question `query`, by name.

        They are the relevance scores, channels such as the match with speech, and the curves of the
        query's facets. They cover the candidates that `plan` lists.
        """
        arrays = self._channels(plan, query.bare)
        if not self.scorer:
            return arrays
        if query.facets:
            parts = [self._facet_channels(plan, query, facet) for facet in query.facets]
            arrays |= facet_arrays(query, stacked(parts))
        return self._fusion.weigh(Timeline.from_arrays(arrays)).arrays()

    def _facet_channels(self, plan: Plan, query: Query, facet: Facet) -> Arrays:
        """Returns how well each of the N candidates in `plan` matches one `facet` of `query`.

        The result has "scores" and each channel, as curves [N] by name. If the facet is limited to
        a time range, the curves fade outside it. A facet that is only a time gets just "scores",
        which are 1 during that time.
        """
        if facet.is_time:
            return {"scores": self._time_curve(plan, facet)}
        found = self._channels(plan, Query(facet.text))
        if query.asks_what_is_seen and channels.SPEECH in found and not facet.quoted:
            found[channels.SPEECH] = SPOKEN_SHARE * found[channels.SPEECH]
        within = self._time_curve(plan, facet) ** 2 if facet.is_bounded else 1
        return {name: within * curve for name, curve in found.items()}

    def _channels(self, plan: Plan, prompt: Query) -> Arrays:
        """Returns how well each of the N candidates in `plan` matches `prompt`, a text or an image.

        The result maps names to curves [N]: the channels of the evidence, such as speech, and if
        there is a scorer, its "scores" on the scale that selectors expect.
        """
        arrays: Arrays = {}
        for evidence in self._others:
            found = self._records[id(evidence)].relevance(_frames_for(evidence, plan), prompt.words)
            if not isinstance(found, dict) or any(np.ndim(each) != 1 for each in found.values()):
                raise InputError(f"{evidence.name}'s relevance must be a dict of arrays [n]")
            _add(arrays, found, evidence, len(plan.frames))
        if not self.scorer:
            return arrays
        raw = self.raw_scores(plan.encoded, [prompt])[0]
        _add(arrays, self.scorer.channels(raw), self.scorer, len(raw))
        # This breaks ties in favour of the frame that was really scored, for every method.
        if channels.BORROWED in plan.arrays:
            raw = raw - BORROWED_SHARE * np.ptp(raw) * plan.arrays[channels.BORROWED]
        if not self._others_have_relevance:
            del arrays[self.scorer.CHANNEL]
        return arrays | {"scores": self.scorer.calibrate(raw, self._calibration)}

    def _time_curve(self, plan: Plan, facet: Facet) -> np.ndarray:
        """Returns a curve [N] that is 1 during the time that `facet` names, and falls off outside.

        It has a value for each of the N candidates in `plan`. It is all zeros if that time is well
        outside the video or the range that is searched.
        """
        times = self.video.times[plan.frames]
        first, last = facet.seconds(self.video.duration)
        if facet.position:  # A position such as "the end" is relative to the searched range.
            first, last = np.interp(facet.position, (0, 1), times[[0, -1]])
        step = np.diff(times).max(initial=0)
        if first > min(times[-1] + step, self.video.duration) + 1 or last < times[0] - step - 1:
            _log.warning("%r lies outside the part of the video that is searched", facet.text)
            return np.zeros(len(times), np.float32)
        return np.asarray(relations.within(times, first, last), np.float32)

    def timeline(self, plan: Plan, queries: Sequence[Query]) -> tuple[Timeline, np.ndarray]:
        """Returns one timeline for the Q `queries` together, and each query's relevance [Q, N].

        `plan` lists the N candidates and their representatives. With several queries, the timeline
        has each candidate's highest relevance over them.
        """
        shared = self.shared(plan) | {"times": self.video.times[plan.frames]}
        per_query = [self.asked(plan, query) for query in queries]
        if not self.scorer:
            shared["scores"] = self.raw_scores(plan.encoded, queries)[0]
            if "appearance" in shared:
                shared["features"] = cues.centred(shared["appearance"])
        timelines = [
            Timeline.from_arrays(shared | padded_facets(arrays)) for arrays in per_query or [{}]
        ]
        if len(timelines) == 1:
            timeline = self._fusion.apply_rules(timelines[0])
            return timeline, np.asarray(timeline.scores)[None]
        # One ranking cannot share its picks among the facets of every query, so each query's facets
        # are combined into a single curve.
        fusion = self._fusion.with_parameters({"facets": True})
        relevance = np.stack([fusion.apply_rules(timeline).scores for timeline in timelines])
        without_facets = [
            {name: array for name, array in arrays.items() if not name.startswith(CURVES)}
            for arrays in per_query
        ]
        highest = {name: rows.max(axis=0) for name, rows in stacked(without_facets).items()}
        return Timeline.from_arrays(shared | highest | {"scores": relevance.max(axis=0)}), relevance

    def matches(
        self, plan: Plan, prompt: Query, picked: np.ndarray, scored: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns each picked frame's score [K] for `prompt`, and whether it matches poorly [K].

        The score is the scorer's raw one, plus what other channels such as speech add on its scale.

        Args:
          plan: the video's candidates and their representatives.
          prompt: a question, the text of one facet, or an image.
          picked: [K] the picked frame numbers.
          scored: [K] for each pick, the frame that was scored for it: itself or its representative.
        """
        assert self.scorer
        raw = self.raw_scores(np.append(scored, plan.encoded), [prompt])[0]
        count = len(picked)
        added = np.zeros(count, np.float32)
        places = np.searchsorted(plan.frames, picked).clip(max=len(plan.frames) - 1)
        for name, curve in self._channels(plan, prompt).items():
            if name in self._fusion.weights and name != self.scorer.CHANNEL:
                added += self._fusion.weights[name] * curve[places]
        weak = (self.scorer.strength(raw)[:count] < 1) & (added < WEAK_BELOW_WORDS)
        return raw[:count] + self.scorer.unit(raw) * added, weak

    def words(self, frames: np.ndarray, queries: Sequence[Query], limit: int) -> list[str]:
        """Returns what is said or written on the screen at each of the frame numbers `frames`.

        Each text is cut to `limit` characters, preferring the lines that match the `queries`.
        """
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
    """Packs the curves of the F facets of `query` into the named arrays that a timeline stores.

    `parts` maps "scores" and each channel's name to the facets' curves [F, N] over the N
    candidates. Its "scores" entry is removed in place. The result has the curves as [N, F], and a
    table with a row for each facet that holds its weight and its kind, such as quotation or time.
    """
    curves = parts.pop("scores")
    directions = {"before": -1, None: 0, "after": 1}
    roles = [
        [
            0 if facet.is_bounded and not curve.any() else facet.weight,
            *(facet.quoted, facet.is_time, directions[facet.relation], query.count, query.overview),
        ]
        for facet, curve in zip(query.facets, curves, strict=True)
    ]
    found = {CHANNEL + name: rows.T for name, rows in parts.items() if name != channels.COSINE}
    return found | {CURVES: curves.T, ROLES: np.array(roles, np.float32)}


def stacked(asked: Sequence[Arrays]) -> Arrays:
    """Merges Q dicts of arrays [N, ...], one for each query or facet, into one of [Q, N, ...].

    A dict in `asked` that lacks a name contributes zeros for it.
    """
    zeros = {name: np.zeros_like(each[name]) for each in asked for name in each}
    return {name: np.stack([each.get(name, zeros[name]) for each in asked]) for name in zeros}


def _frames_for(evidence: Evidence, plan: Plan) -> np.ndarray:
    """Returns, for each of the N candidates in `plan`, the frame whose `evidence` it is given.

    That is the candidate's representative if the evidence measures the same pictures as the scorer.
    For other evidence, such as speech, it is the candidate itself.
    """
    return plan.encoded if evidence.NEEDS_PICTURES else plan.frames


def _add(arrays: Arrays, new: Arrays, evidence: Evidence, count: int) -> None:
    """Adds the channels `new`, which `evidence` produced, to the timeline's `arrays` in place.

    It raises an `InputError` if a channel's name is already taken, or if the channel's length is
    not `count`, the number of candidates.
    """
    for name, array in new.items():
        if name in arrays or name in ("scores", "times", "frames", "duration", "probes"):
            raise InputError(f"the channel name {name!r} of {evidence.name} is already taken")
        ready = isinstance(array, np.ndarray) and array.shape[:1] == (count,)
        arrays[name] = array if ready else checked(array, (count,), f"{evidence.name}'s {name}", 1)
