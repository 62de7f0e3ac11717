"""The default sampling: one quick scan finds the distinct pictures for all questions to come."""

from collections.abc import Sequence

import numpy as np

from framesel_jax import files
from framesel_jax.core import channels
from framesel_jax.engine.plan import Plan
from framesel_jax.engine.video_state import Need, Steps
from framesel_jax.evidence.thumbnails import THUMBNAILS
from framesel_jax.questions.query import Query
from framesel_jax.sampling import duplicates
from framesel_jax.sampling.base import Sampler
from framesel_jax.sampling.thresholds import THRESHOLDS
from framesel_jax.storage.frame_table import FrameTable

# Below this many decodes for each candidate, reading a few again costs less than resizing them all.
CHEAP_DECODES = 2
# A video with no more candidates than this is quickly scanned in full.
THINNED_FROM = 128


class Distinct(Sampler):
    """Encodes only the frames that show something new."""

    LETS_METHODS_PROBE = True
    _plan: Plan | None = None

    def plan(self, queries: Sequence[Query]) -> Steps[Plan]:
        if not self.builder.evidence:
            return Plan.encoding_all(self.candidates)
        if self._plan:
            return self._plan
        record, candidates = self.builder.state.record(THUMBNAILS), self._cheap_candidates()
        key = files.fingerprint(candidates.tolist(), self.sampling.share, THRESHOLDS)
        table = FrameTable(record.entry, f"plan-{key}")
        if len(table.missing(candidates)):
            known, scanned = self._worth_scanning(candidates)
            costly = self.builder.video.decodes_for_each(np.unique(scanned)) > CHEAP_DECODES
            yield Need(scanned, [THUMBNAILS], self.builder.looking if costly else ())
            if self._plan:  # Another question has made it meanwhile.
                return self._plan
            seen = record.channels(scanned)
            groups = duplicates.group(seen["grey"], seen["colour"], known, self.sampling.share)
            table.add(candidates, **groups._asdict())
            table.flush()
        stand_in, picture, held = duplicates.Groups(**table.get(candidates))
        arrays = {channels.PICTURE_ID: picture.astype("f4"), channels.HELD: held.astype("f4")}
        self._plan = Plan(candidates, stand_in, arrays)
        return self._plan

    def _cheap_candidates(self) -> np.ndarray:
        """The candidates, each moved beside a keyframe if one lies within half a step."""
        if self.sampling.stride or self.sampling.mode != "auto":
            return self.candidates
        moved = self.builder.video.cheapest(self.candidates, 0.5 / self.sampling.fps)
        moved = np.where(self.window.usable(moved), moved, self.candidates)
        return moved if (np.diff(moved) > 0).all() else self.candidates

    def _worth_scanning(self, candidates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[N] bool, which candidates are looked at; and the frame to decode for each of those."""
        video, positions = self.builder.video, np.arange(len(candidates))
        # A repeat is as good as the last changed frame before it.
        source = np.maximum.accumulate(np.where(video.unchanged(candidates), 0, positions))
        known = np.ones(len(candidates), bool)
        long = len(known) > THINNED_FROM and self.sampling.mode == "auto"
        if long and video.decodes_for_each(candidates) > CHEAP_DECODES:
            known = ~video.dispensable(candidates, self.sampling.share)
            known[source[known]] = True
            known = known[source]
        return known, candidates[source[known]]
