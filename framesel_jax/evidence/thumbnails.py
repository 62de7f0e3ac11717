"""Tiny colour pictures, from which sparse sampling decides what is worth encoding."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from framesel_jax.evidence.base import Evidence, Part, distribute
from framesel_jax.evidence.cues import Cues
from framesel_jax.video.resize import Resize

SIDE = 8


class Thumbnails(Evidence):
    """uint8 [192] for each frame."""

    identity = "8x8"
    resize = Cues.resize
    stage = "Scanning"

    def fill(self, parts: Sequence[Part], images: Sequence[np.ndarray]) -> None:
        small = np.stack([*map(Resize(SIDE, Image.Resampling.BOX), images)])
        distribute(parts, thumbnails=small.reshape(len(images), -1))


THUMBNAILS = Thumbnails()
