"""Differentiable WFS-SB and MEC, built from the stages of the hard selectors."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from framesel_jax.core import cues, masked, mmr, ranking, relaxed, segments
from framesel_jax.core.masked import EXACT
from framesel_jax.core.timeline import Timeline
from framesel_jax.errors import InputError, check_budget
from framesel_jax.selectors.base import per_frame, run_padded
from framesel_jax.selectors.mec import MEC
from framesel_jax.selectors.wfs import WFS, spread_without_boundaries


def soft_select(
    selector: WFS | MEC, timeline: Timeline, budget: int, temperature: Any = 0.1
) -> Array:
    """[N] selection weights in [0, 1] that sum to about min(budget, length).

    They are differentiable in the scores, the features and the selector's continuous fields, and
    tend to 1 on the hard selection and 0 elsewhere as `temperature` falls. Frames that tie
    exactly share their weight.
    """
    if not isinstance(temperature, jax.Array) and not temperature > 0:
        raise InputError(f"temperature must be above 0, got {temperature}")
    if isinstance(selector, MEC):
        relax = _soft_mec
    elif isinstance(selector, WFS) and (selector.variant, selector.picker) == ("code", "mmr"):
        relax = _soft_wfs
    else:
        raise InputError("soft selection needs MEC, or WFS with the default variant and picker")
    return per_frame(
        run_padded(relax, selector, timeline, check_budget(budget), temperature), timeline
    )


def soft_boundaries(wfs: WFS, timeline: Timeline, temperature: Any) -> tuple[Array, Array]:
    """Possible boundaries [C] (then N), and how far each one counts [C]."""
    signal, valid = wfs.change(timeline), timeline.valid
    return relaxed.boundaries(signal, valid, *wfs.thresholds(signal, valid), temperature)


@functools.partial(jax.jit, static_argnums=2)
def _soft_wfs(wfs: WFS, timeline: Timeline, budget: int, temperature: Array) -> Array:
    scores, valid = timeline.clean("scores"), timeline.valid
    count = jnp.minimum(budget, timeline.length)
    cuts, gates = soft_boundaries(wfs, timeline, temperature)
    members, kept = relaxed.membership(cuts, gates, valid), jnp.append(1, gates)
    stats = relaxed.statistics(scores, members, valid)
    importance = segments.importance(stats, scores, valid, jnp.asarray(wfs.weights))
    if wfs.filtering:
        kept = relaxed.keep_important(importance, kept, wfs.strictness, temperature)
    slots = relaxed.allocate(wfs.claim(importance), kept, count, budget, temperature)
    divided = _soft_mmr(wfs, timeline, members, slots, count, temperature)

    spread = spread_without_boundaries(timeline, count)
    others = (valid & ~spread).astype(scores.dtype)
    undivided = spread + relaxed.top(scores, others, count - spread.sum(), temperature)
    return divided + jnp.prod(1 - gates) * (undivided - divided)


def _soft_mmr(
    wfs: WFS, timeline: Timeline, members: Array, slots: Array, count: Array, temperature: Array
) -> Array:
    """[N] weights from `slots` [K, S] picks in the segments `members` [S, N], then a shortfall."""
    valid, positions = timeline.valid, jnp.arange(timeline.size)
    relevance = wfs.relevance(timeline.clean("scores"))
    features = None if timeline.features is None else masked.unit(timeline.clean("features"))

    def pick(state: tuple[Array, Array], members: Array, gate: Array) -> tuple[Array, Array]:
        """One pick from each row of `members`. Redundancy is kept for each row."""
        weights, redundancy = state
        value = mmr.gain(relevance, redundancy, wfs.mmr_lambda)
        choice = relaxed.choose(value, members * (1 - weights), valid, temperature)
        if features is None:
            similarity = mmr.temporal_similarity(
                positions - (choice * positions).sum(1, keepdims=True)
            )
        else:
            similarity = jnp.einsum("sn,nd,md->sm", choice, features, features, precision=EXACT)
        taken = gate[:, None] * choice * members
        redundancy = jnp.maximum(redundancy, taken.sum(1, keepdims=True) * (similarity + 1) - 1)
        return weights + (1 - weights) * jnp.minimum(taken.sum(0), 1), redundancy

    def fill(state: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], None]:
        return pick(state, valid[None], jnp.clip(count - state[0].sum(), 0, 1)[None]), None

    start = (jnp.zeros_like(relevance), jnp.full_like(members, -1))
    (weights, redundancy), _ = jax.lax.scan(
        lambda s, gate: (pick(s, members, gate), None), start, slots
    )
    start = (weights, redundancy.max(axis=0, keepdims=True))
    return jax.lax.scan(fill, start, length=len(slots))[0][0]


@functools.partial(jax.jit, static_argnums=2)
def _soft_mec(mec: MEC, timeline: Timeline, budget: int, temperature: Array) -> Array:
    valid, times = timeline.valid, timeline.clean("times")
    evidence, pool = mec.discover(timeline)
    name = "features" if timeline.appearance is None else "appearance"
    looks = None if getattr(timeline, name) is None else masked.unit(timeline.clean(name))

    def pick(state: Any, step: Array) -> tuple[Any, None]:
        weights, gap, distance = state
        value = ranking.utility(step, evidence, gap, distance, pool, mec.weights, mec.schedule)
        in_pool = step < pool.sum()
        value, eligible = jnp.where(in_pool, value, gap), jnp.where(in_pool, pool, valid)
        choice = relaxed.choose(value, 1 - weights, eligible, temperature)
        # The expected distance in time to the pick, from running sums instead of N x N pairs.
        mass, moment = jnp.cumsum(choice), jnp.cumsum(choice * times)
        gap = jnp.minimum(gap, jnp.abs(times * (2 * mass - 1) + moment[-1] - 2 * moment))
        if looks is not None:
            look = jnp.dot(choice, looks, precision=EXACT)
            distance = jnp.minimum(distance, cues.half_distance(looks, look))
        return (weights + (step < timeline.length) * choice * (1 - weights), gap, distance), None

    start = (
        jnp.zeros_like(evidence),
        jnp.full_like(times, jnp.ptp(times)),
        jnp.ones_like(evidence),
    )
    return jax.lax.scan(pick, start, jnp.arange(budget))[0][0]
