"""Tiny thumbnails as evidence, from which the scan tells whether a frame shows anything new."""

from collections.abc import Sequence

import numpy as np

from framesel_jax.pipeline.evidence.base import Evidence, Portion, distribute
from framesel_jax.pipeline.evidence.cues import Cues
from framesel_jax.video.resize import Shrink

# The widths of the two kinds of thumbnail. At the first, a changed line of text still alters a row
# of cells (thumbnail pixels).
SIDE, COLOUR_SIDE = 64, 8
# The matrix from RGB to JPEG's luma and two chroma components. The chromas are centred on 0.
YCBCR = np.array([[0.299, -0.1687, 0.5], [0.587, -0.3313, -0.4187], [0.114, 0.5, -0.0813]], "f4")


class Thumbnails(Evidence):
    """The evidence that makes a tiny thumbnail of each frame, for the default sampling mode's scan.

    The scan compares them to find which frames show something new and are worth encoding. The
    decoder shrinks each frame, which then gives uint8 `grey` [64, 64] and `chroma` [32, 32, 2].
    """

    identity, stage, batch_size = "64 x 64, with chroma", "Scanning", 64
    resize = Shrink(SIDE)

    def fill(self, parts: Sequence[Portion], images: Sequence[np.ndarray]) -> None:
        planes = np.stack(images) @ YCBCR
        chroma = np.minimum(128 + pooled(planes[..., 1:], 2), 255)
        grey, chroma = (each.round().astype(np.uint8) for each in (planes[..., 0], chroma))
        distribute(parts, grey=grey, chroma=chroma)


class Colours(Evidence):
    """The evidence that makes an 8 x 8 RGB thumbnail of each frame, as uint8 `colour` [192].

    The "sparse" sampling mode scans them to decide which frames to encode. They are made from the
    resized frame that the scorer is given anyway.
    """

    identity, stage, resize = "8 x 8", "Scanning", Cues.resize

    def fill(self, parts: Sequence[Portion], images: Sequence[np.ndarray]) -> None:
        distribute(parts, colour=np.stack([Shrink(COLOUR_SIDE)(each).ravel() for each in images]))


THUMBNAILS, COLOURS = Thumbnails(), Colours()


def pooled(images: np.ndarray, block: int) -> np.ndarray:
    """Returns `images` [n, S, S, ...] average-pooled over `block` x `block` squares, in float32."""
    total = np.zeros_like(images[:, ::block, ::block], np.float32)
    for row, column in np.ndindex(block, block):
        total += images[:, row::block, column::block]
    return total / block**2
