"""Which candidates show the same picture, and which few are worth encoding."""

from typing import NamedTuple

import numpy as np

from framesel_jax.pipeline.evidence.thumbnails import pooled
from framesel_jax.pipeline.sampling import changes, runs
from framesel_jax.pipeline.sampling.changes import Scan
from framesel_jax.pipeline.sampling.insets import find_inset
from framesel_jax.pipeline.sampling.thresholds import THRESHOLDS as LIMITS


class Groups(NamedTuple):
    """For each of N candidates.

    Attributes:
      representative: the position that is encoded in its place.
      picture: a number that it shares with those that show the same.
      held: whether its picture stays up, as a slide does.
      shot: a number that rises at each cut and each new held picture.
    """

    representative: np.ndarray
    picture: np.ndarray
    held: np.ndarray
    shot: np.ndarray


def group(scan: Scan, share: float) -> Groups:
    """Every held picture once; every shot and event of the rest, and at least a `share` of it."""
    inset = find_inset(scan.grey)
    outside = _without(scan, inset)
    looks = _Looks(outside)
    starts = looks.run_starts()
    lengths = np.diff(starts, append=len(scan.grey))
    middles = starts + (lengths - 1) // 2
    # Of the runs that show one picture, the earliest speaks for all.
    original = looks.originals(middles)
    held = np.isin(original, original[looks.are_held(starts, lengths)])
    distinct = original == np.arange(len(starts))

    cut, representative = changes.cuts(outside), middles.copy()
    cut[starts] |= held & (original != np.roll(original, 1))
    cut[starts] |= ~held & np.roll(held, 1)
    if len(busy := np.flatnonzero(distinct & ~held)):
        arrives = changes.arrivals(outside) & ~cut
        parts = np.cumsum(cut | arrives | changes.events(outside))[middles[busy]]
        allowed = int(share * lengths[~held].sum())
        allowed = max(allowed, LIMITS.least_distinct - (distinct & held).sum())
        inside = int(LIMITS.inside_shots * share * len(busy))
        count = max(allowed, len(np.unique(parts)) + inside)
        chosen = runs.typical_of_each(
            looks.colours[middles[busy]], count, parts, arrives[starts[busy]]
        )
        representative[busy] = middles[busy[chosen]]
    # A brief picture may differ from an earlier one by less than a thumbnail shows.
    is_brief = held & (lengths > 1) & (lengths < LIMITS.held_candidates)
    representative = np.where(is_brief, middles, representative[original]).repeat(lengths)
    picture = _joining_sharpened(looks, original, middles, held).repeat(lengths)
    found = Groups(representative, picture, held.repeat(lengths), np.cumsum(cut))
    return _watching_inset(found, scan.cropped(inset), distinct.sum()) if inset.any() else found


def _joining_sharpened(
    looks: "_Looks", original: np.ndarray, middles: np.ndarray, held: np.ndarray
) -> np.ndarray:
    """Each run's picture. A held one takes in the runs beside it that hardly differ."""
    joined, first = np.arange(len(original)), 0
    for run in range(1, len(original)):
        is_beside_held = held[run - 1] or held[run]
        if is_beside_held and looks.alike(middles[first], middles[run], LIMITS.sharpening):
            earlier, later = sorted(original[[first, run]])
            joined[later] = joined[earlier]
        else:
            first = run
    return np.asarray(joined[original])


def _without(scan: Scan, cells: np.ndarray) -> Scan:
    """`scan`, with the `cells` [64, 64] bool showing nothing."""
    if not cells.any():
        return scan
    usual = np.uint8(np.median(scan.grey[:, ::8, ::8]))
    blocks = pooled(cells[None], 2)[0] > 0
    chroma = np.where(blocks[..., None], np.uint8(128), scan.chroma)
    return Scan(np.where(cells, usual, scan.grey), chroma)


