"""A quick look at each frame: enough to tell whether it shows anything new."""

from collections.abc import Sequence

import numpy as np

from framesel_jax.evidence.base import Evidence, Part, distribute
from framesel_jax.video.resize import Shrink

# At this size a changed line of text still alters a row of cells.
SIDE, COLOUR_SIDE = 64, 8


class Glances(Evidence):
    """Each frame as uint8 `grey` [4096] and `colour` [192]."""

    identity, stage, batch_size = "64x64", "Scanning", 64
    resize = Shrink(SIDE)

    def fill(self, parts: Sequence[Part], images: Sequence[np.ndarray]) -> None:
        pixels, block = np.stack(images), SIDE // COLOUR_SIDE
        grey = pixels.astype(np.uint16) @ np.array([77, 150, 29], np.uint16) >> 8
        colour = (
            pixels.reshape(-1, COLOUR_SIDE, block, COLOUR_SIDE, block, 3).mean(2).mean(3).round()
        )
        flat = [each.astype(np.uint8).reshape(len(images), -1) for each in (grey, colour)]
        distribute(parts, grey=flat[0], colour=flat[1])


GLANCES = Glances()
