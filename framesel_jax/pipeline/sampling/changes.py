"""Where one candidate differs abruptly from the one before: at a cut, or where something appears.

Every change is judged against the footage's own contrast, and against the changes around it.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from framesel_jax.pipeline.evidence.thumbnails import SIDE, pooled
from framesel_jax.pipeline.sampling import motion
from framesel_jax.pipeline.sampling.thresholds import THRESHOLDS as LIMITS

# Thumbnails that are held as floats at once.
CHUNK = 512
# Chroma spans less than luma, so it counts double.
PLANE_WEIGHTS = np.array([1, 2, 2], np.float32)
Rows = int | slice | list[int] | np.ndarray


class Scan(NamedTuple):
    """The thumbnails of N candidates: uint8 `grey` [N, 64, 64] and `chroma` [N, 32, 32, 2]."""

    grey: np.ndarray
    chroma: np.ndarray

    def take(self, rows: Rows) -> "Scan":
        """Only these candidates."""
        return Scan(self.grey[rows], self.chroma[rows])

    def planes(self) -> np.ndarray:
        """[N, 32, 32, 3] luma and chromas."""
        return np.concatenate([pooled(self.grey, 2)[..., None], self.chroma], axis=-1)

    def colours(self) -> np.ndarray:
        """[N, 192] the same, much smaller."""
        parts = [self.take(np.s_[n : n + CHUNK]) for n in range(0, len(self.grey), CHUNK)]
        small = np.concatenate([pooled(part.planes(), 4) for part in parts])
        return (small * PLANE_WEIGHTS).reshape(len(small), -1)

    def change(self, a: Rows, b: Rows) -> np.ndarray:
        """uint8 [..., 64, 64] how far each cell's luma or chroma moves from `a` to `b`."""
        chroma = _apart(self.chroma[a], self.chroma[b])
        chroma = np.maximum(chroma[..., 0], chroma[..., 1]).repeat(2, -1).repeat(2, -2)
        return np.maximum(_apart(self.grey[a], self.grey[b]), chroma)

    def contrast(self) -> np.ndarray:
        """[N] the range of each one's grey levels."""
        return np.ptp(self.grey, axis=(1, 2)).astype(np.float32)

    def scales(self) -> np.ndarray:
        """[N, 8, 8] what a change in each part is judged against. Less shows in the dark."""
        return np.minimum(block_maxima(self.grey), self.contrast()[:, None, None])

    def cropped(self, cells: np.ndarray) -> "Scan":
        """The box around the `cells` [64, 64] bool, stretched to the full size."""
        rows, columns = (np.linspace(n.min(), n.max(), SIDE).astype(int) for n in cells.nonzero())
        chroma = self.chroma[:, rows[::2] // 2][:, :, columns[::2] // 2]
        return Scan(self.grey[:, rows][:, :, columns], chroma)


def cuts(scan: Scan) -> np.ndarray:
    """[N] bool, true where a shot begins."""
    distance, reach = _for_each_step(_distances, scan), LIMITS.cut_neighbours
    windows = sliding_window_view(np.pad(distance, reach), 2 * reach + 1)
    usual = np.median(np.delete(windows, reach, axis=1), axis=1)
    needed = np.clip(LIMITS.cut_ratio * usual, LIMITS.soft_cut, LIMITS.cut)
    return np.append(True, distance[1:] > needed[1:])


def events(scan: Scan) -> np.ndarray:
    """[N] bool, true where a part that is quiet just before and after changes all at once."""
    least = LIMITS.rounding_levels + LIMITS.event_share * scan.scales()
    return _stands_out(_for_each_step(_block_changes, scan), least, LIMITS.event_ratio)


def arrivals(scan: Scan, share: float = LIMITS.arrival_share) -> np.ndarray:
    """[N] bool, true where something new comes into a part, however the picture moves."""
    least = LIMITS.rounding_levels / 2 + share * scan.scales()
    return _stands_out(_for_each_step(_novelty, scan), least, LIMITS.arrival_ratio)


def _stands_out(blocks: np.ndarray, least: np.ndarray, ratio: float) -> np.ndarray:
    """[N] whether any of `blocks` [N, 8, 8] is `ratio` times those near it in the steps around."""
    nearby = np.pad(motion.around(blocks, np.maximum), ((1, 1), (0, 0), (0, 0)))
    quiet = np.maximum(nearby[:-2], nearby[2:]).astype(np.float32)
    return np.asarray((blocks > np.maximum(least, ratio * quiet)).any(axis=(1, 2)))


def _for_each_step(measure: Callable[[Scan], np.ndarray], scan: Scan) -> np.ndarray:
    """[N, ...] `measure` from the candidate before each; from itself for the first."""
    starts = range(0, len(scan.grey), CHUNK)
    rows = (np.arange(n - 1, min(n + CHUNK, len(scan.grey))).clip(0) for n in starts)
    return np.concatenate([measure(scan.take(each)) for each in rows])


class Signatures:
    """What tells shots apart: the layout of each picture, and its colours wherever they lie."""

    def __init__(self, scan: Scan) -> None:
        planes, count = scan.planes() * PLANE_WEIGHTS, len(scan.grey)
        layout = pooled(planes, 4).reshape(count, -1, 3)
        self._layout = (layout - layout.mean(axis=1, keepdims=True)).reshape(count, -1)
        self._energy = np.square(self._layout).mean(axis=1) + 0.5
        self._levels = np.sort(planes.reshape(count, -1, 3).transpose(0, 2, 1))
        self._spread = self._levels[:, 0].std(axis=1) + 1

    def distance(self, a: Rows, b: Rows) -> np.ndarray:
        """Unrelated pictures are about 2 apart, and one shot in motion mostly less than 1."""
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
    """[n, 8, 8] the highest of `cells` [n, 64, 64] in each part of the picture."""
    rows = cells.reshape(-1, 8, SIDE // 8, SIDE).max(axis=2)
    return np.asarray(functools.reduce(np.maximum, (rows[..., n::8] for n in range(8))))


def _apart(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.asarray(np.maximum(a, b) - np.minimum(a, b))
