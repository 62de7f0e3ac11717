"""Spending a budget of pixels: detail on the best frames, and small ones for context."""

import numpy as np

from framesel_jax.chat.content import PIXELS_PER_TOKEN

# Unless the number of frames is given, there is one for each so many pixels, up to a limit.
PIXELS_A_FRAME, MOST_FRAMES = 180 * PIXELS_PER_TOKEN, 256
# This share of the frames gets so many times the pixels of the others.
DETAILED_SHARE, DETAIL = 0.25, 4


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
