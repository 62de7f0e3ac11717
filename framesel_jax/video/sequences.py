"""Sources of frames that need no video decoder: a folder of images, or an array."""

import functools
import hashlib
import math
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from framesel_jax.support import files
from framesel_jax.support.errors import InputError, VideoError, first_line
from framesel_jax.support.threads import cores
from framesel_jax.video.container import check_size
from framesel_jax.video.resize import fitted_size, letterboxed
from framesel_jax.video.source import VideoSource

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff", ".ppm", ".pgm")


class _Sequence(VideoSource):
    """The base class of the videos that are made from an array or from a folder of images.

    Such a video has `count` frames, evenly spaced at `fps` a second, and each of them can be read
    without the others.
    """

    def __init__(self, count: int, fps: float) -> None:
        if not (isinstance(fps, int | float) and 0 < fps < math.inf):
            raise InputError(f"the rate of the images must be a number above 0, got {fps!r}")
        self.times, self._fps = np.arange(count) / fps, float(fps)

    @property
    def fps(self) -> float:
        return self._fps

    def decode_cost(self, frames: np.ndarray) -> float:
        return 1

    def _split(self, wanted: np.ndarray) -> tuple[list[np.ndarray], int]:
        return list(wanted[:, None]), min(cores(), len(wanted))


class ArrayVideo(_Sequence):
    """A video made of uint8 RGB `frames` [N, H, W, 3] at the rate `fps`. They are not copied."""

    def __init__(self, frames: np.ndarray, fps: float) -> None:
        if frames.dtype != np.uint8 or frames.ndim != 4 or frames.shape[3] != 3 or not frames.size:
            found = f"{frames.dtype} {list(frames.shape)}"
            raise InputError(f"an array of frames must be uint8 [N, H, W, 3], got {found}")
        super().__init__(len(frames), fps)
        self._frames = frames
        self.height, self.width = frames.shape[1:3]
        check_size("the array", self.width, self.height)

    def decode(self, indices: np.ndarray) -> Iterator[np.ndarray]:
        return (self._frames[index] for index in indices)

    def content_key(self) -> str:
        return self._digest

    @functools.cached_property
    def _digest(self) -> str:
        digest = hashlib.sha256(repr(self._frames.shape).encode())
        for frame in self._frames:
            digest.update(np.ascontiguousarray(frame).data)
        return f"array-{digest.hexdigest()}"


class ImageFolder(_Sequence):
    """A video whose frames are the images in the folder `path`, at `fps` frames a second.

    The images are sorted by name, with 2 before 10, and are all fitted to the size of the first.
    """

    path: Path

    def __init__(self, path: Path, fps: float) -> None:
        self.path, self._files = path, images_in(path)
        if not self._files:
            raise VideoError(f"{path} is a folder with no images in it")
        super().__init__(len(self._files), fps)
        self.width, self.height = read_image(self._files[0]).size

    def decode(self, indices: np.ndarray) -> Iterator[np.ndarray]:
        size = (self.width, self.height)
        for image in (read_image(self._files[index]) for index in indices):
            yield letterboxed(np.asarray(image.resize(fitted_size(image.size, size))), size)

    def content_key(self) -> str:
        return f"images-{files.digest(self.path)}"


def images_in(folder: Path) -> list[Path]:
    """Returns the image files in `folder` in natural order, in which 2 comes before 10.

    Hidden files, such as macOS's "._" files, are left out.
    """

    def natural(path: Path) -> tuple[list[str | int], str]:
        parts = re.split(r"([0-9]+)", path.stem.lower())
        return [int(part) if place % 2 else part for place, part in enumerate(parts)], path.name

    found = (path for path in folder.iterdir() if path.suffix.lower() in IMAGE_SUFFIXES)
    return sorted((path for path in found if not path.name.startswith(".")), key=natural)


def read_image(path: Path) -> Image.Image:
    """Reads an image file as upright 8-bit RGB. Transparent areas become white."""
    try:
        with Image.open(path) as stored:
            check_size(path, *stored.size)
            return as_rgb(ImageOps.exif_transpose(stored))
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise VideoError(f"cannot read the image {path}: {first_line(error)}") from None


def as_rgb(image: Image.Image) -> Image.Image:
    """Converts any PIL image to 8-bit RGB. Transparent areas become white."""
    if image.mode.startswith("I"):  # Converting 16-bit grey would clip it to white.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
