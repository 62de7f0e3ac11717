"""Finds the step at which a setting failed a question: sampling, scoring, picking or answering."""

import numpy as np

from framesel_jax.ablation.datasets.question import Question
from framesel_jax.ablation.store import Curve
from framesel_jax.core import channels

NOT_SAMPLED, SCORED_LOW, NOT_PICKED = "not sampled", "scored low", "not picked"
ANSWERED_WRONGLY = "answered wrongly despite the evidence"
UNLABELLED = "wrong, with no labelled evidence"
CAUSES = (NOT_SAMPLED, SCORED_LOW, NOT_PICKED, ANSWERED_WRONGLY, UNLABELLED)
# Frames that outscore a scene are counted in stretches of this length, so that one long shot counts
# a few times and not once for each of its frames.
STRETCH_SECONDS = 10


def missed_scenes(question: Question, times: np.ndarray, duration: float) -> list[np.ndarray]:
    """Returns the spans [S, 2], in seconds, of each evidence scene that no picked frame falls in.

    `times` are the seconds of the picks. Spans that start after the video's `duration` are ignored.
    """
    spans = np.array([span for span in question.spans if span[0] <= duration]).reshape(-1, 3)
    scenes = (spans[spans[:, 2] == number, :2] for number in np.unique(spans[:, 2]))
    return [scene for scene in scenes if not _inside(times, scene).any()]


def cause(
    question: Question, curve: Curve, times: np.ndarray, right: bool | None, uses_scores: bool
) -> str | None:
    """Returns why a setting failed on a question, as the earliest stage that went wrong.

    It is one of `CAUSES`: the labelled evidence was not sampled, scored low, or was not picked; or
    the model answered wrongly, either despite seeing the evidence or on a question that has none
    labelled. `curve` holds the question's stored scores.

    The result is None if the answer was right, or if no model was asked and no scene was missed.

    Args:
      times: the seconds of the picked frames.
      right: whether the model answered correctly, or None if there is no answer.
      uses_scores: whether the selector reads the scores. If not, a miss is always "not picked".
    """
    missed = missed_scenes(question, times, curve.duration)
    if right or (right is None and not missed):
        return None
    if not missed:
        return ANSWERED_WRONGLY if question.evidence else UNLABELLED
    if not uses_scores:
        return NOT_PICKED
    return min((_cause_of_miss(curve, scene, len(times)) for scene in missed), key=CAUSES.index)


def _cause_of_miss(curve: Curve, scene: np.ndarray, budget: int) -> str:
    """Returns why no frame was picked in a `scene` of labelled evidence, given as spans [S, 2].

    It was "not sampled" if the scorer encoded none of its frames. It "scored low" if, on the
    question's `curve` and on every facet's, at least `budget` ten-second stretches of the video
    have a frame that beats the scene's best one. Otherwise it was "not picked".
    """
    inside = _inside(curve.times, scene)
    timeline = curve.timeline
    not_encoded = np.asarray(timeline.channels.get(channels.BORROWED, np.zeros(len(inside)))) > 0
    if not (inside & ~not_encoded).any():
        return NOT_SAMPLED
    curves = np.asarray(timeline.scores)[None]
    if timeline.facets is not None:
        curves = np.vstack([curves, np.asarray(timeline.facets.curves).T])
    stretches = curve.times // STRETCH_SECONDS
    ahead = [len(np.unique(stretches[row > row[inside].max()])) for row in curves if row.any()]
    return SCORED_LOW if min(ahead, default=budget) >= budget else NOT_PICKED


def _inside(times: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """Returns whether each of the `times` [N] lies in any of the `spans` [S, 2]."""
    within = (times[:, None] >= spans[:, 0]) & (times[:, None] <= spans[:, 1])
    return np.asarray(within.any(axis=1))
