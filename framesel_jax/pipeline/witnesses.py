"""From the records of several kinds of evidence to the one timeline that a selector reads."""

from collections.abc import Sequence

import numpy as np

from framesel_jax.chat.content import shortened
from framesel_jax.core import fusion
from framesel_jax.core.timeline import Timeline
from framesel_jax.errors import InputError
from framesel_jax.evidence import cues
from framesel_jax.evidence.base import Evidence, checked
from framesel_jax.evidence.pictures import Pictures, min_max
from framesel_jax.pipeline.study import Need, Study
from framesel_jax.storage.cache import Arrays


class Witnesses:
    """The `evidence` on one video, of which one kind may be the `scorer`.

    Without a scorer, relevance is visual change if the cues are there, and otherwise zero.
    """

    def __init__(
        self, study: Study, scorer: Pictures | None, others: Sequence[Evidence], calibration: str
    ) -> None:
        self.video, self.scorer, self._calibration = study.video, scorer, calibration
        self.evidence = [scorer, *others] if scorer else list(others)
        self.looking = [each for each in self.evidence if each.NEEDS_PICTURES]
        self._records = [(each, study.record(each)) for each in self.evidence]

    @property
    def hears(self) -> bool:
        """Whether any evidence tells moments apart that look alike."""
        return any(not (each.NEEDS_PICTURES or each.NEEDS_STAND_INS) for each in self.evidence)

    def need(self, frames: np.ndarray) -> Need:
        """What must be met before `frames` are asked about."""
        return Need(frames, self.evidence)

    def raw_scores(self, frames: np.ndarray, queries: Sequence[str]) -> np.ndarray:
        """[Q, n] the scorer's own cosines or probabilities."""
        return np.stack([self._records[0][1].relevance(frames, q)["scores"] for q in queries])

    def relevance(self, frames: np.ndarray, queries: Sequence[str]) -> np.ndarray:
        """[Q, n] scores calibrated over the ascending `frames`; without a scorer, [1, n]."""
        if self.scorer:
            rows = self.raw_scores(frames, queries)
            return np.stack([self.scorer.calibrate(row, self._calibration) for row in rows])
        seen = self.shared(frames)
        return (cues.novelty(seen) if "appearance" in seen else np.zeros(len(frames)))[None]

    def shared(self, frames: np.ndarray, stand_ins: np.ndarray | None = None) -> Arrays:
        """What does not depend on the question. Pictures are seen through `stand_ins` [n]."""
        arrays: Arrays = {}
        for evidence, record in self._records:
            seen = stand_ins if stand_ins is not None and evidence.NEEDS_PICTURES else frames
            _add(arrays, record.channels(seen), evidence, len(frames))
        return arrays

    def asked(self, frames: np.ndarray, query: str, stand_ins: np.ndarray | None = None) -> Arrays:
        """The `scores`, and the channels that depend on the `query`."""
        arrays: Arrays = {}
        for evidence, record in self._records[bool(self.scorer) :]:
            seen = stand_ins if stand_ins is not None and evidence.NEEDS_PICTURES else frames
            _add(arrays, record.relevance(seen, query), evidence, len(frames))
        if not self.scorer:
            return arrays
        scored, place = np.unique(frames if stand_ins is None else stand_ins, return_inverse=True)
        raw = self.raw_scores(scored, [query])[0]
        _add(arrays, self.scorer.channels(raw[place]), self.scorer, len(frames))
        if any(arrays[name].any() for name in ("speech", "text") if name in arrays):
            return arrays | {"scores": min_max(fusion.fuse(arrays))}
        if not fusion.has_words(arrays):
            del arrays["pictures"]
        return arrays | {"scores": self.scorer.calibrate(raw, self._calibration)[place]}

    def timeline(
        self, frames: np.ndarray, queries: Sequence[str], stand_ins: np.ndarray | None = None
    ) -> tuple[Timeline, np.ndarray]:
        """The timeline of `frames` for the `queries` together, and each one's relevance [Q, n]."""
        arrays = self.shared(frames, stand_ins)
        asked = [self.asked(frames, query, stand_ins) for query in queries]
        for name in asked[0] if asked else ():
            arrays[name] = np.max([channels[name] for channels in asked], axis=0)
        if self.scorer:
            relevance = np.stack([channels["scores"] for channels in asked])
        else:
            seen, place = np.unique(frames if stand_ins is None else stand_ins, return_inverse=True)
            relevance = self.relevance(seen, queries)[:, place]
            arrays["scores"] = relevance[0]
            if "appearance" in arrays:
                arrays["features"] = cues.centred(arrays["appearance"])
        return Timeline.from_arrays(arrays | {"times": self.video.times[frames]}), relevance

    def words(self, frames: np.ndarray, queries: Sequence[str], limit: int) -> list[str]:
        """What is said or written at each of `frames`, in at most `limit` characters."""
        found = [record.words(frames, queries, limit) for _, record in self._records]
        if (kinds := sum(map(any, found))) > 1:
            limit = limit // kinds - 1
            found = [record.words(frames, queries, limit) for _, record in self._records]
        return [
            "\n".join(shortened(text, limit) for text in texts if text)
            for texts in zip(*found, [""] * len(frames), strict=True)
        ]


def _add(arrays: Arrays, new: Arrays, evidence: Evidence, count: int) -> None:
    for name, array in new.items():
        if name in arrays or name in ("scores", "times", "frames", "duration", "probes"):
            raise InputError(f"the channel name {name!r} of {evidence.name} is already taken")
        ready = isinstance(array, np.ndarray) and array.shape[:1] == (count,)
        arrays[name] = array if ready else checked(array, (count,), f"{evidence.name}'s {name}", 1)
