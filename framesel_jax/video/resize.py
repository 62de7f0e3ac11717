"""Fits frames of changing sizes to one canvas, and shrinks them to thumbnails."""

import dataclasses

import numpy as np
from PIL import Image

# Broadcasts change their stored width by up to half. A phone that is turned changes it by more.
MAX_STRETCH = 1.6


def fitted_size(size: tuple[int, int], canvas: tuple[int, int]) -> tuple[int, int]:
    """A picture of another `size` fills the `canvas`, unless its shape is too unlike it."""
    stretch = (canvas[0] / canvas[1]) / (size[0] / size[1])
    if 1 / MAX_STRETCH <= stretch <= MAX_STRETCH:
        return canvas
    scale = min(canvas[0] / size[0], canvas[1] / size[1])
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def letterboxed(image: np.ndarray, canvas: tuple[int, int]) -> np.ndarray:
    """`image` [h, w, 3] in the middle of a black `canvas` (width, height)."""
    wide, tall = canvas[0] - image.shape[1], canvas[1] - image.shape[0]
    if not (wide or tall):
        return image
    return np.pad(image, [(tall // 2, -(-tall // 2)), (wide // 2, -(-wide // 2)), (0, 0)])


@dataclasses.dataclass(frozen=True)
class Shrink:
    """A small square of mean colours, only for comparing frames of one video with each other.

    A decoder can make it straight from its own format, with no full-size picture in between.
    """

    size: int

    def __call__(self, image: np.ndarray) -> np.ndarray:
        return np.asarray(Image.fromarray(image).resize((self.size,) * 2, Image.Resampling.BOX))
