"""Resizing frames exactly as each model's own PIL image processor does."""

import dataclasses
from typing import Any

import numpy as np
from PIL import Image

from framesel_jax.errors import InputError

# Broadcasts change their stored width by up to half. A phone that is turned changes it by more.
MAX_STRETCH = 1.6


@dataclasses.dataclass(frozen=True)
class Resize:
    """A square resize, or with `crop` a resize of the short side and a centre crop.

    Equal ones give equal pictures, so kinds of evidence that share one share the work.
    """

    size: int
    resample: int = Image.Resampling.BILINEAR
    crop: bool = False

    def __call__(self, image: Any) -> np.ndarray:
        """A PIL image or a uint8 array [H, W, 3] to uint8 [size, size, 3]."""
        if not isinstance(image, Image.Image):
            image = np.asarray(image)
            if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3:
                found = f"{image.dtype} {list(image.shape)}"
                raise InputError(f"an image must be uint8 [H, W, 3], got {found}")
            image = Image.fromarray(image)
        image = image if image.mode == "RGB" else image.convert("RGB")
        width, height, left, top = self.geometry(*image.size)
        resized = np.asarray(image.resize((width, height), self.resample))
        return resized[top : top + self.size, left : left + self.size]

    def geometry(self, width: int, height: int) -> tuple[int, int, int, int]:
        """The width and height to resize to, and the left and top of the crop."""
        if not self.crop:
            return self.size, self.size, 0, 0
        width, height = (int(self.size * side / min(width, height)) for side in (width, height))
        return width, height, (width - self.size) // 2, (height - self.size) // 2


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
        return Resize(self.size, Image.Resampling.BOX)(image)
