"""One quick pass over a video, which finds its distinct pictures for all questions to come."""

from collections.abc import Generator, Sequence

import numpy as np

from framesel_jax.evidence.base import Evidence
from framesel_jax.evidence.glances import GLANCES
from framesel_jax.pipeline import screens
from framesel_jax.pipeline.sampling import Sampling
from framesel_jax.pipeline.study import Need, Study
from framesel_jax.storage import files
from framesel_jax.storage.table import Table

# Below this many decodes for each candidate, reading a few again costs less than resizing them all.
CHEAP_DECODES = 2
# A video with no more candidates than this is quickly scanned in full.
THINNED_FROM = 128


class Survey:
    """The `candidates` of a video, and the plan for encoding them.

    Unless it is `exact`, candidates move to cheaper frames and some are not looked at.
    """

    def __init__(
        self, study: Study, sampling: Sampling, at_least: int, exact: bool = False
    ) -> None:
        self._study, self._share, self._exact = study, sampling.share, exact
        self.candidates = (sampling.candidates if exact else sampling.cheap_candidates)(
            study.video, at_least
        )
        key = files.fingerprint(self.candidates.tolist(), sampling.share, exact, screens.RULES)
        self._plans = Table(study.record(GLANCES).entry, f"plan-{key}")

    def plan(self, later: Sequence[Evidence]) -> Generator[Need, None, screens.Plan]:
        """Scans the candidates, unless the plan is cached. Frames are kept for `later` evidence."""
        video, candidates = self._study.video, self.candidates
        if len(self._plans.missing(candidates)):
            changed = ~video.unchanged(candidates)
            # A repeat is as good as the last changed frame before it.
            source = np.maximum.accumulate(np.arange(len(changed)) * changed)
            known = np.ones(len(changed), bool)
            long = len(known) > THINNED_FROM and not self._exact
            if long and video.decodes_for_each(candidates) > CHEAP_DECODES:
                known = ~video.dispensable(candidates, self._share)
                known[source[known]] = True
                known = known[source]
            scanned = candidates[source[known]]
            costly = video.decodes_for_each(np.unique(scanned)) > CHEAP_DECODES
            yield Need(scanned, [GLANCES], later if costly else ())
        if len(self._plans.missing(candidates)):  # Another question may have made it meanwhile.
            seen = self._study.record(GLANCES).channels(scanned)
            made = screens.plan(seen["grey"], seen["colour"], known, self._share)
            self._plans.add(candidates, **made._asdict())
            self._plans.flush()
        return screens.Plan(**self._plans.get(candidates))
