"""`Plan`: the result of sampling, which says what the candidates are and which are encoded."""

from typing import NamedTuple

import numpy as np

from framesel_jax.support.arrays import Arrays


class Plan(NamedTuple):
    """The N candidates of a video, and which of them are encoded. A selector sees all N.

    Attributes:
      frames: [N] the candidates' frame numbers, in ascending order.
      representative: [N] for each candidate, the position in `frames` of the candidate that is
        encoded in its place. That may be its own position.
      arrays: further arrays [N] for the selector, which become fields or channels of the timeline.
    """

    frames: np.ndarray
    representative: np.ndarray
    arrays: Arrays

    @classmethod
    def encoding_all(cls, frames: np.ndarray, **arrays: np.ndarray) -> "Plan":
        """Returns a plan in which each of the `frames` is a candidate and is itself encoded."""
        return cls(frames, np.arange(len(frames)), arrays)

    @property
    def encoded(self) -> np.ndarray:
        """The frame number [N] of each candidate's representative."""
        return np.asarray(self.frames[self.representative])

    def prefer_encoded(self, picks: np.ndarray) -> np.ndarray:
        """Replaces each picked candidate by its representative, which needs no further encoding.

        A pick stays where it is if its representative is already picked. `picks` and the result are
        positions in `self.frames`, in the order of picking. No result depends on later picks, so
        the picks for a small budget remain the first of those for a larger one, if they were
        before.
        """
        result: list[int] = []
        moved_from: dict[int, int] = {}
        for pick in picks.tolist():
            # If an earlier pick was moved onto this frame, take the frame that it was moved from.
            while pick in moved_from:
                pick = moved_from[pick]
            target = int(self.representative[pick])
            if target != pick and target not in result:
                moved_from[target] = pick
            result.append(pick if target in result else target)
        return np.array(result)
