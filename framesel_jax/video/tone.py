"""Tone-maps HDR and wide-gamut frames to standard BT.709. The constants are ITU-R BT.2100's."""

import functools

import numpy as np
from PIL import Image, ImageFilter

# FFmpeg's codes for the two HDR transfer curves, and for the wide-gamut colour primaries.
PQ, HLG, BT2020 = 16, 18, 9
WHITE_NITS, HLG_PEAK_NITS = 203, 1000
DISPLAY_GAMMA = 2.4
# Luminance up to this share of reference white is kept. Anything brighter is compressed into the
# range between it and white.
KNEE = 0.5
GRID = 65
TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]
)
LUMINANCE = np.array([0.2627, 0.6780, 0.0593])


def needs_mapping(curve: int, primaries: int) -> bool:
    """Returns whether a video is HDR or wide-gamut, so that its colours need converting to BT.709.

    `curve` and `primaries` are FFmpeg's codes for its transfer curve and colour primaries.
    """
    return curve in (PQ, HLG) or primaries == BT2020


def to_bt709(image: np.ndarray, curve: int, primaries: int) -> np.ndarray:
    """Converts an HDR or wide-gamut uint8 RGB `image` [H, W, 3] to standard BT.709 colours.

    `curve` and `primaries` are FFmpeg's codes for the image's transfer curve and colour primaries.
    """
    return np.asarray(Image.fromarray(image).filter(_table(curve, primaries)))


@functools.cache
def _table(curve: int, primaries: int) -> ImageFilter.Color3DLUT:
    """Returns the lookup table that converts HDR or wide-gamut colours to standard BT.709.

    `curve` and `primaries` are FFmpeg's codes for the source's transfer curve and colour primaries.
    """
    levels = np.linspace(0, 1, GRID)
    signal = np.stack(np.meshgrid(levels, levels, levels, indexing="ij")[::-1], -1).reshape(-1, 3)
    light = _linear_light(signal, curve)
    if primaries != 1:  # HDR that does not name its primaries is BT.2020.
        light = np.maximum(light @ TO_BT709.T, 0)
    if curve in (PQ, HLG):
        # Scaling all three channels alike keeps the hue.
        peak = np.maximum(light.max(axis=1, keepdims=True), KNEE)
        light *= (KNEE + (1 - KNEE) * (peak - KNEE) / (peak - KNEE + 1 - KNEE)) / peak
    shown = np.minimum(light, 1) ** (1 / DISPLAY_GAMMA)
    return ImageFilter.Color3DLUT(GRID, shown.astype(np.float32))


def _linear_light(signal: np.ndarray, curve: int) -> np.ndarray:
    """Converts RGB `signal` [n, 3] in [0, 1] to linear light, in which 1 is reference white.

    `curve` is FFmpeg's code for the transfer curve with which the signal is encoded, such as PQ.
    """
    if curve == PQ:
        root = signal ** (1 / 78.84375)
        ratio = np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)
        return np.asarray(10_000 * ratio ** (1 / 0.1593017578125) / WHITE_NITS)
    if curve == HLG:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        scene = np.where(signal <= 0.5, signal**2 / 3, bright)
        return np.asarray(HLG_PEAK_NITS * (scene @ LUMINANCE)[:, None] ** 0.2 * scene / WHITE_NITS)
    return np.asarray(signal**DISPLAY_GAMMA)
