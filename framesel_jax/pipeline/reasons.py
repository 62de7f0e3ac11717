"""Why each frame was picked, and how well it matches."""

from typing import NamedTuple

import numpy as np

from framesel_jax.core import tracks
from framesel_jax.core.relations import within
from framesel_jax.pipeline.picking import Outcome
from framesel_jax.questions.facet import Facet
from framesel_jax.questions.query import Query
from framesel_jax.support.errors import MAX_FACETS

CONTEXT = "context"


class Reasons(NamedTuple):
    """For K picks, in pick order.

    Attributes:
      texts: the facet that each serves, such as "a red car" or "after: a red car"; or "context".
      weak: whether it matches poorly, so that the thing may not be in the video at all.
      scores: the scorer's own for the best-matching facet, plus what words add on that scale.
    """

    texts: np.ndarray
    weak: np.ndarray
    scores: np.ndarray


def explain(outcome: Outcome) -> Reasons:
    """For an outcome that had a scorer."""
    count = len(outcome.picked)
    prompts = list(dict.fromkeys(each for query in outcome.queries for each in query.prompts))
    found = [
        outcome.builder.matches(outcome.plan, each, outcome.picked, outcome.scored)
        for each in prompts
    ]
    scores, weak = (np.stack(each) for each in zip(*found, strict=True))
    # Where no facet had the turn, a frame serves the one that it matches best, if fairly.
    best = scores.argmax(axis=0)
    are_weak = weak[best, np.arange(count)]
    texts = np.array([prompts[row].key for row in best], object)
    texts[1:][are_weak[1:]] = CONTEXT
    if outcome.turns is None:
        video = outcome.builder.video
        for facet in (f for query in outcome.queries for f in query.facets if f.is_time):
            near = within(video.times[outcome.picked], *facet.seconds(video.duration)) > 0.5
            texts[near & are_weak], are_weak[near] = facet.text, False
    anchors: dict[Facet, bool] = {}
    for rank, track in enumerate(() if outcome.turns is None else outcome.turns):
        place, is_beside = tracks.served_by(track, MAX_FACETS)
        if place is None:
            if is_beside:
                texts[rank], are_weak[rank] = CONTEXT, False
            continue
        facet = outcome.queries[0].facets[place]
        if is_beside:
            texts[rank], are_weak[rank] = f"{facet.relation}: {facet.text}", anchors[facet]
            continue
        are_weak[rank] = not facet.is_time and weak[prompts.index(Query(facet.text)), rank]
        # A facet's later tries are only context, unless they match as well.
        texts[rank] = CONTEXT if are_weak[rank] and facet in anchors else facet.text
        anchors.setdefault(facet, are_weak[rank])
    return Reasons(texts, are_weak & (texts != CONTEXT), scores.max(axis=0))
