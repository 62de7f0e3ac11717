"""Fits frames of changing sizes to one output size, and shrinks frames to thumbnails."""

import dataclasses

import numpy as np
from PIL import Image

# The largest change of aspect ratio that is undone by stretching. Broadcasts change their stored
# width by up to half, whereas rotating a phone changes the ratio by more.
MAX_STRETCH = 1.6


def fitted_size(size: tuple[int, int], canvas: tuple[int, int]) -> tuple[int, int]:
    """Returns the (width, height) to which a frame of `size` is scaled to fit the size `canvas`.

    `canvas` is the (width, height) at which all of the video's frames are delivered. The frame is
    stretched to fill it, unless their aspect ratios differ by a factor of more than `MAX_STRETCH`.
    Then the frame keeps its aspect ratio and fits inside.
    """
    stretch = (canvas[0] / canvas[1]) / (size[0] / size[1])
    if 1 / MAX_STRETCH <= stretch <= MAX_STRETCH:
        return canvas
    scale = min(canvas[0] / size[0], canvas[1] / size[1])
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def letterboxed(image: np.ndarray, canvas: tuple[int, int]) -> np.ndarray:
    """Returns `image` [h, w, 3] padded evenly with black to the size `canvas` (width, height)."""
    spare_x, spare_y = canvas[0] - image.shape[1], canvas[1] - image.shape[0]
    if not (spare_x or spare_y):
        return image
    return np.pad(
        image, [(spare_y // 2, -(-spare_y // 2)), (spare_x // 2, -(-spare_x // 2)), (0, 0)]
    )


@dataclasses.dataclass(frozen=True)
class Shrink:
    """A transform that shrinks a frame to a square thumbnail of mean colours, `size` pixels wide.

    A video reader that is given this transform may make the thumbnail straight from the decoded
    data, which is faster but skips rotation and tone mapping. The thumbnails are therefore only fit
    for comparing frames of the same video.
    """

    size: int

    def __call__(self, image: np.ndarray) -> np.ndarray:
        return np.asarray(Image.fromarray(image).resize((self.size,) * 2, Image.Resampling.BOX))
