"""Detection of abrupt changes between consecutive candidates: cuts, and things that appear.

Every change is judged against the footage's own contrast, and against the changes around it. A cell
is one pixel of a 64 x 64 thumbnail, and a block is 8 x 8 cells.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from framesel_jax.pipeline.evidence.thumbnails import SIDE, pooled
from framesel_jax.pipeline.sampling import motion
from framesel_jax.pipeline.sampling.thresholds import THRESHOLDS as LIMITS

# To bound memory, only this many thumbnails are converted to floats at once.
CHUNK = 512
# Chroma spans less than luma, so it counts double.
PLANE_WEIGHTS = np.array([1, 2, 2], np.float32)
Rows = int | slice | list[int] | np.ndarray


class Scan(NamedTuple):
    """Tiny thumbnails of N candidates, which are compared to decide which ones are encoded.

    Attributes:
      grey: [N, 64, 64] the brightness of each thumbnail, as uint8.
      chroma: [N, 32, 32, 2] its two colour-difference planes at half the size, as uint8.
    """

    grey: np.ndarray
    chroma: np.ndarray

    def take(self, rows: Rows) -> "Scan":
        """Returns the thumbnails of only the candidates whose positions in this scan are `rows`."""
        return Scan(self.grey[rows], self.chroma[rows])

    def planes(self) -> np.ndarray:
        """Returns the thumbnails as images [N, 32, 32, 3] of brightness and two chroma planes."""
        return np.concatenate([pooled(self.grey, 2)[..., None], self.chroma], axis=-1)

    def colours(self) -> np.ndarray:
        """Returns a vector [N, 192] for each candidate, by which similar pictures are found.

        It is the thumbnail averaged down to 8 x 8 pixels of brightness and two chroma values. The
        chroma values are doubled, because they vary less than brightness does.
        """
        parts = [self.take(np.s_[n : n + CHUNK]) for n in range(0, len(self.grey), CHUNK)]
        small = np.concatenate([pooled(part.planes(), 4) for part in parts])
        return (small * PLANE_WEIGHTS).reshape(len(small), -1)

    def change(self, a: Rows, b: Rows) -> np.ndarray:
        """Returns how much each thumbnail pixel differs between candidates, as uint8 [..., 64, 64].

        `a` and `b` are the positions of the candidates to compare, pair by pair. A pixel's change
        is the largest absolute difference in its brightness or in either of its chroma values.
        """
        chroma = _absolute_difference(self.chroma[a], self.chroma[b])
        chroma = np.maximum(chroma[..., 0], chroma[..., 1]).repeat(2, -1).repeat(2, -2)
        return np.maximum(_absolute_difference(self.grey[a], self.grey[b]), chroma)

    def contrast(self) -> np.ndarray:
        """Returns each thumbnail's contrast [N]: its brightest grey level minus its darkest."""
        return np.ptp(self.grey, axis=(1, 2)).astype(np.float32)

    def scales(self) -> np.ndarray:
        """Returns a reference contrast [N, 8, 8] for each 8 x 8 pixel block of each thumbnail.

        The thresholds for a change in a block are fractions of this value. It is the range of the
        whole thumbnail's grey levels, capped at the block's brightest level, because changes in
        dark areas are smaller.
        """
        return np.minimum(block_maxima(self.grey), self.contrast()[:, None, None])

    def cropped(self, cells: np.ndarray) -> "Scan":
        """Returns the thumbnails cropped to one region, and enlarged again to 64 x 64 pixels.

        The region is the bounding box of the true pixels in the mask `cells` [64, 64].
        """
        rows, columns = (np.linspace(n.min(), n.max(), SIDE).astype(int) for n in cells.nonzero())
        chroma = self.chroma[:, rows[::2] // 2][:, :, columns[::2] // 2]
        return Scan(self.grey[:, rows][:, :, columns], chroma)


def cuts(scan: Scan) -> np.ndarray:
    """Returns a mask [N] of the candidates at which a shot begins."""
    distance = _for_each_step(_distances, scan)
    reach = LIMITS.cut_neighbours
    windows = sliding_window_view(np.pad(distance, reach), 2 * reach + 1)
    usual = np.median(np.delete(windows, reach, axis=1), axis=1)
    needed = np.clip(LIMITS.cut_ratio * usual, LIMITS.soft_cut, LIMITS.cut)
    return np.append(True, distance[1:] > needed[1:])


def events(scan: Scan) -> np.ndarray:
    """Returns a mask [N] of the candidates at which some region of the picture changes suddenly.

    A candidate is marked if an 8 x 8 pixel block of its thumbnail differs clearly from the previous
    candidate's, while that area changes far less just before and just after.
    """
    least = LIMITS.rounding_levels + LIMITS.event_share * scan.scales()
    return _stands_out(_for_each_step(_block_changes, scan), least, LIMITS.event_ratio)


def arrivals(scan: Scan, share: float = LIMITS.arrival_share) -> np.ndarray:
    """Returns a mask [N] of the candidates where something new appears, even if the camera moves.

    The thumbnails in `scan` are compared region by region, on an 8 x 8 grid. `share` is the least
    change of a region that counts, as a fraction of the picture's contrast.
    """
    least = LIMITS.rounding_levels / 2 + share * scan.scales()
    return _stands_out(_for_each_step(_novelty, scan), least, LIMITS.arrival_ratio)


def _stands_out(blocks: np.ndarray, least: np.ndarray, ratio: float) -> np.ndarray:
    """Returns a mask [N] of the candidates at which some region changes much more than usual.

    Args:
      blocks: [N, 8, 8] how much each region of an 8 x 8 grid over the picture has changed since the
        previous candidate.
      least: [N, 8, 8] the amount that a region's change must exceed.
      ratio: the change must also exceed this many times the largest change of that region and the
        adjacent ones, at the previous candidate and at the next.
    """
    nearby = np.pad(motion.around(blocks, np.maximum), ((1, 1), (0, 0), (0, 0)))
    quiet = np.maximum(nearby[:-2], nearby[2:]).astype(np.float32)
    return np.asarray((blocks > np.maximum(least, ratio * quiet)).any(axis=(1, 2)))


def _for_each_step(measure: Callable[[Scan], np.ndarray], scan: Scan) -> np.ndarray:
    """Measures how each candidate differs from the one before it, and returns [N, ...] results.

    `measure` takes the thumbnails of n consecutive candidates, and returns a result for each of the
    n - 1 adjacent pairs. It is called on chunks of `scan` to bound memory. The first candidate is
    compared with itself.
    """
    starts = range(0, len(scan.grey), CHUNK)
    rows = (np.arange(n - 1, min(n + CHUNK, len(scan.grey))).clip(0) for n in starts)
    return np.concatenate([measure(scan.take(each)) for each in rows])


class Signatures:
    """Descriptors that tell shots apart: each picture's coarse layout and colour distribution."""

    def __init__(self, scan: Scan) -> None:
        planes, count = scan.planes() * PLANE_WEIGHTS, len(scan.grey)
        layout = pooled(planes, 4).reshape(count, -1, 3)
        self._layout = (layout - layout.mean(axis=1, keepdims=True)).reshape(count, -1)
        self._energy = np.square(self._layout).mean(axis=1) + 0.5
        self._levels = np.sort(planes.reshape(count, -1, 3).transpose(0, 2, 1))
        self._spread = self._levels[:, 0].std(axis=1) + 1

    def distance(self, a: Rows, b: Rows) -> np.ndarray:
        """Returns how different the candidates at positions `a` and `b` are in layout and colour.

        Unrelated pictures are about 2 apart, and frames of one moving shot mostly less than 1.
        """
        moved = np.square(self._layout[a] - self._layout[b]).mean(axis=-1)
        recoloured = np.sqrt(np.square(self._levels[a] - self._levels[b]).mean(-1).sum(-1))
        energy, spread = self._energy[a] + self._energy[b], self._spread[a] + self._spread[b]
        return np.asarray(moved / energy + 2 * recoloured / spread)


def _distances(scan: Scan) -> np.ndarray:
    return Signatures(scan).distance(np.s_[:-1], np.s_[1:])


def _novelty(scan: Scan) -> np.ndarray:
    return motion.novelty(scan.planes() * PLANE_WEIGHTS)


def _block_changes(scan: Scan) -> np.ndarray:
    return block_maxima(scan.change(np.s_[:-1], np.s_[1:]))


def block_maxima(cells: np.ndarray) -> np.ndarray:
    """Returns the maximum [n, 8, 8] in each 8 x 8 pixel block of the images `cells` [n, 64, 64]."""
    rows = cells.reshape(-1, 8, SIDE // 8, SIDE).max(axis=2)
    return np.asarray(functools.reduce(np.maximum, (rows[..., n::8] for n in range(8))))


def _absolute_difference(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.asarray(np.maximum(a, b) - np.minimum(a, b))
