"""The explanation of why each frame was picked, and of how well it matches the question."""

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
    """The explanation of each of K picks, in the order of picking.

    Attributes:
      texts: [K] the facet that the frame was picked for, such as "a red car" or "after: a red car",
        or "context" if it was picked for no particular facet.
      weak: [K] whether the frame matches that facet poorly, so that the thing may not be in the
        video at all.
      scores: [K] the scorer's raw score for the best-matching facet, plus what matching speech or
        screen text adds on the same scale.
    """

    texts: np.ndarray
    weak: np.ndarray
    scores: np.ndarray


def explain(outcome: Outcome) -> Reasons:
    """Returns why each frame of a finished selection was picked, and how well it matches.

    For each pick in `outcome`, the result gives the facet that it was picked for, its score, and
    whether the match is weak. The selection must have been made with a scorer.
    """
    count = len(outcome.picked)
    prompts = list(dict.fromkeys(each for query in outcome.queries for each in query.prompts))
    found = [
        outcome.builder.matches(outcome.plan, each, outcome.picked, outcome.scored)
        for each in prompts
    ]
    scores, weak = (np.stack(each) for each in zip(*found, strict=True))
    # Unless the selector says which facet a pick was for, the reason is the text that the frame
    # matches best. After the first pick, a weak match is labelled as context instead.
    best = scores.argmax(axis=0)
    are_weak = weak[best, np.arange(count)]
    texts = np.array([prompts[row].key for row in best], object)
    texts[1:][are_weak[1:]] = CONTEXT
    if outcome.turns is None:
        video = outcome.builder.video
        for facet in (f for query in outcome.queries for f in query.facets if f.is_time):
            near = within(video.times[outcome.picked], *facet.seconds(video.duration)) > 0.5
            texts[near & are_weak], are_weak[near] = facet.text, False
    first_pick_is_weak: dict[Facet, bool] = {}
    for rank, track in enumerate(() if outcome.turns is None else outcome.turns):
        facet_index, is_surrounding = tracks.served_by(track, MAX_FACETS)
        if facet_index is None:
            if is_surrounding:
                texts[rank], are_weak[rank] = CONTEXT, False
            continue
        facet = outcome.queries[0].facets[facet_index]
        if is_surrounding:
            texts[rank], are_weak[rank] = (
                f"{facet.relation}: {facet.text}",
                first_pick_is_weak[facet],
            )
            continue
        are_weak[rank] = not facet.is_time and weak[prompts.index(Query(facet.text)), rank]
        # After a facet's first pick, further picks for it are only context if they are weak.
        texts[rank] = CONTEXT if are_weak[rank] and facet in first_pick_is_weak else facet.text
        first_pick_is_weak.setdefault(facet, are_weak[rank])
    return Reasons(texts, are_weak & (texts != CONTEXT), scores.max(axis=0))
