"""Detection of insets: small regions that move while the rest is still, such as a speaker."""

import numpy as np

from framesel_jax.pipeline.evidence.thumbnails import SIDE
from framesel_jax.pipeline.sampling.thresholds import THRESHOLDS as LIMITS


def find_inset(grey: np.ndarray) -> np.ndarray:
    """Finds the small regions that move while the rest is still, such as a speaker beside slides.

    `grey` [N, 64, 64] holds the candidates' thumbnails in time order. Returns a mask [64, 64] of
    the pixels in those regions, which is all false if there are none.
    """
    changed = (
        np.maximum(grey[1:], grey[:-1]) - np.minimum(grey[1:], grey[:-1]) > LIMITS.still_levels
    )
    changed &= changed.mean(axis=(1, 2), keepdims=True) < LIMITS.inset_share
    # A new slide changes a cell once. Only motion changes it in two consecutive steps.
    moving = changed[1:] & changed[:-1]
    usual = np.median(
        [period.sum(axis=0) for period in np.array_split(moving, LIMITS.inset_periods)], axis=0
    )
    restless = usual > LIMITS.restless_share * usual.max()
    boxes = [
        (rows, columns)
        for columns in _stretches(restless.any(axis=0))
        for rows in _stretches(restless[:, columns].any(axis=1))
    ]
    # What moves only now and then, such as the speaker in a full-screen shot, is no inset.
    activity = [moving[:, rows, columns].any(axis=(1, 2)).sum() for rows, columns in boxes]
    inset = np.zeros((SIDE, SIDE), bool)
    for (rows, columns), active in zip(boxes, activity, strict=True):
        from_edge = min(rows.start, columns.start, SIDE - rows.stop, SIDE - columns.stop)
        inset[rows, columns] = from_edge <= LIMITS.inset_edge and active > max(activity) / 2
    return inset if inset.mean() <= LIMITS.inset_share else np.zeros_like(inset)


def _stretches(marked: np.ndarray) -> list[slice]:
    """Returns a slice for each stretch of consecutive true values in the mask `marked` [n].

    Each stretch is widened at both ends by `inset_margin` places, and those that then meet merge.
    """
    widened = np.convolve(marked, np.ones(2 * LIMITS.inset_margin + 1), "same") > 0
    edges = np.flatnonzero(np.diff(widened, prepend=False, append=False))
    return [slice(start, stop) for start, stop in edges.reshape(-1, 2).tolist()]
