"""Labelled curves as padded arrays, and how well a selector does on them."""

from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

from framesel_jax import batching, metrics
from framesel_jax.core.padding import stack_on_host
from framesel_jax.core.timeline import Timeline
from framesel_jax.errors import InputError
from framesel_jax.selectors.wfs import WFS
from framesel_jax.storage.curves import read_curves
from framesel_jax.storage.store import Store

VALIDATION_SHARE = 0.2
VALIDATION_SPLITS = ("val", "valid", "validation", "dev")
TRAINING_SPLITS = ("train", "training", "")


class Curves(NamedTuple):
    """B curves: stacked `timelines`, `spans` [B, S, 2] and `durations` [B] in seconds, and the
    spans' `edges` [B, 2S] in samples. Unused spans and edges are NaN.
    """

    timelines: Timeline
    spans: np.ndarray
    durations: np.ndarray
    edges: np.ndarray

    def take(self, rows: np.ndarray) -> "Curves":
        """Only the given rows."""
        return Curves(*jax.tree.map(lambda array: array[rows], self))


class Dataset(NamedTuple):
    """All curves that have evidence, with each one's `splits` [B] and source `videos` [B]."""

    curves: Curves
    splits: np.ndarray
    videos: np.ndarray

    def training_and_validation(self, seed: int) -> tuple[Curves, Curves]:
        """Without a validation split, a fifth of the training videos are held out. Never `test`."""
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


def load(path: Path) -> Dataset:
    """Reads a file of curves, or a score store."""
    if path.is_dir():
        store = Store(path)
        found = [
            (store.questions[c.position], Timeline(c.timeline.scores, times=c.times), c.duration)
            for c in store.curves(names=())
        ]
    else:
        curves = read_curves(path)
        if any(curve.times is None for curve in curves):
            raise InputError(f"every curve in {path} needs `times` or `fps`")
        found = [(c.question, Timeline(c.scores, times=c.times), c.duration or 0) for c in curves]
    found = [entry for entry in found if entry[0].evidence]
    if not found:
        raise InputError(f"no curve in {path} has evidence spans to learn from")
    questions, timelines, durations = zip(*found, strict=True)
    spans = np.full((len(found), max(len(q.evidence) for q in questions), 2), np.nan, np.float32)
    samples = spans.copy()
    for row, (question, timeline, duration) in enumerate(found):
        spans[row, : len(question.evidence)] = question.evidence
        clock = np.array([*timeline.times, duration], np.float64)
        samples[row] = np.interp(spans[row], clock, np.arange(len(clock)))
    batch = stack_on_host(timelines, max(timeline.size for timeline in timelines))
    edges = np.asarray(metrics.span_edges(samples, 1, batch.length))
    videos = [q.video or str(q.field("video") or f"#{row:09}") for row, q in enumerate(questions)]
    stacked = Curves(batch, spans, np.array(durations, np.float32), edges)
    return Dataset(stacked, np.array([q.split for q in questions]), np.array(videos))


@jax.jit
def boundary_f1(wfs: WFS, curves: Curves) -> jax.Array:
    """The pooled F1 of the hard boundaries."""
    return metrics.boundary_f1(batching.map_axis(wfs.boundaries, curves.timelines), curves.edges)


def evaluate(wfs: WFS, curves: Curves, budget: int = 8) -> dict[str, float]:
    """Boundary F1, and the evidence recall and coverage of the frames picked."""
    indices = batching.select_batch(wfs, curves.timelines, budget).indices
    seconds = metrics.picked_times(indices, curves.timelines.times)
    return {
        "f1": float(boundary_f1(wfs, curves)),
        "recall": float(metrics.evidence_recall(seconds, curves.spans).mean()),
        "coverage": float(metrics.coverage(seconds, curves.durations).mean()),
    }
