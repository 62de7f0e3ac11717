"""Resizes frames exactly as each model's own PIL image processor does."""

import dataclasses
from typing import Any

import numpy as np
from PIL import Image

from framesel_jax.support.errors import InputError


@dataclasses.dataclass(frozen=True)
class Resize:
    """A function that squeezes an image into a square of `size` pixels.

    With `crop`, it resizes the short side to `size` and crops the centre instead. Instances that
    compare equal give equal pictures, so models that resize alike can share one resized frame.
    """

    size: int
    resample: int = Image.Resampling.BILINEAR
    crop: bool = False

    def __call__(self, image: Any) -> np.ndarray:
        """Resizes a PIL image or a uint8 array [H, W, 3] to uint8 [size, size, 3]."""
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
        """Returns how an image of `width` by `height` pixels is made into the model's square.

        The result is the width and height to resize it to, and the left and top edges of the square
        that is then cut out.
        """
        if not self.crop:
            return self.size, self.size, 0, 0
        width, height = (int(self.size * side / min(width, height)) for side in (width, height))
        return width, height, (width - self.size) // 2, (height - self.size) // 2
