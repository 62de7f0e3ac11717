"""What a candidate shows that the one before did not, even if the camera has moved."""

import numpy as np

from framesel_jax.pipeline.evidence.thumbnails import pooled


def shifts(grey: np.ndarray) -> np.ndarray:
    """[n - 1, 2] the rows and columns by which each of `grey` [n, S, S] has moved since the last.

    This is phase correlation.
    """
    side = grey.shape[1]
    window = np.outer(*[np.hanning(side).astype(np.float32)] * 2)
    spectra = np.fft.rfft2((grey - grey.mean(axis=(1, 2), keepdims=True)) * window)
    cross = spectra[1:] * spectra[:-1].conj()
    peaks = np.fft.irfft2(cross / (np.abs(cross) + 1e-3)).reshape(len(cross), -1).argmax(axis=1)
    return (np.stack(np.divmod(peaks, side), axis=1) + side // 2) % side - side // 2


def novelty(planes: np.ndarray) -> np.ndarray:
    """[n - 1, S / 4, S / 4] how far each block of `planes` [n, S, S, 3] is from anything before.

    A cell is not new if its value lay close by, either in place or where the camera's move puts it.
    """
    side, later = planes.shape[1], planes[1:]
    low, high = (around(planes[:-1], extreme) for extreme in (np.minimum, np.maximum))
    excess = np.maximum(low - later, later - high).max(axis=-1)
    rows, columns = (np.arange(side) - each[:, None] for each in shifts(planes[..., 0]).T)
    source = np.arange(len(later))[:, None, None], rows[..., None] % side, columns[:, None] % side
    moved = np.maximum(low[source] - later, later - high[source]).max(axis=-1)
    # What comes in over the picture's edge is the camera's doing.
    inner_rows, inner_columns = ((each > 0) & (each < side - 1) for each in (rows, columns))
    in_view = inner_rows[..., None] & inner_columns[:, None]
    return pooled(np.maximum(np.minimum(excess, moved), 0) * in_view, 4)


def around(images: np.ndarray, extreme: np.ufunc) -> np.ndarray:
    """The lowest or highest of the 3 x 3 cells around each of `images` [n, S, S, ...]."""
    rows = images.copy()
    extreme(rows[:, 1:], images[:, :-1], out=rows[:, 1:])
    extreme(rows[:, :-1], images[:, 1:], out=rows[:, :-1])
    found = rows.copy()
    extreme(found[:, :, 1:], rows[:, :, :-1], out=found[:, :, 1:])
    extreme(found[:, :, :-1], rows[:, :, 1:], out=found[:, :, :-1])
    return found
