"""Turns frames into a model's input, by resizing and normalising them."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from PIL import Image

from framesel_jax.encoders.architectures import Architecture
from framesel_jax.encoders.resize import Resize


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class Preprocess:
    """The way in which one model's frames are resized and normalised.

    Attributes:
      size: the side of the model's square input, in pixels.
      resample: the PIL resampling filter.
      crop: whether to resize the short side to `size` and crop the centre, rather than squeeze the
        frame into a square.
      mean: the RGB mean that is subtracted from pixels between 0 and 1.
      std: the RGB standard deviation by which they are then divided.
    """

    size: int
    resample: int
    crop: bool
    mean: tuple[float, ...]
    std: tuple[float, ...]

    @classmethod
    def from_config(cls, config: dict[str, Any], architecture: Architecture) -> "Preprocess":
        """Returns the resizing and normalisation that a Hugging Face image processor describes.

        `config` is the processor's parsed JSON. The image size always comes from `architecture`.
        """
        family = architecture.family
        return cls(
            size=architecture.image_size,
            resample=int(config.get("resample", Image.Resampling.BICUBIC)),
            crop=family.CROPS and config.get("do_center_crop", True),
            mean=tuple(config.get("image_mean", family.MEAN)),
            std=tuple(config.get("image_std", family.STD)),
        )

    @property
    def resize(self) -> Resize:
        """The function that resizes an image to uint8 [size, size, 3] on the host."""
        return Resize(self.size, self.resample, self.crop)

    def normalise(self, frames: Array) -> Array:
        """Converts uint8 frames [B, H, W, 3] to the model's float32 input [B, size, size, 3].

        Frames of another size are resized on the device.
        """
        pixels = frames.astype(jnp.float32)
        if frames.shape[1:3] != (self.size, self.size):
            width, height, left, top = self.resize.geometry(frames.shape[2], frames.shape[1])
            method = "linear" if self.resample == Image.Resampling.BILINEAR else "cubic"
            pixels = jax.image.resize(pixels, (len(frames), height, width, 3), method).clip(0, 255)
            pixels = pixels[:, top : top + self.size, left : left + self.size]
        return (pixels / 255 - jnp.array(self.mean)) / jnp.array(self.std)
