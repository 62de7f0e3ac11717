"""Splitting of the candidates into runs of similar frames, and each run's representative."""

import heapq
import math

import numpy as np


def run_starts(thumbnails: np.ndarray, count: int, parts: np.ndarray | None = None) -> np.ndarray:
    """Splits N frames into `count` runs of consecutive similar ones, and returns where each begins.

    `thumbnails` [N, A] holds each frame's flattened thumbnail. Neighbouring runs merge in order of
    their distance, weighted by their lengths as in Ward's method. So a brief, distinct event
    outlasts slow drift, and equal frames form runs of even length. The distance is not squared,
    because that spends most runs inside a few fast-moving shots.

    `parts` [N], if given, is a label for each frame, such as the number of its shot. Frames with
    different labels are never merged, so there may be more than `count` runs.
    """
    size = len(thumbnails)
    part = [0] * size if parts is None else parts.tolist()
    sums = thumbnails.astype(np.float64)
    lengths = [1] * size
    previous = list(range(-1, size - 1))
    heap: list[tuple[float, int, int, int]] = []

    def queue_merge(left: int) -> None:
        if left >= 0 and (right := left + lengths[left]) < size and part[left] == part[right]:
            a, b = lengths[left], lengths[right]
            gap = sums[left] / a - sums[right] / b
            heapq.heappush(heap, (math.sqrt(gap @ gap) * a * b / (a + b), a + b, left, right))

    for start in range(size):
        queue_merge(start)
    runs = size
    while runs > count and heap:
        _, length, left, right = heapq.heappop(heap)
        if not (lengths[left] and lengths[right]) or lengths[left] + lengths[right] != length:
            continue  # The entry is stale: one of the two runs has merged since.
        sums[left] += sums[right]
        lengths[left], lengths[right] = length, 0
        runs -= 1
        if left + length < size:
            previous[left + length] = left
        queue_merge(previous[left])
        queue_merge(left)
    return np.flatnonzero(lengths)


def typical_of_each(
    thumbnails: np.ndarray, count: int, parts: np.ndarray, leads: np.ndarray
) -> np.ndarray:
    """Splits N frames into runs of consecutive similar ones, and chooses one to encode in each.

    Returns, for each frame, the position [N] of its run's representative. That is normally the
    frame whose thumbnail is nearest to the run's mean.

    Args:
      thumbnails: [N, A] each frame's flattened thumbnail.
      count: the number of runs wanted.
      parts: [N] a label for each frame. Frames with different labels never share a run, so there
        may be more than `count` runs.
      leads: [N] a mask of the frames that become the representative if they begin a run.
    """
    starts = run_starts(thumbnails, count, parts)
    chosen = np.where(leads[starts], starts, representatives(thumbnails, starts))
    return chosen.repeat(np.diff(starts, append=len(thumbnails)))


def representatives(thumbnails: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Returns the position of the most typical frame in each run of consecutive similar frames.

    `thumbnails` [N, A] holds each frame's flattened thumbnail, and `starts` the position at which
    each run begins. The most typical frame is the one whose thumbnail is nearest to the run's mean.
    Ties go to the most central.
    """
    chosen = []
    for start, run in zip(starts, np.split(thumbnails, starts[1:]), strict=True):
        distance = np.square(run - run.mean(axis=0)).sum(axis=1)
        off_centre = np.abs(np.arange(len(run)) - (len(run) - 1) / 2)
        chosen.append(start + np.lexsort((off_centre, distance))[0])
    return np.array(chosen)


def nearest_scored(thumbnails: np.ndarray, scored: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Finds, for each frame, the more similar of the scored frames just before and after it.

    Args:
      thumbnails: [N, A] the thumbnail of each frame.
      scored: the ascending positions of the frames that have been scored.

    Returns:
      The index [N] in `scored` of that frame, and the difference [N] from it: the root mean square
        in 8-bit levels, plus a tenth of a level for each position between the two.
    """
    positions = np.arange(len(thumbnails))
    after = np.minimum(np.searchsorted(scored, positions), len(scored) - 1)
    neighbours = np.stack(
        [np.where(scored[after] > positions, np.maximum(after - 1, 0), after), after]
    )
    pixels = thumbnails.astype(np.float32)
    difference = np.sqrt(np.square(pixels - pixels[scored[neighbours]]).mean(axis=-1))
    difference += 0.1 * np.abs(positions - scored[neighbours])
    return neighbours[difference.argmin(axis=0), positions], difference.min(axis=0)
