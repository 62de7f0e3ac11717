"""Measurement of what is new in a candidate since the one before, allowing for camera motion."""

import numpy as np

from framesel_jax.pipeline.evidence.thumbnails import pooled


def shifts(grey: np.ndarray) -> np.ndarray:
    """Estimates the shift between consecutive images of `grey` [n, S, S], by phase correlation.

    Returns [n - 1, 2], the rows and columns by which each image has moved since the one before.
    """
    side = grey.shape[1]
    window = np.outer(*[np.hanning(side).astype(np.float32)] * 2)
    spectra = np.fft.rfft2((grey - grey.mean(axis=(1, 2), keepdims=True)) * window)
    cross = spectra[1:] * spectra[:-1].conj()
    peaks = np.fft.irfft2(cross / (np.abs(cross) + 1e-3)).reshape(len(cross), -1).argmax(axis=1)
    return (np.stack(np.divmod(peaks, side), axis=1) + side // 2) % side - side // 2


def novelty(planes: np.ndarray) -> np.ndarray:
    """Measures how much new content each image shows since the one before, despite camera motion.

    `planes` [n, S, S, 3] holds consecutive thumbnails, as brightness and two chroma values. A pixel
    is not new if its value lies within the range of the previous image's 3 x 3 neighbourhood,
    either at the same place or where the camera's motion puts it. The result [n - 1, S / 4, S / 4]
    is the mean amount by which the pixels of each 4 x 4 square lie outside those ranges.
    """
    side = planes.shape[1]
    later = planes[1:]
    low, high = (around(planes[:-1], extreme) for extreme in (np.minimum, np.maximum))
    excess = np.maximum(low - later, later - high).max(axis=-1)
    rows, columns = (np.arange(side) - each[:, None] for each in shifts(planes[..., 0]).T)
    source = np.arange(len(later))[:, None, None], rows[..., None] % side, columns[:, None] % side
    moved = np.maximum(low[source] - later, later - high[source]).max(axis=-1)
    # What enters at the picture's edge is due to camera motion, so it is not counted as new.
    inner_rows, inner_columns = ((each > 0) & (each < side - 1) for each in (rows, columns))
    in_view = inner_rows[..., None] & inner_columns[:, None]
    return pooled(np.maximum(np.minimum(excess, moved), 0) * in_view, 4)


def around(images: np.ndarray, extreme: np.ufunc) -> np.ndarray:
    """Returns the minimum or maximum over each pixel's 3 x 3 neighbourhood.

    `images` is [n, S, S, ...], and `extreme` is `np.minimum` or `np.maximum`.
    """
    rows = images.copy()
    extreme(rows[:, 1:], images[:, :-1], out=rows[:, 1:])
    extreme(rows[:, :-1], images[:, 1:], out=rows[:, :-1])
    found = rows.copy()
    extreme(found[:, :, 1:], rows[:, :, :-1], out=found[:, :, 1:])
    extreme(found[:, :, :-1], rows[:, :, 1:], out=found[:, :, :-1])
    return found
