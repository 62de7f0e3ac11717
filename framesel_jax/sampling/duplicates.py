"""Which candidates show the same picture, and which few are worth encoding."""

from typing import NamedTuple

import numpy as np

from framesel_jax.evidence.thumbnails import COLOUR_SIDE, SIDE
from framesel_jax.sampling import runs
from framesel_jax.sampling.thresholds import THRESHOLDS as LIMITS


class Groups(NamedTuple):
    """For each of N candidates.

    Attributes:
      stand_in: the position that is encoded in its place.
      picture: a number that it shares with those that show the same.
      held: whether its picture stays up, as a slide does.
    """

    stand_in: np.ndarray
    picture: np.ndarray
    held: np.ndarray


def group(grey: np.ndarray, colour: np.ndarray, known: np.ndarray, share: float) -> Groups:
    """Every held picture once, and a `share` of the rest.

    Args:
      grey: [M, 4096] thumbnails at the known candidates.
      colour: [M, 192].
      known: [N] bool, true for the first.
      share: of the candidates whose picture does not stay.
    """
    positions = np.flatnonzero(known)
    stand_in, picture, held = _group(grey, colour, np.diff(positions, append=len(known)), share)
    before = np.cumsum(known) - 1
    # What was not seen between two showings of a picture is taken to be that picture too.
    sure = known | (picture[before] == np.append(picture[1:], -1)[before])
    picture = np.where(sure, picture[before], picture.max() + 1 + np.arange(len(known)))
    return Groups(positions[stand_in[before]], picture, held[before] & sure)


def _group(grey: np.ndarray, colour: np.ndarray, weights: np.ndarray, share: float) -> Groups:
    """For M thumbnails, each of which stands for `weights` [M] candidates."""
    inset = find_inset(grey)
    block = SIDE // COLOUR_SIDE
    clear = ~inset.reshape(COLOUR_SIDE, block, COLOUR_SIDE, block).any((1, 3)).ravel().repeat(3)
    looks = _Looks(grey[:, ~inset] if inset.any() else grey, colour[:, clear])
    starts = looks.run_starts()
    lengths = np.diff(starts, append=len(grey))
    middles, ends = starts + (lengths - 1) // 2, starts + lengths - 1
    still = [
        looks.distance(a, b).max() <= LIMITS.still_levels for a, b in zip(starts, ends, strict=True)
    ]
    spans = np.add.reduceat(weights, starts)
    held = (spans - weights[ends] + 1 >= LIMITS.held_candidates) | ((lengths > 1) & np.array(still))
    # Of the runs that show one picture, the earliest speaks for all.
    original = looks.originals(middles)
    held = np.isin(original, original[held])
    distinct = original == np.arange(len(starts))
    stand_in = middles.copy()
    busy = np.flatnonzero(distinct & ~held)
    allowance = max(
        int(share * spans[~held].sum()), LIMITS.least_distinct - (distinct & held).sum(), 1
    )
    if len(busy) > allowance:
        thumbnails = colour[middles[busy]]
        scored = runs.representatives(thumbnails, allowance)
        stand_in[busy] = middles[busy[scored[runs.stand_ins(thumbnails, scored)[0]]]]
    found = Groups(*(each.repeat(lengths) for each in (stand_in[original], original, held)))
    if inset.any() and len(grey) // LIMITS.inset_stride > 4 * distinct.sum():
        return _watching_inset(found, grey[:, inset])
    return found


def find_inset(grey: np.ndarray) -> np.ndarray:
    """[4096] bool: where a small part keeps moving throughout, such as a speaker beside slides."""
    changed = (
        np.maximum(grey[1:], grey[:-1]) - np.minimum(grey[1:], grey[:-1]) > LIMITS.still_levels
    )
    changed &= changed.mean(axis=1, keepdims=True) < LIMITS.inset_share
    # A new slide changes a cell once. Only motion changes it twice running.
    moving = (changed[1:] & changed[:-1]).reshape(-1, SIDE, SIDE)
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
        inset[rows, columns] = from_edge <= SIDE // 8 and active > max(activity) / 2
    return inset.ravel() & (inset.mean() <= LIMITS.inset_share)


def _stretches(marked: np.ndarray) -> list[slice]:
    """The runs of `marked` [n], each with a margin."""
    widened = np.convolve(marked, np.ones(2 * LIMITS.inset_margin + 1), "same") > 0
    edges = np.flatnonzero(np.diff(widened, prepend=False, append=False))
    return [slice(start, stop) for start, stop in edges.reshape(-1, 2).tolist()]


def _watching_inset(found: Groups, inset: np.ndarray) -> Groups:
    """`found`, with each picture split where its inset [N, W] changes most."""
    starts = runs.run_starts(
        inset[:, :: 1 + inset.shape[1] // 192], len(inset) // LIMITS.inset_stride
    )
    phase = np.searchsorted(starts, np.arange(len(inset)), "right")
    _, first, picture = np.unique(
        found.picture * len(inset) + phase, return_index=True, return_inverse=True
    )
    return Groups(np.where(found.held, first[picture], found.stand_in), picture, found.held)


class _Looks:
    """Compares candidates outside the inset."""

    def __init__(self, grey: np.ndarray, colour: np.ndarray) -> None:
        self._grey, self._colour = grey, colour.astype(np.float32)

    def distance(self, a: int, b: int) -> np.ndarray:
        return np.abs(self._grey[a].astype(np.int16) - self._grey[b])

    def alike(self, a: int, b: int) -> bool:
        if np.abs(self._colour[a] - self._colour[b]).max(initial=0) > LIMITS.colour_levels:
            return False
        distance = self.distance(a, b)
        return (
            distance > LIMITS.cell_levels
        ).sum() < LIMITS.changed_cells and distance.mean() < LIMITS.mean_levels

    def run_starts(self) -> np.ndarray:
        """Each is compared with its run's first, so that a slow drift ends a run too."""
        starts = [0]
        for position in range(1, len(self._grey)):
            if not self.alike(starts[-1], position):
                starts.append(position)
        return np.array(starts)

    def originals(self, positions: np.ndarray) -> np.ndarray:
        """For each of `positions`, the place among them of the first that is alike."""
        colour, original = self._colour[positions], np.arange(len(positions))
        halves, repeated = (colour**2).sum(axis=1) / 2, np.zeros(len(positions), bool)
        for place in range(1, len(positions)):
            earlier = slice(max(0, place - LIMITS.remembered), place)
            gaps = np.where(
                repeated[earlier], np.inf, halves[earlier] - colour[earlier] @ colour[place]
            )
            for other in earlier.start + np.argsort(gaps)[:3]:
                if not repeated[other] and self.alike(positions[other], positions[place]):
                    original[place], repeated[place] = other, True
                    break
        return original
