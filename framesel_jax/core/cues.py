"""MEC's visual cues, which need neither the query nor a model: appearance and observability."""

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from framesel_jax.core import masked
from framesel_jax.core.unit_vectors import UnitRows

APPEARANCE_SIDE = 32
OBSERVABILITY_SIDE = 224
LUMA = (0.299, 0.587, 0.114)


def grey(image: Array, side: int) -> Array:
    """Converts a uint8 RGB image [H, W, 3] to a grey one [side, side] with values from 0 to 1."""
    chex.assert_shape(image, (None, None, 3))
    luma = sum(image[..., channel] * (weight / 255) for channel, weight in enumerate(LUMA))
    return jax.image.resize(luma, (side, side), "linear")


def appearance(image: Array, side: int = APPEARANCE_SIDE) -> Array:
    """Returns the flattened grey thumbnail [side * side] of a uint8 RGB image [H, W, 3].

    The thumbnail is uint8 so that it is small to store. It is scaled to unit length where it is
    used.
    """
    return jnp.round(255 * grey(image, side)).astype(jnp.uint8).ravel()


def observability(
    image: Array, half_sharp: ArrayLike = 0.02, dark: ArrayLike = 0.05, bright: ArrayLike = 0.95
) -> Array:
    """Returns the sharpness times the exposure of a uint8 RGB image [H, W, 3], from 0 to 1.

    Sharpness is g / (g + `half_sharp`), where g is the mean absolute Laplacian of the grey image.
    Exposure is the fraction of pixels whose grey level lies between `dark` and `bright`.
    """
    pixels = grey(image, OBSERVABILITY_SIDE)
    laplacian = (
        pixels[:-2, 1:-1]
        + pixels[2:, 1:-1]
        + pixels[1:-1, :-2]
        + pixels[1:-1, 2:]
        - 4 * pixels[1:-1, 1:-1]
    )
    detail = jnp.abs(laplacian).mean()
    return detail / (detail + half_sharp) * ((pixels > dark) & (pixels < bright)).mean()


def half_distance(a: Array, b: Array) -> Array:
    """Returns half the Euclidean distance along the last axis, which is 0 to 1 for unit vectors."""
    return masked.sqrt(((a - b) ** 2).sum(-1)) / 2


def visual_change(looks: UnitRows, probes: Array) -> Array:
    """Returns how much each frame's appearance differs from that of the probes around it.

    The result [N] is half the larger of the distances to the previous probe and to the next one.
    `looks` [N, A] holds the frames' appearance vectors, and `probes` [N] is true at each probe.

    Probes are the sparse frames that MEC scores first.
    """
    chex.assert_shape(looks.rows, (len(probes), None))
    before, after = masked.neighbours(probes)
    return jnp.maximum(
        jnp.where(before >= 0, half_distance(looks.take(), looks.take(before)), 0),
        jnp.where(after < len(probes), half_distance(looks.take(), looks.take(after)), 0),
    )
