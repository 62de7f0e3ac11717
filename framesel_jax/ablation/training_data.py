"""Reads labelled curves for training from a store or a file of curves."""

import functools
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from framesel_jax.ablation.datasets.curves import read_curves
from framesel_jax.ablation.datasets.question import Question, evidence_arrays
from framesel_jax.ablation.store import Store
from framesel_jax.core import fusion
from framesel_jax.core.padding import stack_on_host
from framesel_jax.core.timeline import Timeline
from framesel_jax.learning.data import Curves
from framesel_jax.selectors import metrics
from framesel_jax.support.errors import InputError

FEATURE_WIDTH = 64


VALIDATION_SHARE = 0.2


VALIDATION_SPLITS = ("val", "valid", "validation", "dev")


TRAINING_SPLITS = ("train", "training", "")


class Dataset(NamedTuple):
    """The B curves that have labelled evidence, ready for training.

    Attributes:
      curves: the curves and their labels, padded and stacked.
      splits: [B] the name of each curve's split, or "".
      videos: [B] the name of each curve's video.
      weights: the fusion weight of each channel, by name.
      questions: the question of each curve.
    """

    curves: Curves
    splits: np.ndarray
    videos: np.ndarray
    weights: dict[str, float]
    questions: Sequence[Question]

    def training_and_validation(self, seed: int) -> tuple[Curves, Curves]:
        """Returns the training curves and the validation curves. The test split is in neither.

        If there is no validation split, a fifth of the training videos are held out, chosen at
        random with `seed`.
        """
        training, validation = (
            np.isin(self.splits, s) for s in (TRAINING_SPLITS, VALIDATION_SPLITS)
        )
        if not validation.any():
            videos = np.random.default_rng(seed).permutation(np.unique(self.videos[training]))
            held_out = videos[: max(1, round(VALIDATION_SHARE * len(videos)))]
            validation = training & np.isin(self.videos, held_out)
        if not (training & ~validation).any():
            raise InputError(
                "learning needs training curves with evidence from at least two videos"
            )
        return self.curves.take(training & ~validation), self.curves.take(validation)


def load(source: Store | Path, reads: Collection[str] = ()) -> Dataset:
    """Reads the curves that have labelled evidence from a file of curves or a score store.

    `reads` names the channels that the selector needs, besides those that are fused.
    """
    weights = dict(fusion.WEIGHTS)
    path = source.folder if isinstance(source, Store) else source
    if path.is_dir():
        store = source if isinstance(source, Store) else Store(path)
        weights |= store.weights
        found = [
            (store.questions[c.position], _for_training(c.timeline, [*weights, *reads]), c.duration)
            for c in store.curves(["features", *weights, *reads])
        ]
    else:
        curves = read_curves(path)
        if any(curve.times is None for curve in curves):
            raise InputError(f"every curve in {path} needs `times` or `fps`")
        found = []
        for curve in curves:
            arrays = {**curve.arrays, "scores": curve.scores, "times": curve.times}
            timeline = _for_training(Timeline.from_arrays(arrays), [*weights, *reads])
            found.append((curve.question, timeline, curve.duration or 0))
    found = [entry for entry in found if any(start <= entry[2] for start, _ in entry[0].evidence)]
    if not found:
        raise InputError(f"no curve in {path} has evidence spans to learn from")
    questions, timelines, durations = zip(*found, strict=True)
    spans, scenes = evidence_arrays(questions)
    spans[spans[..., 0] > np.array(durations)[:, None]] = np.nan
    samples = spans.copy()
    for row, (_, timeline, duration) in enumerate(found):
        clock = np.append(np.asarray(timeline.times, np.float64), duration)
        samples[row] = np.interp(spans[row], clock, np.arange(len(clock)))
    # A store that was resumed by a later release has further channels for some videos.
    common = set.intersection(*(set(timeline.channels) for timeline in timelines))
    timelines = tuple(_for_training(timeline, common) for timeline in timelines)
    batch = stack_on_host(timelines, max(timeline.size for timeline in timelines))
    edges = np.asarray(metrics.span_edges(samples, 1, batch.length))
    videos = [q.video or str(q.field("video") or f"#{row:09}") for row, q in enumerate(questions)]
    stacked = Curves(
        batch, spans.astype(np.float32), np.array(durations, np.float32), edges, scenes
    )
    return Dataset(
        stacked, np.array([q.split for q in questions]), np.array(videos), weights, questions
    )


def _for_training(timeline: Timeline, names: Collection[str]) -> Timeline:
    """Returns the timeline with only what training reads, and only the channels in `names`.

    Wide features are randomly projected to `FEATURE_WIDTH`, which roughly keeps their cosines.
    """
    features = timeline.features
    if features is not None and features.shape[1] > FEATURE_WIDTH:
        features = features @ _projection(features.shape[1])
    channels = {name: array for name, array in timeline.channels.items() if name in names}
    return Timeline(
        timeline.scores, features, timeline.times, channels=channels, facets=timeline.facets
    )


@functools.cache
def _projection(width: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((width, FEATURE_WIDTH), np.float32)
