"""What the selectors that work with embeddings' directions share."""

from typing import NamedTuple

import chex
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from framesel_jax.core import loops, masked

# A pick that adds less than this is in the span of the earlier ones. Less is float32's rounding.
NEW_LENGTH = 1e-3
# Directions that are removed from a pick at once.
BLOCK, FEW_BLOCKS = 32, 2


def along(rows: Array, direction: Array) -> Array:
    """[N] the product of each of `rows` [N, D] with `direction` [D]."""
    chex.assert_shape(rows, (None, *direction.shape))
    return (rows * direction).sum(axis=1)


class UnitRows(NamedTuple):
    """Vectors of unit length, kept as the original `rows` [N, D] and a `scale` [N] for each.

    A scaled copy would take as much memory as all the features. Rows whose scale is 0 count as
    zeros, whatever they hold.
    """

    rows: Array
    scale: Array

    @classmethod
    def of(cls, rows: ArrayLike, valid: Array) -> "UnitRows":
        """Returns the directions of the `valid` [N] rows of `rows` [N, D]."""
        rows = jnp.asarray(rows)
        real = jnp.where(valid[:, None], rows, 0).astype(jnp.float32)
        return cls(rows, masked.inverse_length(real))

    def take(self, positions: ArrayLike | slice = slice(None)) -> Array:
        """Returns the unit vectors [..., D] at `positions`, or all of them."""
        scale = self.scale[positions][..., None]
        return jnp.where(scale > 0, self.rows[positions], 0).astype(jnp.float32) * scale

    def along(self, direction: Array) -> Array:
        """Returns [N], the product of each unit vector with `direction` [D]."""
        products = along(self.rows.astype(jnp.float32), direction)
        return jnp.where(self.scale > 0, products * self.scale, 0)


class Basis(NamedTuple):
    """Orthonormal `rows` [blocks, BLOCK, D] for the picks so far, of which some are `used`."""

    rows: Array
    used: Array

    @classmethod
    def empty(cls, features: UnitRows, count: ArrayLike) -> "Basis":
        """Returns a basis with room for the directions of `count` picks among `features`."""
        size, width = features.rows.shape
        blocks = -(-min(size, width, count if isinstance(count, int) else size) // BLOCK)
        return cls(jnp.zeros((blocks, BLOCK, width), jnp.float32), jnp.int32(0))

    def extended(self, vector: Array) -> tuple["Basis", Array, Array]:
        """With a unit `vector` [D]; also its new direction, and one over its length in that.

        Both are zero if it lies in the span already.
        """

        def without(block: Array, rest: Array) -> Array:
            rows = self.rows[block]
            for _ in range(2):  # The second pass removes the first one's rounding.
                rest -= (along(rows, rest)[:, None] * rows).sum(axis=0)
            return rest

        # Unused rows are zeros and change nothing, so a small basis is applied whole.
        blocks = len(self.rows) if len(self.rows) <= FEW_BLOCKS else -(-self.used // BLOCK)
        rest = loops.fori_loop(0, blocks, without, vector)
        scale = masked.inverse_length(rest)
        scale = jnp.where(scale < 1 / NEW_LENGTH, scale, 0)
        rows = self.rows.at[jnp.divmod(self.used, BLOCK)].set(scale * rest, mode="drop")
        return Basis(rows, self.used + (scale > 0)), scale * rest, scale
