"""Runs of similar frames, and the frame that stands in for each."""

import heapq
import math

import numpy as np


def run_starts(thumbnails: np.ndarray, count: int, parts: np.ndarray | None = None) -> np.ndarray:
    """Where each of `count` runs of similar `thumbnails` [N, A] begins. None joins two `parts`.

    Neighbours merge in order of their distance, weighted by their lengths as in Ward's method,
    so a brief, distinct event outlasts slow drift and equal frames form runs of even length. The
    distance is not squared: that spends most runs inside a few fast-moving shots.
    """
    size = len(thumbnails)
    part = [0] * size if parts is None else parts.tolist()
    sums = thumbnails.astype(np.float64)
    lengths, previous = [1] * size, list(range(-1, size - 1))
    heap: list[tuple[float, int, int, int]] = []

    def offer(left: int) -> None:
        if left >= 0 and (right := left + lengths[left]) < size and part[left] == part[right]:
            a, b = lengths[left], lengths[right]
            gap = sums[left] / a - sums[right] / b
            heapq.heappush(heap, (math.sqrt(gap @ gap) * a * b / (a + b), a + b, left, right))

    for start in range(size):
        offer(start)
    runs = size
    while runs > count and heap:
        _, length, left, right = heapq.heappop(heap)
        if not (lengths[left] and lengths[right]) or lengths[left] + lengths[right] != length:
            continue  # One of the two has merged since this offer.
        sums[left] += sums[right]
        lengths[left], lengths[right], runs = length, 0, runs - 1
        if left + length < size:
            previous[left + length] = left
        offer(previous[left])
        offer(left)
    return np.flatnonzero(lengths)


def typical_of_each(
    thumbnails: np.ndarray, count: int, parts: np.ndarray, leads: np.ndarray
) -> np.ndarray:
    """[N] for each frame, the most typical of its run; or the run's first, if that `leads` [N]."""
    starts = run_starts(thumbnails, count, parts)
    chosen = np.where(leads[starts], starts, representatives(thumbnails, starts))
    return chosen.repeat(np.diff(starts, append=len(thumbnails)))


def representatives(thumbnails: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The most typical frame of each run, given their `starts`; of equals, the most central."""
    chosen = []
    for start, run in zip(starts, np.split(thumbnails, starts[1:]), strict=True):
        distance = np.square(run - run.mean(axis=0)).sum(axis=1)
        off_centre = np.abs(np.arange(len(run)) - (len(run) - 1) / 2)
        chosen.append(start + np.lexsort((off_centre, distance))[0])
    return np.array(chosen)


def nearest_scored(thumbnails: np.ndarray, scored: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each frame, the more alike of the two `scored` (ascending) frames around it.

    Returns:
      [N] its place in `scored`, and [N] how different it is: the root mean square in grey levels,
      plus a tenth of a level for each position between them.
    """
    positions = np.arange(len(thumbnails))
    after = np.minimum(np.searchsorted(scored, positions), len(scored) - 1)
    sides = np.stack([np.where(scored[after] > positions, np.maximum(after - 1, 0), after), after])
    looks = thumbnails.astype(np.float32)
    difference = np.sqrt(np.square(looks - looks[scored[sides]]).mean(axis=-1))
    difference += 0.1 * np.abs(positions - scored[sides])
    return sides[difference.argmin(axis=0), positions], difference.min(axis=0)
