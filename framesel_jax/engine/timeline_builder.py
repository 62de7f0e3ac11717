"""From the records of several kinds of evidence to the one timeline that a selector reads."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from framesel_jax.chat.content import shortened
from framesel_jax.core.fusion import Fusion
from framesel_jax.core.pytree import Arrays
from framesel_jax.core.timeline import Timeline
from framesel_jax.engine.plan import Plan
from framesel_jax.engine.video_state import Need, VideoState
from framesel_jax.errors import InputError
from framesel_jax.evidence import cues
from framesel_jax.evidence.base import Evidence, Record, checked
from framesel_jax.evidence.scorer import ScorerEvidence
from framesel_jax.questions.query import Query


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
        return any(not (each.NEEDS_PICTURES or each.NEEDS_STAND_INS) for each in self.evidence)

    def need(self, frames: np.ndarray) -> Need:
        """What must be met before `frames` are asked about."""
        return Need(frames, self.evidence)

    def raw_scores(self, frames: np.ndarray, queries: Sequence[Query]) -> np.ndarray:
        """[Q, n] the scorer's own cosines or probabilities; without one, [1, n] visual change."""
        if self.scorer:
            return np.stack([self._records[id(self.scorer)].scores(frames, q) for q in queries])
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
        """The `scores`, and the channels that depend on the `query`."""
        arrays: Arrays = {}
        for evidence in self._others:
            found = self._records[id(evidence)].relevance(_seen_by(evidence, plan), query.words)
            if not isinstance(found, dict) or any(np.ndim(each) != 1 for each in found.values()):
                raise InputError(f"{evidence.name}'s relevance must be a dict of arrays [n]")
            _add(arrays, found, evidence, len(plan.frames))
        if not self.scorer:
            return arrays
        raw = self.raw_scores(plan.encoded, [query])[0]
        _add(arrays, self.scorer.channels(raw), self.scorer, len(raw))
        if not self._others_may_speak:
            del arrays[self.scorer.CHANNEL]
        scores = self.scorer.calibrate(raw, self._calibration)
        return self._fusion(Timeline(scores, channels=arrays)).frame_arrays()

    def timeline(self, plan: Plan, queries: Sequence[Query]) -> tuple[Timeline, np.ndarray]:
        """The timeline for the `queries` together, and each one's relevance [Q, N]."""
        arrays = self.shared(plan) | {"times": self.video.times[plan.frames]}
        asked = [self.asked(plan, query) for query in queries]
        arrays |= {name: rows.max(axis=0) for name, rows in stacked(asked).items()}
        if self.scorer:
            return Timeline.from_arrays(arrays), np.stack([each["scores"] for each in asked])
        arrays["scores"] = self.raw_scores(plan.encoded, queries)[0]
        if "appearance" in arrays:
            arrays["features"] = cues.centred(arrays["appearance"])
        return Timeline.from_arrays(arrays), arrays["scores"][None]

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
