"""Compares two settings question by question, and renders a page of the cases where they differ."""

import collections
import contextlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from framesel_jax.ablation import failures
from framesel_jax.ablation.datasets.question import Question, line_up
from framesel_jax.ablation.datasets.rows import Row
from framesel_jax.ablation.runs import Run
from framesel_jax.ablation.store import Curve, Store
from framesel_jax.report import page
from framesel_jax.support.errors import FrameselError
from framesel_jax.video.images import data_url, displayed
from framesel_jax.video.readers import open_video

THUMBNAIL_SIDE = 200


class Side(NamedTuple):
    """The outcome of one of the two compared settings on one question.

    Attributes:
      indices: the numbers of the picked frames.
      times: the times of the picked frames, in seconds.
      missed: the number of evidence scenes that no picked frame falls in.
      answer: the question's row in answers.jsonl, if a model was asked.
      cause: the step that failed, as one of `failures.CAUSES`, or None.
    """

    indices: tuple[int, ...]
    times: np.ndarray
    missed: int
    answer: Row | None
    cause: str | None

    @property
    def merit(self) -> tuple[float, int]:
        """A sort key for how well this setting did on the question, where higher is better.

        It compares the score of the model's answer first, and then prefers fewer missed scenes.
        """
        return float((self.answer or {}).get("correct") or 0), -self.missed


class Case(NamedTuple):
    """One question on the page that compares two settings, with what each of them made of it.

    `curve` holds the question's stored scores. `sides` has the picked frames, the answer and any
    cause of failure of each of the two settings.
    """

    question: Question
    curve: Curve
    sides: list[Side]


def cases(store: Store, runs: Sequence[Run], answers: Sequence[Row]) -> list[Case]:
    """Pairs the outcomes of two `runs` question by question, for the page that compares them.

    It returns a `Case` for every question of the `store` that both runs have frames for, in the
    store's order. `answers` are a model's scored replies, as rows of answers.jsonl, and may be
    empty.
    """
    picked = [dict(zip(line_up(run.questions), run.frames, strict=True)) for run in runs]
    replies = collections.defaultdict[Any, collections.deque[Row]](collections.deque)
    for row in answers:
        replies[row["setting"], row["budget"], row["video"], row["text"]].append(row)
    identities = line_up(store.questions)
    found = []
    asked = dict(zip(line_up(runs[0].questions), runs[0].questions, strict=True))
    for curve in sorted(store.curves(["facets", "borrowed"]), key=lambda curve: curve.position):
        identity = identities[curve.position]
        sides = []
        if not all(identity in each and each[identity].indices for each in picked):
            continue
        question = asked[identity]
        for run, frames in zip(runs, (each[identity] for each in picked), strict=True):
            waiting = replies[run.setting.name, run.budget, question.video, question.text]
            answer = waiting.popleft() if waiting else None
            right = None if not answer or answer["correct"] is None else answer["correct"] > 0.5
            times = np.array(frames.times or curve.times_of(frames.indices))
            cause = failures.cause(question, curve, times, right, run.frames_encoded != 0)
            missed = len(failures.missed_scenes(question, times, curve.duration))
            sides.append(Side(frames.indices, times, missed, answer, cause))
        found.append(Case(question, curve, sides))
    return found


def counts(found: Sequence[Case]) -> dict[str, list[int]]:
    """Returns, for each cause of failure, how many questions each of two settings failed for it.

    `found` has both settings' outcomes on each question. A cause is a text such as "not picked",
    and its value is [the first setting's count, the second's].
    """
    return {
        cause: [sum(case.sides[side].cause == cause for case in found) for side in (0, 1)]
        for cause in failures.CAUSES
    }


def render(
    found: Sequence[Case], names: Sequence[str], videos: Mapping[str, Path], limit: int
) -> str:
    """Returns the HTML page that compares the two settings called `names`.

    It shows the counts of failures, and then up to `limit` questions on which the settings differ.
    Those on which the first setting did worse come first. Pictures come from the `videos`, by name.

    `found` has the two settings' outcomes on each question.
    """
    differing = [case for case in found if case.sides[0].merit != case.sides[1].merit]
    differing.sort(key=lambda case: case.sides[0].merit > case.sides[1].merit)
    shown = [_template_fields(case, videos) for case in differing[:limit]]
    facts = {
        "names": names,
        "counts": counts(found),
        "total": len(found),
        "differing": len(differing),
    }
    return page.template("inspect.html").render(cases=shown, **facts)


def _template_fields(case: Case, videos: Mapping[str, Path]) -> Mapping[str, Any]:
    """Returns the values that the HTML page comparing two settings shows for one question, `case`.

    They include the points of its plotted relevance curve and thumbnails of the picked frames.
    `videos` gives each video's path by its name.
    """
    curve = case.curve
    pictures = {}
    indices = sorted({index for side in case.sides for index in side.indices})
    # If the video cannot be read, the curve and the picks' times are still worth showing.
    with contextlib.suppress(FrameselError):
        if case.question.video in videos:
            video = open_video(videos[case.question.video], salvage=True)
            images = displayed(video, indices, THUMBNAIL_SIDE)
            pictures = {n: data_url(image, 75) for n, image in zip(indices, images, strict=True)}
    scores = np.asarray(curve.timeline.scores)
    heights = (scores - scores.min()) / (np.ptp(scores) or 1)
    spans = case.question.evidence
    return {
        "case": case,
        "points": page.points(curve.times / curve.duration, heights),
        "pictures": pictures,
        "hits": {t for s in case.sides for t in s.times if any(a <= t <= b for a, b in spans)},
        "lost": case.sides[0].merit < case.sides[1].merit,
    }
