"""From a plan of what to encode to the frames that are picked."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from framesel_jax.core import channels
from framesel_jax.core.timeline import Timeline
from framesel_jax.pipeline.engine.plan import Plan
from framesel_jax.pipeline.engine.timeline_builder import TimelineBuilder
from framesel_jax.pipeline.engine.video_state import Steps
from framesel_jax.pipeline.sampling.base import Sampler
from framesel_jax.pipeline.sampling.probing import Prober
from framesel_jax.questions.query import Query
from framesel_jax.selectors.base import Selector, select_fused
from framesel_jax.selectors.function import checked_picks
from framesel_jax.selectors.joint import select_joint
from framesel_jax.selectors.oracle import labelled, wants_labels
from framesel_jax.support.startup_cache import StartupCache


class Outcome(NamedTuple):
    """The frame numbers `picked`, in pick order, and the frames `scored` in their place.

    `turns` has the track that each pick served, if the selector gave the facets turns.
    """

    picked: np.ndarray
    scored: np.ndarray
    builder: TimelineBuilder
    plan: Plan
    queries: Sequence[Query]
    turns: np.ndarray | None

    def timeline(self) -> Timeline:
        """What the selector saw. It is built again, so questions share one copy of the features."""
        return self.builder.timeline(self.plan, self.queries)[0]


def pick(
    sampler: Sampler,
    selector: Selector,
    queries: Sequence[Query],
    shortlist: np.ndarray | None,
    startup: StartupCache,
) -> Steps[Outcome]:
    """One frame set: for one query, several jointly, or none; from a `shortlist` if given."""
    builder, budget = sampler.builder, sampler.budget
    if shortlist is None:
        plan = yield from Prober(sampler, selector, queries).plan()
    else:
        plan = Plan.encoding_all(shortlist)
    if wants_labels(selector) and any(query.labels is not None for query in queries):
        spans = [span for query in queries for span in query.labels or ()]
        scenes = labelled(builder.video.times[plan.frames], spans)
        plan = plan._replace(arrays=plan.arrays | {channels.LABELLED: scenes})
    yield builder.need(plan.encoded)
    timeline, relevance = builder.timeline(plan, queries)
    if len(relevance) > 1:
        selection = select_joint(selector, timeline, relevance, budget)
    else:
        selection = select_fused(selector, timeline, budget, startup.jit)
    picks = checked_picks(selector, selection, timeline)
    picks = picks[picks >= 0]
    turns = selector.turns(timeline, len(picks)) if hasattr(selector, "turns") else None
    scored = plan.encoded[picks]
    # It encodes for each question anyway, so each pick gets its own score.
    if sampler.PER_QUESTION:
        # Words and times belong to their own moment.
        if not builder.hears and all(query.names_only_things for query in queries):
            picks = plan.prefer_encoded(picks)
        scored = plan.frames[picks]
    picked = plan.frames[picks]
    if len(picked) == len(plan.frames):  # The frames farthest in time follow.
        picked = sampler.window.extend_farthest(picked, budget)
        scored = np.append(scored, picked[len(scored) :])
    yield builder.need(scored)
    return Outcome(picked, scored, builder, plan, queries, turns)
