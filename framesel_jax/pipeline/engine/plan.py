"""`Plan`: what every mode of sampling gives."""

from typing import NamedTuple

import numpy as np

from framesel_jax.support.arrays import Arrays


class Plan(NamedTuple):
    """N candidates, and which of them are encoded. A selector sees them all.

    Attributes:
      frames: [N] their ascending frame numbers.
      representative: [N] for each, the position of the one that is encoded in its place.
      arrays: what else the selector is told, as fields or channels [N] of the timeline.
    """

    frames: np.ndarray
    representative: np.ndarray
    arrays: Arrays

    @classmethod
    def encoding_all(cls, frames: np.ndarray, **arrays: np.ndarray) -> "Plan":
        """Every one of `frames` stands for itself."""
        return cls(frames, np.arange(len(frames)), arrays)

    @property
    def encoded(self) -> np.ndarray:
        """[N] the frame number of each candidate's stand-in."""
        return np.asarray(self.frames[self.representative])

    def prefer_encoded(self, picks: np.ndarray) -> np.ndarray:
        """`picks`, each of which gives way to its stand-in if that is free.

        No later pick is consulted, so a nested ranking stays nested.
        """
        result: list[int] = []
        gave_way: dict[int, int] = {}
        for pick in picks.tolist():
            # A frame that an earlier pick moved to is swapped for the one that it left.
            while pick in gave_way:
                pick = gave_way[pick]
            target = int(self.representative[pick])
            if target != pick and target not in result:
                gave_way[target] = pick
            result.append(pick if target in result else target)
        return np.array(result)
