"""A quick look at each frame: enough to tell whether it shows anything new."""

from collections.abc import Callable, Sequence

import numpy as np

from framesel_jax.evidence.base import Evidence, Portion, distribute
from framesel_jax.evidence.cues import Cues
from framesel_jax.video.resize import Shrink

# At this size a changed line of text still alters a row of cells.
SIDE, COLOUR_SIDE = 64, 8


class Thumbnails(Evidence):
    """Each frame as uint8 `colour` [192] and, if `resize` gives that size, `grey` [4096]."""

    stage, batch_size = "Scanning", 64

    def __init__(self, resize: Callable[[np.ndarray], np.ndarray]) -> None:
        self.resize, self.identity = resize, repr(resize)

    def fill(self, parts: Sequence[Portion], images: Sequence[np.ndarray]) -> None:
        pixels, count = np.stack(images), len(images)
        if pixels.shape[1] == SIDE:
            blocks = pixels.reshape(count, COLOUR_SIDE, SIDE // COLOUR_SIDE, COLOUR_SIDE, -1, 3)
            grey = pixels.astype(np.uint16) @ np.array([77, 150, 29], np.uint16) >> 8
            found = {"colour": blocks.mean(2).mean(3).round(), "grey": grey}
        else:
            found = {"colour": np.stack([Shrink(COLOUR_SIDE)(image) for image in images])}
        distribute(parts, **{k: v.astype(np.uint8).reshape(count, -1) for k, v in found.items()})


# The first comes straight from the decoder. The second shares the scorer's resizing.
THUMBNAILS, CUE_THUMBNAILS = Thumbnails(Shrink(SIDE)), Thumbnails(Cues.resize)
