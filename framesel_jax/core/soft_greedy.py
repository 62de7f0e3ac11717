"""Differentiable forms of MMR, MEC's ranking and LDDR, with a softmax in place of each argmax.

Each returns weights [N] from 0 to 1, which tend to 1 at the picks and to 0 elsewhere as the
`temperature` falls.
"""

from typing import Any

import chex
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from framesel_jax.core import cues, loops, masked, matryoshka, mmr, relaxed, unit_vectors
from framesel_jax.core.masked import EXACT


def mmr_weights(
    relevance: Array,
    features: Array | None,
    valid: Array,
    members: Array,
    slots: Array,
    mmr_lambda: ArrayLike,
    count: Array,
    temperature: ArrayLike,
) -> Array:
    """Returns each frame's weight [N], 0 to 1, in the soft form of maximal marginal relevance.

    Each pick is a softmax in place of an argmax, so the weights are differentiable. Frames are
    first picked within each of S segments, and then from the whole video until there are `count`.

    Args:
      relevance: [N] each frame's relevance.
      features: [N, D] embeddings, or None to measure similarity by distance in time.
      valid: [N] bool, true for the real frames.
      members: [S, N] the degree to which each frame lies in each segment.
      slots: [K, S] the degree to which each segment gets a first frame, a second, and so on.
      mmr_lambda: the weight of relevance against diversity.
      count: the number of frames wanted in all.
      temperature: the temperature of each softmax.
    """
    chex.assert_shape(members, (slots.shape[1], len(relevance)))
    positions = jnp.arange(len(relevance))
    features = None if features is None else masked.unit(features)

    def pick(state: tuple[Array, Array], members: Array, gate: Array) -> tuple[Array, Array]:
        """Makes one softmax pick in each segment, and returns the updated `state`.

        `state` holds the frames' selection weights [N] and their redundancy [S, N], the similarity
        to each segment's earlier picks. `members` [S, N] is the degree to which each frame lies in
        each segment, and `gate` [S] the degree to which each segment gets this pick.
        """
        weights, redundancy = state
        value = mmr.gain(relevance, redundancy, mmr_lambda)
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

    def fill(state: tuple[Array, Array], _: Array) -> tuple[tuple[Array, Array], None]:
        return pick(state, valid[None], jnp.clip(count - state[0].sum(), 0, 1)[None]), None

    start = (jnp.zeros_like(relevance), jnp.full_like(members, -1))
    (weights, redundancy), _ = loops.scan(
        lambda s, gate: (pick(s, members, gate), None), start, slots
    )
    start = (weights, redundancy.max(axis=0, keepdims=True))
    return loops.scan(fill, start, jnp.arange(len(slots)))[0][0]


def ranking_weights(
    evidence: Array,
    times: Array,
    looks: Array | None,
    pool: Array,
    valid: Array,
    mix: matryoshka.RankWeights,
    schedule: str,
    budget: int,
    temperature: ArrayLike,
) -> Array:
    """Returns each frame's weight [N], from 0 to 1, in the soft form of MEC's greedy ranking.

    Each pick is a softmax over a weighted sum of evidence, coverage in time and visual diversity.

    Args:
      evidence: [N] each frame's evidence score.
      times: [N] each frame's time in seconds.
      looks: [N, A] appearance vectors of any scale, or None to leave diversity out.
      pool: [N] bool, the frames to pick from first. Others follow by their time from the picks.
      valid: [N] bool, false for padding.
      mix: the weights of the terms of the sum.
      schedule: how the weight of evidence falls with the rank: "cosine", "linear" or "constant".
      budget: the number of picks.
      temperature: the temperature of each softmax. Near 0, the weights tend to MEC's hard picks.
    """
    chex.assert_equal_shape([evidence, times, pool, valid])
    looks = None if looks is None else masked.unit(looks)

    def pick(state: Any, step: Array) -> tuple[Any, None]:
        weights, gap, distance = state
        value = matryoshka.utility(step, evidence, gap, distance, pool, mix, schedule)
        in_pool = step < pool.sum()
        value = jnp.where(in_pool, value, gap)
        eligible = jnp.where(in_pool, pool, valid)
        choice = relaxed.choose(value, 1 - weights, eligible, temperature)
        # Running sums give each frame's expected distance in time to the pick, without an N x N
        # array.
        mass, moment = jnp.cumsum(choice), jnp.cumsum(choice * times)
        gap = jnp.minimum(gap, jnp.abs(times * (2 * mass - 1) + moment[-1] - 2 * moment))
        if looks is not None:
            look = jnp.dot(choice, looks, precision=EXACT)
            distance = jnp.minimum(distance, cues.half_distance(looks, look))
        return (weights + (step < valid.sum()) * choice * (1 - weights), gap, distance), None

    start = (
        jnp.zeros_like(evidence),
        jnp.full_like(times, jnp.ptp(times)),
        jnp.ones_like(evidence),
    )
    return loops.scan(pick, start, jnp.arange(budget))[0][0]


def volume_weights(
    vectors: Array,
    relevance: Array,
    valid: Array,
    budget: int,
    exhausted: float,
    temperature: ArrayLike,
) -> Array:
    """Returns each frame's weight [N], from 0 to 1, in the soft form of the LDDR selector.

    LDDR picks `budget` frames whose `vectors` [N, D] span a large volume: each pick is the vector
    with the longest component orthogonal to the earlier picks. Once every such squared length is
    below `exhausted`, frames are picked by their `relevance` [N]. Here each pick is a softmax with
    the given `temperature`. `valid` [N] is false for padding.
    """
    chex.assert_shape(vectors, (len(relevance), None))

    def pick(state: tuple[Array, Array], step: Array) -> tuple[tuple[Array, Array], None]:
        weights, vectors = state
        squared = (vectors**2).sum(-1)
        longest = ((1 - weights) * squared).max()
        value = jnp.where(longest < exhausted, relevance, squared / jnp.maximum(longest, exhausted))
        choice = relaxed.choose(jnp.minimum(value, 2), 1 - weights, valid, temperature)
        direction = masked.unit(jnp.dot(choice, vectors, precision=EXACT))
        weights += (step < valid.sum()) * choice * (1 - weights)
        rest = vectors - unit_vectors.along(vectors, direction)[:, None] * direction
        return (weights, rest), None

    return loops.scan(pick, (jnp.zeros_like(relevance), vectors), jnp.arange(budget))[0][0]
