"""Unit-length embeddings and orthonormal bases, for the selectors that compare directions."""

from typing import NamedTuple

import chex
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from framesel_jax.core import loops, masked

# A unit vector whose component outside the basis is shorter than this counts as lying in the
# basis's span, because so short a component is float32 rounding error.
NEW_LENGTH = 1e-3
# A basis is stored in blocks of BLOCK directions, which are projected out of a vector together. In
# a basis of up to FEW_BLOCKS blocks, the unused blocks are not skipped.
BLOCK, FEW_BLOCKS = 32, 2


def along(rows: Array, direction: Array) -> Array:
    """Returns the dot product [N] of each of `rows` [N, D] with `direction` [D]."""
    chex.assert_shape(rows, (None, *direction.shape))
    return (rows * direction).sum(axis=1)


class UnitRows(NamedTuple):
    """The embeddings of N frames, seen as unit vectors, for selectors that compute cosines.

    It keeps the original embeddings `rows` [N, D] and a `scale` [N] of 1 / each one's length,
    because a normalised copy would take as much memory again. An embedding whose scale is 0, such
    as padding, counts as zeros, whatever it holds.
    """

    rows: Array
    scale: Array

    @classmethod
    def of(cls, rows: ArrayLike, valid: Array) -> "UnitRows":
        """Returns the unit vectors of `rows` [N, D]. They are zero where `valid` [N] is false."""
        rows = jnp.asarray(rows)
        real = jnp.where(valid[:, None], rows, 0).astype(jnp.float32)
        return cls(rows, masked.inverse_length(real))

    def take(self, positions: ArrayLike | slice = slice(None)) -> Array:
        """Returns the unit vectors [..., D] at `positions`, or all of them."""
        scale = self.scale[positions][..., None]
        return jnp.where(scale > 0, self.rows[positions], 0).astype(jnp.float32) * scale

    def along(self, direction: Array) -> Array:
        """Returns the dot product [N] of each unit vector with `direction` [D]."""
        products = along(self.rows.astype(jnp.float32), direction)
        return jnp.where(self.scale > 0, products * self.scale, 0)


class Basis(NamedTuple):
    """An orthonormal basis of the space that the picked frames' features span.

    A greedy selector extends it with each pick, to measure how much of another frame's embedding
    the picks do not yet explain.

    Attributes:
      rows: [groups, BLOCK, D] the basis vectors in groups of `BLOCK`, with zeros in unused places.
      used: the number of basis vectors so far.
    """

    rows: Array
    used: Array

    @classmethod
    def empty(cls, features: UnitRows, count: ArrayLike) -> "Basis":
        """Returns an orthonormal basis with no vectors yet, and room for those of `count` picks.

        `features` holds the embeddings [N, D] of the frames to pick from. Only its shape is used.
        """
        size, width = features.rows.shape
        blocks = -(-min(size, width, count if isinstance(count, int) else size) // BLOCK)
        return cls(jnp.zeros((blocks, BLOCK, width), jnp.float32), jnp.int32(0))

    def extended(self, vector: Array) -> tuple["Basis", Array, Array]:
        """Adds a unit `vector` [D] to the basis, by one step of Gram-Schmidt.

        Returns:
          The new basis, the direction [D] that was added, and 1 / the length of the vector's
            component in that direction. The last two are zero if the vector lies in the span
            already.
        """

        def project_out(block: Array, residual: Array) -> Array:
            rows = self.rows[block]
            for _ in range(2):
                # The second pass removes the rounding error of the first.
                residual -= (along(rows, residual)[:, None] * rows).sum(axis=0)
            return residual

        # Unused rows are zeros and change nothing, so a small basis need not skip them.
        blocks = len(self.rows) if len(self.rows) <= FEW_BLOCKS else -(-self.used // BLOCK)
        residual = loops.fori_loop(0, blocks, project_out, vector)
        scale = masked.inverse_length(residual)
        scale = jnp.where(scale < 1 / NEW_LENGTH, scale, 0)
        rows = self.rows.at[jnp.divmod(self.used, BLOCK)].set(scale * residual, mode="drop")
        return Basis(rows, self.used + (scale > 0)), scale * residual, scale
