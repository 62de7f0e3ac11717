"""Resizing frames exactly as each model's own PIL image processor does."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from PIL import Image

from framesel_jax.encoders.architectures import Architecture
from framesel_jax.errors import InputError

CLIP_MEAN = (0.48145466, 0.4578275, 0.40821073)
CLIP_STD = (0.26862954, 0.26130258, 0.27577711)


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class Preprocess:
    """A square resize, or with `crop` a resize of the short side and a centre crop."""

    size: int
    resample: int
    crop: bool
    mean: tuple[float, ...]
    std: tuple[float, ...]

    @classmethod
    def from_config(cls, config: dict[str, Any], architecture: Architecture) -> "Preprocess":
        """Reads an image processor's config. The size is the model's own, whatever that says."""
        siglip = architecture.family == "siglip"
        return cls(
            size=architecture.image_size,
            resample=int(config.get("resample", Image.Resampling.BICUBIC)),
            crop=architecture.family == "clip" and config.get("do_center_crop", True),
            mean=tuple(config.get("image_mean", (0.5,) * 3 if siglip else CLIP_MEAN)),
            std=tuple(config.get("image_std", (0.5,) * 3 if siglip else CLIP_STD)),
        )

    def resize(self, image: Any) -> np.ndarray:
        """A PIL image or a uint8 array [H, W, 3] to uint8 [size, size, 3], on the host."""
        if not isinstance(image, Image.Image):
            image = np.asarray(image)
            if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3:
                found = f"{image.dtype} {list(image.shape)}"
                raise InputError(f"an image must be uint8 [H, W, 3], got {found}")
            image = Image.fromarray(image)
        image = image if image.mode == "RGB" else image.convert("RGB")
        width, height, left, top = self._geometry(*image.size)
        resized = np.asarray(image.resize((width, height), self.resample))
        return resized[top : top + self.size, left : left + self.size]

    def normalise(self, frames: Array) -> Array:
        """uint8 [B, H, W, 3] to the model's float32 input, resizing on the device if need be."""
        pixels = frames.astype(jnp.float32)
        if frames.shape[1:3] != (self.size, self.size):
            width, height, left, top = self._geometry(frames.shape[2], frames.shape[1])
            method = "linear" if self.resample == Image.Resampling.BILINEAR else "cubic"
            pixels = jax.image.resize(pixels, (len(frames), height, width, 3), method).clip(0, 255)
            pixels = pixels[:, top : top + self.size, left : left + self.size]
        return (pixels / 255 - jnp.array(self.mean)) / jnp.array(self.std)

    def _geometry(self, width: int, height: int) -> tuple[int, int, int, int]:
        """The width and height to resize to, and the left and top of the crop."""
        if not self.crop:
            return self.size, self.size, 0, 0
        width, height = (int(self.size * side / min(width, height)) for side in (width, height))
        return width, height, (width - self.size) // 2, (height - self.size) // 2
