"""The default sampling, in which one scan finds the distinct pictures for all later questions."""

from collections.abc import Sequence

import numpy as np

from framesel_jax.core import channels
from framesel_jax.pipeline.engine.plan import Plan
from framesel_jax.pipeline.engine.video_state import Need, Steps
from framesel_jax.pipeline.evidence.thumbnails import THUMBNAILS
from framesel_jax.pipeline.frame_table import FrameTable
from framesel_jax.pipeline.sampling import duplicates
from framesel_jax.pipeline.sampling.base import Sampler
from framesel_jax.pipeline.sampling.changes import Scan
from framesel_jax.pipeline.sampling.thresholds import THRESHOLDS
from framesel_jax.questions.query import Query
from framesel_jax.support import files

# If a candidate takes at most this many frame decodes on average, decoding the few representatives
# again costs less than resizing and keeping every candidate during the scan.
CHEAP_DECODES = 2


class Distinct(Sampler):
    """The default sampler, which encodes only the candidates that show something new.

    It compares tiny thumbnails of the candidates once for all of a video's questions, and gives
    similar candidates one representative, whose scores they share.
    """

    LETS_METHODS_PROBE = True
    _plan: Plan | None = None

    def plan(self, queries: Sequence[Query]) -> Steps[Plan]:
        if not self.builder.evidence:
            return Plan.encoding_all(self.candidates)
        if self._plan:
            return self._plan
        record, candidates = self.builder.state.record(THUMBNAILS), self.candidates
        key = files.fingerprint(candidates.tolist(), self.sampling.share, THRESHOLDS)
        table = FrameTable(record.entry, f"plan-{key}")
        if len(table.missing(candidates)):
            costly = self.builder.video.decode_cost(candidates) > CHEAP_DECODES
            yield Need(candidates, [THUMBNAILS], self.builder.picture_evidence if costly else ())
            if self._plan:  # Another question's task may have made the plan meanwhile.
                return self._plan
            groups = duplicates.group(Scan(**record.channels(candidates)), self.sampling.share)
            table.add(candidates, **groups._asdict())
            table.flush()
        groups = duplicates.Groups(**table.get(candidates))
        arrays = {
            channels.PICTURE_ID: groups.picture,
            channels.HELD: groups.held,
            channels.SHOT: groups.shot,
            channels.BORROWED: groups.picture != groups.picture[groups.representative],
        }
        arrays = {name: array.astype(np.float32) for name, array in arrays.items()}
        self._plan = Plan(candidates, groups.representative, arrays)
        return self._plan
