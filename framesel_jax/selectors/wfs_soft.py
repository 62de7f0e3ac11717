"""The differentiable form of WFS-SB, in which a smooth rule replaces each discrete step."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from framesel_jax.core import relaxed, soft_greedy
from framesel_jax.core.timeline import Timeline
from framesel_jax.selectors.wfs_stages import MAX_OWN_SEGMENTS
from framesel_jax.selectors.wfs_steps import Steps, can_be_boundary, evenly_spaced_picks, shift
from framesel_jax.support.errors import InputError


def weights(
    steps: Steps, timeline: Timeline, cuts: Array, gates: Array, budget: int, temperature: Array
) -> Array:
    """Returns a differentiable weight [N] for each frame, in place of WFS-SB's `budget` picks.

    As `temperature` falls towards 0, the weights tend to 1 at the picked frames and 0 elsewhere.
    `steps` holds WFS-SB's parameters, grouped by the stage that reads them. `cuts` [C] holds the
    positions of possible segment boundaries, and `gates` [C] the degree, from 0 to 1, to which each
    is a boundary.
    """
    divide, pick = steps.budget, steps.picks
    if pick.picker == "uniform":
        raise InputError('the picker "uniform" has no soft form')
    scores, valid = timeline.clean("scores"), timeline.valid
    count = jnp.minimum(budget, timeline.length)
    starts = cuts + shift(divide.variant)
    members = relaxed.membership(starts, gates, valid)
    kept = jnp.append(1, gates)
    importance = divide.rate(timeline, relaxed.statistics(scores, members, valid))
    if divide.filtering:
        as_coded = divide.variant == "code"
        kept = relaxed.keep_important(importance, kept, divide.strictness, temperature, as_coded)
    slots = relaxed.allocate(divide.logits(importance), kept, count, budget, temperature)
    segment = (jnp.arange(timeline.size)[:, None] >= starts) @ jnp.int32(gates > 0.5)
    relevance, features, mmr_lambda = pick.as_mmr(timeline, segment)
    features = None if features is None else timeline.clean("features")
    divided = soft_greedy.mmr_weights(
        relevance, features, valid, members, slots, mmr_lambda, count, temperature
    )
    if callable(pick.picker):
        return divided
    # A curve without boundaries has a separate rule. It is blended in as all gates approach 0.
    spread = evenly_spaced_picks(timeline, count)
    others = (valid & ~spread).astype(scores.dtype)
    undivided = spread + relaxed.top(scores, others, count - spread.sum(), temperature)
    return divided + jnp.prod(1 - gates) * (undivided - divided)


def strongest_boundaries(
    strength: Array, timeline: Timeline, variant: str, temperature: ArrayLike
) -> tuple[Array, Array]:
    """Turns the output of a user's boundary detector into differentiable boundaries for WFS-SB.

    `strength` [N] is that output, which is above 0.5 at a boundary. The result is the ascending
    positions [C] of the strongest frames, and for each a gate [C]: the degree, from 0 to 1, to
    which it is a boundary. A gate is a sigmoid of the strength, and is steeper at a lower
    `temperature`. `variant` is "code" if a boundary is the first frame of a segment, as in the
    authors' code, or "paper" if it is the last.
    """
    strength = jnp.where(can_be_boundary(timeline, variant), strength, -jnp.inf)
    cuts = jnp.sort(jax.lax.top_k(strength, min(timeline.size, MAX_OWN_SEGMENTS) - 1)[1])
    return cuts, jax.nn.sigmoid(4 * (strength[cuts] - 0.5) / temperature)
