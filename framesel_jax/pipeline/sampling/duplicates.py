"""Grouping of the candidates that show the same picture, and the choice of which are encoded.

A run is a sequence of consecutive candidates that look the same. A cell is a pixel of a thumbnail.
"""

from typing import NamedTuple

import numpy as np

from framesel_jax.pipeline.evidence.thumbnails import pooled
from framesel_jax.pipeline.sampling import changes, runs
from framesel_jax.pipeline.sampling.changes import Scan
from framesel_jax.pipeline.sampling.insets import find_inset
from framesel_jax.pipeline.sampling.thresholds import THRESHOLDS as LIMITS


class Groups(NamedTuple):
    """The grouping of N candidates by what they show.

    Attributes:
      representative: [N] the position of the candidate that is encoded in this one's place.
      picture: [N] an id that candidates share if they show the same picture.
      held: [N] whether the picture stays on the screen unchanged, as a slide does.
      shot: [N] a number that rises at each cut and at each new held picture.
    """

    representative: np.ndarray
    picture: np.ndarray
    held: np.ndarray
    shot: np.ndarray


def group(scan: Scan, share: float) -> Groups:
    """Groups the candidates by what they show, and chooses the representatives that are encoded.

    `scan` holds the candidates' thumbnails. Each held picture is encoded once. In the remaining
    footage, every shot and every sudden change gets a representative, and at least the fraction
    `share` of the candidates is encoded, unless fewer are distinct. A small region that moves while
    the rest is still, such as a speaker beside slides, is analysed separately.
    """
    inset = find_inset(scan.grey)
    outside = _blanked(scan, inset)
    comparer = _Comparer(outside)
    starts = comparer.run_starts()
    lengths = np.diff(starts, append=len(scan.grey))
    middles = starts + (lengths - 1) // 2
    # Runs that show the same picture all refer to the earliest of them.
    original = comparer.originals(middles)
    held = np.isin(original, original[comparer.are_held(starts, lengths)])
    distinct = original == np.arange(len(starts))

    representative = middles.copy()
    cut = changes.cuts(outside)
    cut[starts] |= held & (original != np.roll(original, 1))
    cut[starts] |= ~held & np.roll(held, 1)
    if len(moving := np.flatnonzero(distinct & ~held)):
        arrives = changes.arrivals(outside) & ~cut
        parts = np.cumsum(cut | arrives | changes.events(outside))[middles[moving]]
        allowed = int(share * lengths[~held].sum())
        allowed = max(allowed, LIMITS.least_distinct - (distinct & held).sum())
        inside = int(LIMITS.inside_shots * share * len(moving))
        count = max(allowed, len(np.unique(parts)) + inside)
        chosen = runs.typical_of_each(
            comparer.colours[middles[moving]], count, parts, arrives[starts[moving]]
        )
        representative[moving] = middles[moving[chosen]]
    # A briefly held picture is encoded even if it seems to repeat an earlier one, because the two
    # may differ by less than a thumbnail shows.
    is_brief = held & (lengths > 1) & (lengths < LIMITS.held_candidates)
    representative = np.where(is_brief, middles, representative[original]).repeat(lengths)
    picture = _picture_ids(comparer, original, middles, held).repeat(lengths)
    found = Groups(representative, picture, held.repeat(lengths), np.cumsum(cut))
    return _with_inset_changes(found, scan.cropped(inset), distinct.sum()) if inset.any() else found


def _picture_ids(
    comparer: "_Comparer", original: np.ndarray, middles: np.ndarray, held: np.ndarray
) -> np.ndarray:
    """Returns an id for each of R runs of look-alike candidates, shared by runs of one picture.

    A codec sharpens a still picture over its first frames, which can split it into several runs. So
    a run that is a held picture also shares its id with adjacent runs that are nearly equal.

    Args:
      comparer: the object that tells whether two candidates look the same.
      original: [R] for each run, the index of the earliest run that shows the same picture.
      middles: [R] the position of each run's middle candidate.
      held: [R] whether each run is a held picture.
    """
    joined, first = np.arange(len(original)), 0
    for run in range(1, len(original)):
        is_beside_held = held[run - 1] or held[run]
        if is_beside_held and comparer.alike(middles[first], middles[run], LIMITS.sharpening):
            earlier, later = sorted(original[[first, run]])
            joined[later] = joined[earlier]
        else:
            first = run
    return np.asarray(joined[original])


def _blanked(scan: Scan, cells: np.ndarray) -> Scan:
    """Returns the thumbnails `scan` with one region painted grey, to hide the changes there.

    The region is the true pixels of the mask `cells` [64, 64].
    """
    if not cells.any():
        return scan
    usual = np.uint8(np.median(scan.grey[:, ::8, ::8]))
    blocks = pooled(cells[None], 2)[0] > 0
    chroma = np.where(blocks[..., None], np.uint8(128), scan.chroma)
    return Scan(np.where(cells, usual, scan.grey), chroma)


