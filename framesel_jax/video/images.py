"""Gives a video's frames as PIL images at their display size, and encodes images as files."""

import base64
import io
from collections.abc import Iterable, Iterator

import numpy as np
from PIL import Image

from framesel_jax.support.errors import InputError
from framesel_jax.video.source import VideoSource


def display_size(
    video: VideoSource, max_side: int | None = None, max_pixels: float | None = None
) -> tuple[int, int]:
    """Returns the (width, height) at which the video's frames are shown, with square pixels.

    Pixels are made square by stretching one dimension. The size shrinks only to fit `max_side`,
    which limits the longer edge, and `max_pixels`, which limits the area.
    """
    if max_side is not None and max_side < 1:
        raise InputError(f"max_side must be at least 1, got {max_side}")
    width = video.width * max(1, video.pixel_aspect)
    height = video.height / min(1, video.pixel_aspect)
    scale = min(1, max_side / max(width, height)) if max_side else 1
    scale = min(scale, (max_pixels / (width * height)) ** 0.5) if max_pixels else scale
    return max(1, round(width * scale)), max(1, round(height * scale))


def displayed(
    video: VideoSource, indices: Iterable[int], max_side: int | None = None
) -> Iterator[Image.Image]:
    """Yields the frames numbered `indices` as PIL images, once each and in time order.

    They have the shape at which a player shows them, with square pixels. If `max_side` is given,
    they are shrunk so that their longer edge has at most that many pixels.
    """
    size = display_size(video, max_side)
    frames = video.stream(indices, lambda frame: np.asarray(Image.fromarray(frame).resize(size)))
    return (Image.fromarray(frame) for _, frame in frames)


def file_bytes(image: Image.Image, kind: str, **options: int) -> bytes:
    """Encodes `image` in the file format `kind`, such as "PNG", with Pillow's `options` for it."""
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def data_url(image: Image.Image, quality: int = 90) -> str:
    """Returns a base64 data URL that holds `image`, compressed at the JPEG quality `quality`."""
    jpeg = file_bytes(image, "JPEG", quality=quality)
    return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()