def _watching_inset(found: Groups, inset: Scan, pictures: int) -> Groups:
    """`found`, with a frame for each new shot of the inset, and more if little else changes."""
    size, cut = len(found.picture), changes.cuts(inset)
    phase = np.cumsum(cut)
    if is_subject := pictures == 1 or size // LIMITS.inset_stride > 4 * pictures:
        looks = max(size // LIMITS.inset_stride, LIMITS.least_distinct)
        starts = runs.run_starts(inset.colours(), phase[-1] + looks, phase)
        phase = np.searchsorted(starts, np.arange(size), "right")
    else:
        signatures, new = changes.Signatures(inset.take(cut)), [0]
        for shot in range(1, phase[-1]):
            if signatures.distance(shot, new[-LIMITS.remembered :]).min() > LIMITS.cut:
                new.append(shot)
        phase = np.where(np.isin(phase - 1, new[1:]), phase, 0)
    _, first, part = np.unique(
        found.representative * size + phase, return_index=True, return_inverse=True
    )
    representative = np.where(
        phase == phase[found.representative], found.representative, first[part]
    )
    picture = np.where(found.held & is_subject, size + part, found.picture)
    arrived = np.flatnonzero(changes.arrivals(inset, LIMITS.inset_arrival_share) & ~cut)
    arrived = arrived[_Looks(inset.take(arrived)).firsts()] if len(arrived) else arrived
    representative[arrived] = arrived
    return found._replace(representative=representative, picture=picture)


class _Looks:
    """Compares candidates with each other."""

    def __init__(self, scan: Scan) -> None:
        self._scan, self._contrast, self.colours = scan, scan.contrast(), scan.colours()
        self._scales = scan.scales()

    def alike(self, a: int, b: int, slack: float = 1) -> bool:
        change, contrast = self._scan.change(a, b), max(self._contrast[a], self._contrast[b])
        noise = change.sum(dtype=np.int32) / change.size
        if noise > LIMITS.noise_share * contrast or change.max() > LIMITS.cell_levels:
            return False
        scales = np.maximum(self._scales[a], self._scales[b])
        limit = LIMITS.rounding_levels + LIMITS.cell_share * scales + LIMITS.noise_factor * noise
        means = change.reshape(8, 8, 8, 8).mean(axis=(1, 3))
        is_level = means.max() <= LIMITS.rounding_levels + LIMITS.block_noise_factor * noise
        return bool(is_level and (changes.block_maxima(change) <= slack * limit).all())

    def are_held(self, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """For each run, whether it lasts, or else is quite still."""
        ends = starts + lengths - 1
        moved = [self._scan.change(a, b).max() for a, b in zip(starts, ends, strict=True)]
        still = (lengths > 1) & (np.array(moved) <= LIMITS.still_levels)
        return np.asarray((lengths >= LIMITS.held_candidates) | still)

    def run_starts(self) -> np.ndarray:
        """Each is compared with its run's first, so that a slow drift ends a run too."""
        starts = [0]
        for position in range(1, len(self.colours)):
            if not self.alike(starts[-1], position):
                starts.append(position)
        return np.array(starts)

    def firsts(self) -> np.ndarray:
        """The positions that repeat no earlier one."""
        return np.unique(self.originals(np.arange(len(self.colours))))

    def originals(self, positions: np.ndarray) -> np.ndarray:
        """For each of `positions`, the place among them of the first that is alike."""
        colour, original = self.colours[positions], np.arange(len(positions))
        halves, repeated = (colour**2).sum(axis=1) / 2, np.zeros(len(positions), bool)
        for place in range(1, len(positions)):
            earlier = slice(max(0, place - LIMITS.remembered), place)
            gaps = np.where(
                repeated[earlier], np.inf, halves[earlier] - colour[earlier] @ colour[place]
            )
            for other in earlier.start + np.argsort(gaps)[: LIMITS.compared]:
                if not repeated[other] and self.alike(positions[other], positions[place]):
                    original[place], repeated[place] = other, True
                    break
        return original
