"""Why a setting lost a question."""

import numpy as np

from framesel_jax.ablation.datasets.question import Question
from framesel_jax.ablation.store import Curve
from framesel_jax.core import channels

NOT_SAMPLED, SCORED_LOW, NOT_PICKED = "not sampled", "scored low", "not picked"
ANSWERED_WRONGLY = "answered wrongly despite the evidence"
UNLABELLED = "wrong, with no labelled evidence"
CAUSES = (NOT_SAMPLED, SCORED_LOW, NOT_PICKED, ANSWERED_WRONGLY, UNLABELLED)
# Scores are compared between stretches of this length, so that one long shot counts a few times.
STRETCH_SECONDS = 10


def missed_scenes(question: Question, times: np.ndarray, duration: float) -> list[np.ndarray]:
    """The spans [S, 2] of each scene that holds none of the picked `times`."""
    spans = np.array([span for span in question.spans if span[0] <= duration]).reshape(-1, 3)
    scenes = (spans[spans[:, 2] == number, :2] for number in np.unique(spans[:, 2]))
    return [scene for scene in scenes if not _inside(times, scene).any()]


def cause(
    question: Question, curve: Curve, times: np.ndarray, right: bool | None, uses_scores: bool
) -> str | None:
    """The earliest step that failed; None if the answer was `right`, or unasked with no miss."""
    missed = missed_scenes(question, times, curve.duration)
    if right or (right is None and not missed):
        return None
    if not missed:
        return ANSWERED_WRONGLY if question.evidence else UNLABELLED
    if not uses_scores:
        return NOT_PICKED
    return min((_cause_of_miss(curve, scene, len(times)) for scene in missed), key=CAUSES.index)


def _cause_of_miss(curve: Curve, scene: np.ndarray, budget: int) -> str:
    inside, timeline = _inside(curve.times, scene), curve.timeline
    borrowed = np.asarray(timeline.channels.get(channels.BORROWED, np.zeros(len(inside)))) > 0
    if not (inside & ~borrowed).any():
        return NOT_SAMPLED
    curves = np.asarray(timeline.scores)[None]
    if timeline.facets is not None:
        curves = np.vstack([curves, np.asarray(timeline.facets.curves).T])
    stretches = curve.times // STRETCH_SECONDS
    ahead = [len(np.unique(stretches[row > row[inside].max()])) for row in curves if row.any()]
    return SCORED_LOW if min(ahead, default=budget) >= budget else NOT_PICKED


def _inside(times: np.ndarray, spans: np.ndarray) -> np.ndarray:
    within = (times[:, None] >= spans[:, 0]) & (times[:, None] <= spans[:, 1])
    return np.asarray(within.any(axis=1))
