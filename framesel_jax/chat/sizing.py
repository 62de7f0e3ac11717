"""Chooses the size at which a language model is shown each frame."""

import collections
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from PIL import Image

from framesel_jax.video.images import display_size
from framesel_jax.video.source import VideoSource

# Qwen2.5-VL spends a visual token on 28 x 28 pixels.
PIXELS_PER_TOKEN = 28 * 28
# Unless the number of frames is given, a pixel budget buys one frame for every PIXELS_A_FRAME, up
# to MOST_FRAMES.
PIXELS_A_FRAME, MOST_FRAMES = 180 * PIXELS_PER_TOKEN, 256
# By default, this share of the frames, those picked first, get DETAIL times the pixels of the rest.
DETAILED_SHARE, DETAIL = 0.25, 4
# A frame's number, and the (width, height) at which it is shown.
Sized = tuple[int, tuple[int, int]]


def sized(
    video: VideoSource,
    indices: Iterable[int],
    scales: Sequence[float] = (),
    max_side: int | None = None,
    max_pixels: float | None = None,
    shares: Sequence[float] = (),
) -> list[Sized]:
    """Pairs each frame number in `indices` with the (width, height) at which a model is shown it.

    Args:
      scales: each frame's width and height as a fraction of the video's full display size. If they
        are given, `max_pixels` and `shares` are ignored.
      max_side: the limit on a frame's longer edge, in pixels.
      max_pixels: the limit on a frame's area.
      shares: each frame's width and height as a fraction of the largest size that fits both
        `max_side` and `max_pixels`.
    """
    usual = display_size(video, max_side, max_pixels)
    if not (len(scales) or len(shares)):
        return [(index, usual) for index in indices]
    width, height = display_size(video) if len(scales) else usual
    limit = display_size(video, max_side)
    factors = scales if len(scales) else shares
    scaled = [(max(1, int(factor * width)), max(1, int(factor * height))) for factor in factors]
    sizes = [size if size[0] < limit[0] else limit for size in scaled]
    return list(zip(indices, sizes, strict=True))


def render(video: VideoSource, wanted: Iterable[Sized]) -> Iterator[tuple[Sized, Image.Image]]:
    """Yields each distinct (frame number, size) in `wanted` with its image, in time order.

    A frame that is wanted at several sizes is decoded only once.
    """
    sizes = collections.defaultdict(set)
    for index, size in wanted:
        sizes[index].add(size)
    for index, frame in video.stream(sizes):
        for size in sizes[index]:
            yield (index, size), Image.fromarray(frame).resize(size)


def frames_for(pixels: int) -> int:
    """Returns how many frames to pick by default, if together they may have `pixels` pixels."""
    return max(1, min(pixels // PIXELS_A_FRAME, MOST_FRAMES))


def scales_within(pixels: int, wished: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Returns a scale [K] for each of K picked frames, so that they have at most `pixels` in all.

    A scale is a fraction of the video's full (width, height), which is `size`. No frame is
    enlarged, and the pixels that one frame cannot use go to the others.

    `wished` [K] are the scales that the selector asked for, in the order of picking, and their
    proportions are kept. If they are all equal, the first quarter of the picks get four times the
    pixels of the rest.
    """
    weights = wished.astype(float) ** 2
    if not np.ptp(weights):
        weights = np.where(np.arange(len(wished)) < DETAILED_SHARE * len(wished), DETAIL, 1.0)
    total_area = pixels / (size[0] * size[1])
    areas = np.zeros(len(wished))
    order = np.argsort(-weights, kind="stable")
    for done, pick in enumerate(order):
        areas[pick] = min(
            1, (total_area - areas.sum()) * weights[pick] / weights[order[done:]].sum()
        )
    return np.asarray(np.floor(1e4 * np.sqrt(areas)) / 1e4)
