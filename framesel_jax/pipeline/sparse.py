"""Choosing the few candidates worth encoding, from tiny thumbnails of all of them."""

import heapq
import math

import numpy as np

# The share of the allowance that goes to one frame for each run; refining gets the rest.
FIRST_PASS = 0.75
REFINEMENTS = 2
MIN_ALLOWANCE = 16


def allowance(candidates: int, share: float, budget: int) -> int:
    """How many frames one question may have encoded. Tiny videos and large budgets get more."""
    return min(candidates, max(int(share * candidates), 2 * budget, MIN_ALLOWANCE))


def run_starts(thumbnails: np.ndarray, count: int) -> np.ndarray:
    """Where each of `count` runs of similar `thumbnails` [N, A] begins.

    Neighbours merge in order of their distance, weighted by their lengths as in Ward's method,
    so a brief, distinct event outlasts slow drift and equal frames form runs of even length. The
    distance is not squared: that spends most runs inside a few fast-moving shots.
    """
    size = len(thumbnails)
    sums = thumbnails.astype(np.float64)
    lengths, previous = [1] * size, list(range(-1, size - 1))
    heap: list[tuple[float, int, int, int]] = []

    def offer(left: int) -> None:
        if left >= 0 and (right := left + lengths[left]) < size:
            a, b = lengths[left], lengths[right]
            gap = sums[left] / a - sums[right] / b
            heapq.heappush(heap, (math.sqrt(gap @ gap) * a * b / (a + b), a + b, left, right))

    for start in range(size):
        offer(start)
    runs = size
    while runs > count:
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


def representatives(thumbnails: np.ndarray, count: int) -> np.ndarray:
    """The most typical frame of each of `count` runs; of equals, the most central."""
    starts = run_starts(thumbnails, count)
    chosen = []
    for start, run in zip(starts, np.split(thumbnails, starts[1:]), strict=True):
        distance = np.square(run - run.mean(axis=0)).sum(axis=1)
        off_centre = np.abs(np.arange(len(run)) - (len(run) - 1) / 2)
        chosen.append(start + np.lexsort((off_centre, distance))[0])
    return np.array(chosen)


def stand_ins(thumbnails: np.ndarray, scored: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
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


def refine(
    thumbnails: np.ndarray, scored: np.ndarray, relevance: np.ndarray, count: int
) -> np.ndarray:
    """Up to `count` more frames to encode, given the `relevance` of those `scored` so far.

    A frame is worth encoding if it differs from its stand-in and lies beside a relevant frame.
    """
    stand_in, difference = stand_ins(thumbnails, scored)
    scaled = (relevance - relevance.min()) / (np.ptp(relevance) or 1)
    gap = np.searchsorted(scored, np.arange(len(thumbnails)))
    beside = np.maximum(np.pad(scaled, (1, 0)), np.pad(scaled, (0, 1)))[gap]
    priority = np.sqrt(difference) * (0.05 + beside**2)
    best_first = np.argsort(-priority, kind="stable")[: len(thumbnails) - len(scored)]
    # Frames between the same two scored ones tell much the same, so one of them goes per pass.
    leaders = np.unique((gap + stand_in)[best_first], return_index=True)[1]
    return best_first[np.sort(leaders)[:count]]


def prefer_scored(picks: np.ndarray, stand_in: np.ndarray) -> np.ndarray:
    """`picks` with each one replaced by its `stand_in` [N], unless that is already taken."""
    taken, result = set(picks.tolist()), picks.copy()
    for rank, pick in enumerate(picks):
        if stand_in[pick] not in taken:
            taken.add(stand_in[pick])
            result[rank] = stand_in[pick]
    return result


def prefer_scored_in_order(picks: np.ndarray, stand_in: np.ndarray) -> np.ndarray:
    """As `prefer_scored`, but no later pick is consulted, so a nested ranking stays nested."""
    result: list[int] = []
    gave_way: dict[int, int] = {}
    for pick in picks.tolist():
        # A frame that an earlier pick moved to is swapped for the one that it left.
        while pick in gave_way:
            pick = gave_way[pick]
        target = int(stand_in[pick])
        if target != pick and target not in result:
            gave_way[target] = pick
        result.append(pick if target in result else target)
    return np.array(result)
