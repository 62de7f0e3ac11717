"""The size at which a model is shown each frame."""

import collections
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from PIL import Image

from framesel_jax.video.images import display_size
from framesel_jax.video.source import VideoSource

# Qwen2.5-VL spends a visual token on 28 x 28 pixels.
PIXELS_PER_TOKEN = 28 * 28
# Unless the number of frames is given, there is one for each so many pixels, up to a limit.
PIXELS_A_FRAME, MOST_FRAMES = 180 * PIXELS_PER_TOKEN, 256
# This share of the frames gets so many times the pixels of the others.
DETAILED_SHARE, DETAIL = 0.25, 4
# A frame's number, and its width and height.
Sized = tuple[int, tuple[int, int]]


def sized(
    video: VideoSource,
    indices: Iterable[int],
    scales: Sequence[float] = (),
    max_side: int | None = None,
    max_pixels: float | None = None,
    shares: Sequence[float] = (),
) -> list[Sized]:
    """One selection's frames with their sizes. Its own `scales` take the place of `max_pixels`.

    Its `shares` are instead of the size that a frame with neither would have.
    """
    usual = display_size(video, max_side, max_pixels)
    if not (len(scales) or len(shares)):
        return [(index, usual) for index in indices]
    width, height = display_size(video) if len(scales) else usual
    limit, scales = display_size(video, max_side), scales if len(scales) else shares
    wished = [(max(1, int(scale * width)), max(1, int(scale * height))) for scale in scales]
    return [
        (n, size if size[0] < limit[0] else limit) for n, size in zip(indices, wished, strict=True)
    ]


def render(video: VideoSource, wanted: Iterable[Sized]) -> Iterator[tuple[Sized, Image.Image]]:
    """Each of the distinct `wanted` pictures, in time order. No frame is decoded twice."""
    sizes = collections.defaultdict(set)
    for index, size in wanted:
        sizes[index].add(size)
    for index, frame in video.stream(sizes):
        for size in sizes[index]:
            yield (index, size), Image.fromarray(frame).resize(size)


def frames_for(pixels: int) -> int:
    """How many frames a budget of `pixels` is best spread over."""
    return max(1, min(pixels // PIXELS_A_FRAME, MOST_FRAMES))


def scales_within(pixels: int, wished: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """[K] shares of the full width and height `size`, in pick order, that hold `pixels` in all.

    A selector's `wished` scales keep their proportions, if it has any. No frame is enlarged, and
    what one cannot use goes to the rest.
    """
    claims = wished.astype(float) ** 2
    if not np.ptp(claims):
        claims = np.where(np.arange(len(wished)) < DETAILED_SHARE * len(wished), DETAIL, 1.0)
    room, areas = pixels / (size[0] * size[1]), np.zeros(len(wished))
    for left, pick in enumerate(order := np.argsort(-claims, kind="stable")):
        areas[pick] = min(1, (room - areas.sum()) * claims[pick] / claims[order[left:]].sum())
    return np.asarray(np.floor(1e4 * np.sqrt(areas)) / 1e4)
