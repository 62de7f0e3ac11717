"""MEC's query-independent visual cues."""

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
    """A uint8 image [H, W, 3] as grey [side, side] in [0, 1]."""
    chex.assert_shape(image, (None, None, 3))
    luma = sum(image[..., channel] * (weight / 255) for channel, weight in enumerate(LUMA))
    return jax.image.resize(luma, (side, side), "linear")


def appearance(image: Array, side: int = APPEARANCE_SIDE) -> Array:
    """A uint8 image [H, W, 3] as a flat uint8 grey thumbnail [side * side].

    It is stored compactly and scaled to unit length where it is used.
    """
    return jnp.round(255 * grey(image, side)).astype(jnp.uint8).ravel()


def observability(
    image: Array, half_sharp: ArrayLike = 0.02, dark: ArrayLike = 0.05, bright: ArrayLike = 0.95
) -> Array:
    """Sharpness times exposure of a uint8 image [H, W, 3], in [0, 1].

    Sharpness is g / (g + `half_sharp`) for the mean absolute Laplacian g. Exposure is the share
    of pixels between `dark` and `bright`.
    """
    x = grey(image, OBSERVABILITY_SIDE)
    laplacian = x[:-2, 1:-1] + x[2:, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:] - 4 * x[1:-1, 1:-1]
    detail = jnp.abs(laplacian).mean()
    return detail / (detail + half_sharp) * ((x > dark) & (x < bright)).mean()


def half_distance(a: Array, b: Array) -> Array:
    """Half the L2 distance along the last axis: in [0, 1] for unit vectors."""
    return masked.sqrt(((a - b) ** 2).sum(-1)) / 2


def visual_change(looks: UnitRows, probes: Array) -> Array:
    """[N] half the larger distance from each of `looks` [N, A] to the `probes` [N] around it."""
    chex.assert_shape(looks.rows, (len(probes), None))
    before, after = masked.neighbours(probes)
    return jnp.maximum(
        jnp.where(before >= 0, half_distance(looks.take(), looks.take(before)), 0),
        jnp.where(after < len(probes), half_distance(looks.take(), looks.take(after)), 0),
    )
