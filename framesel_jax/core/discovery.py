"""MEC's sparse discovery, which decides the segments to activate and the frames to zoom in on."""

from typing import Any

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from framesel_jax.core import masked, segments


def anchors(evidence: Array, probes: Array, segment_probes: ArrayLike, ratio: ArrayLike) -> Array:
    """Marks MEC's anchors, the promising frames around which it scores further frames.

    Probes are the sparse frames that MEC scores first. They are grouped into segments, and the
    ceil(ratio x number of segments) segments with the highest mean evidence are called active. The
    probe with the highest evidence in each active segment is an anchor.

    Args:
      evidence: [N] each frame's evidence score.
      probes: [N] bool, true at each probe.
      segment_probes: the number of consecutive probes that form one segment.
      ratio: the fraction of the segments to activate.

    Returns:
      [N] bool, true at each anchor.
    """
    chex.assert_equal_shape([evidence, probes])
    size = len(evidence)
    positions = jnp.arange(size)
    per_segment = jnp.asarray(segment_probes).astype(jnp.int32)
    segment = jnp.where(probes, (jnp.cumsum(probes) - 1) // per_segment, size)
    stats = segments.statistics(jnp.where(probes, evidence, 0), segment, size)
    present = stats.length > 0
    # The margin keeps a product such as 0.3 x 10 from rounding up to one segment more.
    wanted = jnp.ceil(ratio * present.sum() - 1e-4)
    order = jnp.argsort(jnp.where(present, -stats.mean, jnp.inf), stable=True)
    active = present & jnp.zeros(size, bool).at[order].set(positions < wanted)
    best = jnp.where(probes & (evidence == stats.peak[segment]), positions, size)
    return (
        probes & active[segment] & (positions == jax.ops.segment_min(best, segment, size)[segment])
    )


def is_zoom_offset(offset: Any, gap: Any, zoom: Any) -> Any:
    """Returns whether MEC's zoom adds the frame that lies `offset` frames after a probe.

    Probes are the sparse frames that MEC scores first. To zoom in, it adds `zoom` evenly spaced
    frames strictly between two probes that are `gap` frames apart, at the offsets round(j * gap /
    (zoom + 1)) for j = 1..zoom. The arguments are NumPy or JAX integers.
    """
    parts = zoom + 1
    nearest = (2 * offset * parts + gap) // (2 * gap)
    return (offset > 0) & (offset < gap) & ((2 * nearest * gap + parts) // (2 * parts) == offset)


def zoom_frames(probes: Array, anchors: Array, zoom: ArrayLike) -> Array:
    """Marks `zoom` evenly spaced frames between each anchor and each of the probes next to it.

    `probes`, `anchors` and the result are all [N] bool.

    These are the further frames that MEC scores when it zooms in. Probes are the sparse frames that
    MEC scores first. Anchors are the most promising of them.
    """
    chex.assert_equal_shape([probes, anchors])
    before, after = masked.neighbours(probes)
    inside = ~probes & (before >= 0) & (after < len(probes))
    offset = jnp.arange(len(probes)) - before
    spaced = is_zoom_offset(offset, after - before, jnp.asarray(zoom).astype(jnp.int32))
    return inside & (anchors[before] | anchors[after]) & spaced
