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
    """The thumbnails of N candidates: uint8 `grey` [N, 64, 64] and `chroma` [N, 32, 32, 2]."""

    grey: np.ndarray
    chroma: np.ndarray

    def take(self, rows: Rows) -> "Scan":
        """Returns a scan of only the candidates at `rows`."""
        return Scan(self.grey[rows], self.chroma[rows])

    def planes(self) -> np.ndarray:
        """Returns the luma and the two chroma planes together, as [N, 32, 32, 3]."""
        return np.concatenate([pooled(self.grey, 2)[..., None], self.chroma], axis=-1)

    def colours(self) -> np.ndarray:
        """Returns a colour descriptor [N, 192]: the weighted planes, pooled to 8 x 8."""
        parts = [self.take(np.s_[n : n + CHUNK]) for n in range(0, len(self.grey), CHUNK)]
        small = np.concatenate([pooled(part.planes(), 4) for part in parts])
        return (small * PLANE_WEIGHTS).reshape(len(small), -1)

    def change(self, a: Rows, b: Rows) -> np.ndarray:
        """Returns each cell's change from the candidates `a` to `b`, as uint8 [..., 64, 64].

        The change is the largest absolute difference in the luma or either chroma.
        """
        chroma = _absolute_difference(self.chroma[a], self.chroma[b])
        chroma = np.maximum(chroma[..., 0], chroma[..., 1]).repeat(2, -1).repeat(2, -2)
        return np.maximum(_absolute_difference(self.grey[a], self.grey[b]), chroma)

    def contrast(self) -> np.ndarray:
        """Returns the range [N] of each thumbnail's grey levels."""
        return np.ptp(self.grey, axis=(1, 2)).astype(np.float32)

    def scales(self) -> np.ndarray:
        """Returns the contrast [N, 8, 8] that a change in each block is judged against.

        It is the picture's contrast, capped at the block's brightest level, because changes in dark
        areas are smaller.
        """
        return np.minimum(block_maxima(self.grey), self.contrast()[:, None, None])

    def cropped(self, cells: np.ndarray) -> "Scan":
        """Returns the scan cropped to the box around the mask `cells`, and resized to 64 x 64."""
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
    """Returns a mask [N] of the candidates where a block changes suddenly between quiet steps."""
    least = LIMITS.rounding_levels + LIMITS.event_share * scan.scales()
    return _stands_out(_for_each_step(_block_changes, scan), least, LIMITS.event_ratio)


def arrivals(scan: Scan, share: float = LIMITS.arrival_share) -> np.ndarray:
    """Returns a mask [N] of the candidates where something new appears, even if the camera moves.

    `share` is the least change that counts, as a fraction of a block's contrast.
    """
    least = LIMITS.rounding_levels / 2 + share * scan.scales()
    return _stands_out(_for_each_step(_novelty, scan), least, LIMITS.arrival_ratio)


def _stands_out(blocks: np.ndarray, least: np.ndarray, ratio: float) -> np.ndarray:
    """Returns a mask [N] of the steps at which the change of some block is an isolated peak.

    The change in `blocks` [N, 8, 8] must exceed `least`, and `ratio` times the largest change of
    that block and its neighbours in the previous and the next step.
    """
    nearby = np.pad(motion.around(blocks, np.maximum), ((1, 1), (0, 0), (0, 0)))
    quiet = np.maximum(nearby[:-2], nearby[2:]).astype(np.float32)
    return np.asarray((blocks > np.maximum(least, ratio * quiet)).any(axis=(1, 2)))


def _for_each_step(measure: Callable[[Scan], np.ndarray], scan: Scan) -> np.ndarray:
    """Returns `measure` [N, ...] of the step to each candidate from the one before it.

    The first candidate is compared with itself. The scan is processed in chunks to bound memory.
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
        """Returns the distance between the candidates `a` and `b`, in layout and colour together.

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
    """Returns the maximum [n, 8, 8] of `cells` [n, 64, 64] in each block."""
    rows = cells.reshape(-1, 8, SIDE // 8, SIDE).max(axis=2)
    return np.asarray(functools.reduce(np.maximum, (rows[..., n::8] for n in range(8))))


def _absolute_difference(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.asarray(np.maximum(a, b) - np.minimum(a, b))
