"""A quick look at each frame: enough to tell whether it shows anything new."""

from collections.abc import Sequence

import numpy as np

from framesel_jax.pipeline.evidence.base import Evidence, Portion, distribute
from framesel_jax.pipeline.evidence.cues import Cues
from framesel_jax.video.resize import Shrink

# At this size a changed line of text still alters a row of cells.
SIDE, COLOUR_SIDE = 64, 8
# From RGB to JPEG's luma and its two chromas, which lie around 0.
YCBCR = np.array([[0.299, -0.1687, 0.5], [0.587, -0.3313, -0.4187], [0.114, 0.5, -0.0813]], "f4")


class Thumbnails(Evidence):
    """Each frame as uint8 `grey` [64, 64] and `chroma` [32, 32, 2], straight from the decoder."""

    identity, stage, batch_size = "64 x 64, with chroma", "Scanning", 64
    resize = Shrink(SIDE)

    def fill(self, parts: Sequence[Portion], images: Sequence[np.ndarray]) -> None:
        planes = np.stack(images) @ YCBCR
        chroma = np.minimum(128 + pooled(planes[..., 1:], 2), 255)
        grey, chroma = (each.round().astype(np.uint8) for each in (planes[..., 0], chroma))
        distribute(parts, grey=grey, chroma=chroma)


class Colours(Evidence):
    """Each frame as uint8 `colour` [192], from the picture that the scorer is given anyway."""

    identity, stage, resize = "8 x 8", "Scanning", Cues.resize

    def fill(self, parts: Sequence[Portion], images: Sequence[np.ndarray]) -> None:
        distribute(parts, colour=np.stack([Shrink(COLOUR_SIDE)(each).ravel() for each in images]))


THUMBNAILS, COLOURS = Thumbnails(), Colours()


def pooled(images: np.ndarray, block: int) -> np.ndarray:
    """`images` [n, S, S, ...] as the float32 means of squares `block` cells wide."""
    total = np.zeros_like(images[:, ::block, ::block], np.float32)
    for row, column in np.ndindex(block, block):
        total += images[:, row::block, column::block]
    return total / block**2
