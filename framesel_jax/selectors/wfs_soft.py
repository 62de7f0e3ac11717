"""WFS-SB by degrees: the same steps, each with a smooth form in place of its hard one."""

from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from framesel_jax.core import relaxed, soft_greedy
from framesel_jax.core.timeline import Timeline
from framesel_jax.errors import InputError
from framesel_jax.selectors.wfs_stages import MAX_OWN_SEGMENTS, shaped

if TYPE_CHECKING:
    from framesel_jax.selectors.wfs import WFS


def weights(wfs: "WFS", timeline: Timeline, budget: int, temperature: Array) -> Array:
    """[N] weights that tend to the picks of `wfs`."""
    if wfs.picker == "uniform":
        raise InputError('the picker "uniform" has no soft form')
    scores, valid = timeline.clean("scores"), timeline.valid
    count = jnp.minimum(budget, timeline.length)
    cuts, gates = boundaries(wfs, timeline, temperature)
    members, kept = relaxed.membership(cuts + wfs.shift, gates, valid), jnp.append(1, gates)
    importance = wfs.segment_importance(timeline, relaxed.statistics(scores, members, valid))
    if wfs.filtering:
        as_coded = wfs.variant == "code"
        kept = relaxed.keep_important(importance, kept, wfs.strictness, temperature, as_coded)
    slots = relaxed.allocate(wfs.claim(importance), kept, count, budget, temperature)
    segment = (jnp.arange(timeline.size)[:, None] >= cuts + wfs.shift) @ jnp.int32(gates > 0.5)
    relevance, features, mmr_lambda = wfs.merit(timeline, segment)
    features = None if features is None else timeline.clean("features")
    divided = soft_greedy.mmr_weights(
        relevance, features, valid, members, slots, mmr_lambda, count, temperature
    )
    if callable(wfs.picker):
        return divided
    spread = wfs.spread(timeline, count)
    others = (valid & ~spread).astype(scores.dtype)
    undivided = spread + relaxed.top(scores, others, count - spread.sum(), temperature)
    return divided + jnp.prod(1 - gates) * (undivided - divided)


def boundaries(wfs: "WFS", timeline: Timeline, temperature: ArrayLike) -> tuple[Array, Array]:
    """Possible boundaries [C] (then N), and how far each one counts [C]."""
    signal, valid = wfs.change(timeline), timeline.valid
    if wfs.overrides_boundaries:
        strength = jnp.float32(wfs.boundaries(timeline))
    elif wfs.detector is not None:
        strength = shaped(wfs.detector(timeline, signal), signal.shape, "detector")
    else:
        limits = wfs.thresholds(signal, valid)
        return relaxed.boundaries(signal, valid, *limits, temperature, wfs.variant == "paper")
    strength = jnp.where(wfs.can_start(timeline), strength, -jnp.inf)
    cuts = jnp.sort(jax.lax.top_k(strength, min(timeline.size, MAX_OWN_SEGMENTS) - 1)[1])
    return cuts, jax.nn.sigmoid(4 * (strength[cuts] - 0.5) / temperature)
