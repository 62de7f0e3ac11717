"""One selection: planning which frames to encode, building the timeline, running the selector."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from framesel_jax.core import channels
from framesel_jax.core.noise import draw_channel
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
from framesel_jax.selectors.needs import draws
from framesel_jax.selectors.oracle import labelled, wants_labels
from framesel_jax.support.startup_cache import StartupCache


class Outcome(NamedTuple):
    """The result of one selection, with what is needed to explain it.

    Attributes:
      picked: [K] the picked frame numbers, in the order of picking.
      scored: [K] for each pick, the frame that was scored for it: itself or its representative.
      builder: what built the timeline from the video's evidence.
      plan: the candidates and their representatives.
      queries: the queries that the frames were picked for.
      turns: for each pick, the index of the curve in `core.tracks` that it was picked on, such as
        one facet's. It is None unless the selector shares its picks among the facets.
    """

    picked: np.ndarray
    scored: np.ndarray
    builder: TimelineBuilder
    plan: Plan
    queries: Sequence[Query]
    turns: np.ndarray | None

    def timeline(self) -> Timeline:
        """Returns the timeline that the selector read.

        It is rebuilt rather than kept, so that a video's questions share one copy of the features.
        """
        return self.builder.timeline(self.plan, self.queries)[0]


def pick(
    sampler: Sampler,
    selector: Selector,
    queries: Sequence[Query],
    shortlist: np.ndarray | None,
    startup: StartupCache,
) -> Steps[Outcome]:
    """Picks one set of keyframes for the `queries`, of which there may be none, one or several.

    This is a generator for `VideoState.run`: it yields a request whenever it needs frames measured,
    and finally returns the picks as an `Outcome`.

    Args:
      sampler: holds the video and the budget, and decides which frames are candidates.
      shortlist: frame numbers to use as the candidates instead, or None.
      startup: the disk cache of compiled programs, which saves compiling the `selector` again.
    """
    builder, budget = sampler.builder, sampler.budget
    if shortlist is None:
        plan = yield from Prober(sampler, selector, queries).plan()
    else:
        plan = Plan.encoding_all(shortlist)
    if wants_labels(selector) and any(query.labels is not None for query in queries):
        spans = [span for query in queries for span in query.labels or ()]
        scenes = labelled(builder.video.times[plan.frames], spans)
        plan = plan._replace(arrays=plan.arrays | {channels.LABELLED: scenes})
    if draws(selector):
        asked = "\n".join(query.text for query in queries)
        draw = draw_channel(len(plan.frames), str(builder.video.path or ""), asked)
        plan = plan._replace(arrays=plan.arrays | {channels.DRAW: draw})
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
    # This sampler encodes frames for each question anyway, so each pick is scored itself rather
    # than through its representative.
    if sampler.PER_QUESTION:
        # Moving a pick to its representative saves encoding it. But speech and times apply to a
        # particular moment, so a pick that may depend on them stays where it is.
        if not builder.has_timed_evidence and all(query.names_only_things for query in queries):
            picks = plan.prefer_encoded(picks)
        scored = plan.frames[picks]
    picked = plan.frames[picks]
    # If the candidates ran out, the rest of the budget goes to the frames farthest in time.
    if len(picked) == len(plan.frames):
        picked = sampler.window.extend_farthest(picked, budget)
        scored = np.append(scored, picked[len(scored) :])
    yield builder.need(scored)
    return Outcome(picked, scored, builder, plan, queries, turns)