def _with_inset_changes(found: Groups, inset: Scan, pictures: int) -> Groups:
    """Returns the grouping `found` with further representatives, for the changes inside an inset.

    An inset is a small region that moves while the rest is still, such as a speaker beside slides.
    Each new shot of the inset is encoded, and so is each new thing that appears in it. If little
    changes outside the inset, it may be the subject of the video, and more of its frames are
    encoded.

    Args:
      found: the grouping of the candidates by what they show outside the inset.
      inset: the candidates' thumbnails, cropped to the inset.
      pictures: the number of distinct pictures outside the inset.
    """
    size = len(found.picture)
    cut = changes.cuts(inset)
    phase = np.cumsum(cut)
    is_subject = pictures == 1 or size // LIMITS.inset_stride > 4 * pictures
    if is_subject:
        extra_runs = max(size // LIMITS.inset_stride, LIMITS.least_distinct)
        starts = runs.run_starts(inset.colours(), phase[-1] + extra_runs, phase)
        phase = np.searchsorted(starts, np.arange(size), "right")
    else:
        signatures = changes.Signatures(inset.take(cut))
        new = [0]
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
    arrived = arrived[_Comparer(inset.take(arrived)).firsts()] if len(arrived) else arrived
    representative[arrived] = arrived
    return found._replace(representative=representative, picture=picture)


class _Comparer:
    """Compares the candidates of one scan, to find those that show the same picture."""

    def __init__(self, scan: Scan) -> None:
        self._scan = scan
        self._contrast = scan.contrast()
        self.colours = scan.colours()
        self._scales = scan.scales()

    def alike(self, a: int, b: int, slack: float = 1) -> bool:
        """Returns whether the candidates at positions `a` and `b` look the same, apart from noise.

        `slack` multiplies the limit on how much a single thumbnail pixel may differ, so a value
        above 1 is more tolerant.
        """
        change = self._scan.change(a, b)
        contrast = max(self._contrast[a], self._contrast[b])
        noise = change.sum(dtype=np.int32) / change.size
        if noise > LIMITS.noise_share * contrast or change.max() > LIMITS.cell_levels:
            return False
        scales = np.maximum(self._scales[a], self._scales[b])
        limit = LIMITS.rounding_levels + LIMITS.cell_share * scales + LIMITS.noise_factor * noise
        means = change.reshape(8, 8, 8, 8).mean(axis=(1, 3))
        is_level = means.max() <= LIMITS.rounding_levels + LIMITS.block_noise_factor * noise
        return bool(is_level and (changes.block_maxima(change) <= slack * limit).all())

    def are_held(self, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Returns whether each stretch of consecutive look-alike candidates is a held picture.

        `starts` holds the position of each stretch's first candidate, and `lengths` its number of
        candidates. A stretch is held if it is long, or if it has at least two candidates and its
        first and last are almost identical.
        """
        ends = starts + lengths - 1
        moved = [self._scan.change(a, b).max() for a, b in zip(starts, ends, strict=True)]
        still = (lengths > 1) & (np.array(moved) <= LIMITS.still_levels)
        return np.asarray((lengths >= LIMITS.held_candidates) | still)

    def run_starts(self) -> np.ndarray:
        """Splits the candidates into stretches that look the same, and returns where each begins.

        The result holds positions among the candidates. A candidate is compared with the first of
        its stretch, so that a slow drift also ends a stretch.
        """
        starts = [0]
        for position in range(1, len(self.colours)):
            if not self.alike(starts[-1], position):
                starts.append(position)
        return np.array(starts)

    def firsts(self) -> np.ndarray:
        """Returns the positions of the candidates that do not repeat an earlier picture."""
        return np.unique(self.originals(np.arange(len(self.colours))))

    def originals(self, positions: np.ndarray) -> np.ndarray:
        """Finds, for each candidate in `positions`, the first of them that shows the same picture.

        The result holds indices into `positions`, and a candidate that repeats no earlier one gets
        its own index. For speed, each is compared only with the few earlier ones that are nearest
        in colour.
        """
        colour = self.colours[positions]
        half_squared_norms = (colour**2).sum(axis=1) / 2
        original = np.arange(len(positions))
        repeated = np.zeros(len(positions), bool)
        for place in range(1, len(positions)):
            earlier = slice(max(0, place - LIMITS.remembered), place)
            gaps = np.where(
                repeated[earlier],
                np.inf,
                half_squared_norms[earlier] - colour[earlier] @ colour[place],
            )
            for other in earlier.start + np.argsort(gaps)[: LIMITS.compared]:
                if not repeated[other] and self.alike(positions[other], positions[place]):
                    original[place], repeated[place] = other, True
                    break
        return original
