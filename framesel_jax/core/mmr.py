"""Maximal marginal relevance (MMR), over a whole video or inside each of its segments.

With segments, one step of the loop picks the next frame of every segment at once.
"""

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from framesel_jax.core import checks, greedy, loops, masked
from framesel_jax.core.segments import standing
from framesel_jax.core.unit_vectors import UnitRows
from framesel_jax.support import hardware
from framesel_jax.support.errors import InputError, check_budget

# Without features, frames this many positions apart have similarity 1 / e.
SIMILARITY_SCALE = 10
# On a CPU, each matrix product compares a block of BLOCK frames with the latest picks of
# BLOCK_SEGMENTS segments.
BLOCK = 64
BLOCK_SEGMENTS = 4


def gain(relevance: Array, redundancy: Array, mmr_lambda: ArrayLike) -> Array:
    """Returns each frame's value as the next pick under maximal marginal relevance (MMR).

    It is `mmr_lambda * relevance - (1 - mmr_lambda) * redundancy`, where `redundancy` is the
    frame's highest similarity to any frame that is already picked.
    """
    return mmr_lambda * relevance - (1 - mmr_lambda) * redundancy


def temporal_similarity(gap: Array) -> Array:
    """Returns exp(-abs(gap) / 10), the similarity assumed for frames `gap` positions apart.

    Maximal marginal relevance uses it to spread its picks when a video has no embeddings.
    """
    return jnp.exp(-jnp.abs(gap) / SIMILARITY_SCALE)


def mmr_ranking(
    relevance: ArrayLike,
    features: ArrayLike | None,
    budget: int,
    mmr_lambda: ArrayLike = 0.5,
    *,
    segments: Array | None = None,
    budgets: Array | None = None,
    length: ArrayLike | None = None,
) -> Array:
    """Picks frames by maximal marginal relevance.

    The first pick is the most relevant frame. Each later one maximises lambda relevance(i) - (1 -
    lambda) max over the picks j of cosine(i, j).

    Args:
      relevance: [N] each frame's relevance.
      features: [N, D] embeddings of any scale. With None, the similarity is exp(-|i - j| / 10).
      budget: the number of picks K. It must be static under `jit`.
      mmr_lambda: the weight of relevance against diversity.
      segments: [N] each frame's segment number, as `segment_labels` gives. Frames are then picked
        within each segment. If some are too short, the missing picks come from the whole video.
      budgets: [S] how many frames to pick in each segment, as `segment_budgets` gives.
      length: how many frames are real, if the video is padded.

    Returns:
      [K] the positions in the order of picking, and then -1 if there are too few frames.
    """
    relevance, budget = checks.scores("relevance", relevance, length), check_budget(budget)
    features = checks.features(features, len(relevance))
    valid = masked.real_frames(len(relevance), length)
    if segments is None and budgets is None:
        ranks = rank(relevance, features, valid, mmr_lambda, budget)
    elif segments is None or budgets is None:
        raise InputError("mmr_ranking takes `segments` and their `budgets` together")
    else:
        segments = jnp.where(valid, segments, len(budgets))
        count = jnp.minimum(budget, (segments < len(budgets)).sum())
        ranks = select(relevance, features, segments, jnp.asarray(budgets), mmr_lambda, count)
    return greedy.ranks_to_indices(ranks, budget)


def rank(
    relevance: Array,
    features: ArrayLike | None,
    valid: Array,
    mmr_lambda: ArrayLike,
    count: ArrayLike,
) -> Array:
    """Returns ranks [N] that pick `count` frames of a video by maximal marginal relevance.

    The frame with the highest `relevance` [N] comes first. Each later pick maximises `mmr_lambda`
    times its relevance, minus (1 - `mmr_lambda`) times its highest similarity to an earlier pick.
    Similarity is the cosine of the `features` [N, D], or closeness in time if they are None. Only
    frames where `valid` [N] is true are picked.
    """

    def run(relevance: Array, features: Array | None, valid: Array, *rest: Array) -> Array:
        first = greedy.no_picks(len(valid)).at[masked.argmax(relevance, valid)].set(0)
        unit = None if features is None else UnitRows.of(features, valid)
        return _continued(first, relevance, unit, valid, *rest)

    return greedy.one_video_at_a_time(run, relevance, features, valid, mmr_lambda, count)


def _continued(
    ranks: Array,
    relevance: Array,
    features: UnitRows | None,
    valid: Array,
    mmr_lambda: Array,
    count: Array,
) -> Array:
    """Adds picks to `ranks` [N] by maximal marginal relevance, until there are `count` in all.

    Any frame where `valid` [N] is true may be added. `mmr_lambda` weighs its `relevance` [N]
    against its similarity to the earlier picks, which is the cosine of the `features`, or closeness
    in time if they are None.
    """
    positions, already_picked = jnp.arange(len(ranks)), ranks.max() + 1

    def replay_or_pick(rank: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        redundancy, ranks = state
        best = masked.argmax(gain(relevance, redundancy, mmr_lambda), valid & (ranks < 0))
        # A new pick must be compared with every earlier one, so the loop first replays the picks
        # that `ranks` already holds.
        pick = jnp.where(rank < already_picked, jnp.where(ranks == rank, positions, 0).max(), best)
        if features is None:
            similarity = temporal_similarity(positions - pick)
        else:
            similarity = features.along(features.take(pick))
        return jnp.maximum(redundancy, similarity), ranks.at[pick].set(rank)

    unrelated = jnp.full(len(ranks), -1.0, jnp.float32)
    return loops.fori_loop(0, count, replay_or_pick, (unrelated, ranks))[1]


def select(
    relevance: Array,
    features: ArrayLike | None,
    segment: Array,
    quota: Array,
    mmr_lambda: ArrayLike,
    count: ArrayLike,
) -> Array:
    """Picks frames by maximal marginal relevance (MMR) within each segment of a video.

    If the segments give fewer than `count` frames, MMR over the whole video picks the rest.

    Args:
      relevance: [N] each frame's relevance.
      features: [N, D] embeddings, or None to measure similarity by distance in time.
      segment: [N] each frame's segment number, below S. Padding has the number S.
      quota: [S] the number of frames wanted from each segment.
      mmr_lambda: the weight of relevance against diversity.
      count: the number of frames wanted in all, at most the number of real frames.

    Returns:
      Ranks [N]. Every segment's first pick comes before any second pick, and so on. Within one such
        round, the more relevant frame comes first.
    """
    chex.assert_equal_shape([relevance, segment])
    chex.assert_rank(quota, 1)
    return greedy.one_video_at_a_time(
        _select, relevance, features, segment, quota, mmr_lambda, count
    )


def _select(
    relevance: Array,
    features: Array | None,
    segment: Array,
    quota: Array,
    mmr_lambda: Array,
    count: Array,
) -> Array:
    size, segments = len(relevance), len(quota)
    positions, valid = jnp.arange(size), segment < segments
    unit = None if features is None else UnitRows.of(features, valid)

    def similarity_to_segment_pick(picks: Array) -> Array:
        if unit is None:
            return temporal_similarity(positions - picks[segment])
        rows = unit.rows.astype(jnp.float32)
        if hardware.current().accelerator:
            dots = (rows * rows[picks[segment]]).sum(-1)
        else:
            dots = _dots_by_block(rows, picks, segment)
        return dots * unit.scale * unit.scale[picks[segment]]

    def pick_in_each_segment(active: Array, value: Array, ranks: Array) -> tuple[Array, Array]:
        free = valid & (ranks < 0) & active[segment]
        picks = _best_in_each_segment(value, free, segment, segments)
        order = ranks.max() + 1 + standing(relevance[picks], picks < size)
        return picks, ranks.at[picks].set(order, mode="drop")

    def next_round(step: Array, state: tuple[Array, ...]) -> tuple[Array, ...]:
        redundancy, picks, ranks = state
        redundancy = jnp.maximum(redundancy, similarity_to_segment_pick(picks))
        value = gain(relevance, redundancy, mmr_lambda)
        return redundancy, *pick_in_each_segment(quota > step, value, ranks)

    quota = jnp.minimum(quota, jnp.bincount(segment, length=segments))
    unrelated = jnp.full(size, -1.0, jnp.float32)
    first = pick_in_each_segment(quota > 0, relevance, greedy.no_picks(size))
    start: tuple[Array, ...] = (unrelated, *first)
    ranks = loops.fori_loop(1, quota.max(), next_round, start)[2]

    steps = jnp.where(quota.sum() < count, count, 0)
    return _continued(ranks, relevance, unit, valid, mmr_lambda, steps)


def _best_in_each_segment(value: Array, free: Array, segment: Array, segments: int) -> Array:
    """Returns the position [S] of the `free` frame with the highest `value` [N] in each segment.

    Ties go to the earliest frame. A segment with no free frame gets a position of N or more.

    `free` [N] is true for the frames that may still be picked, `segment` [N] holds each frame's
    segment number, and `segments` is the number of segments, S.
    """
    if hardware.current().accelerator:
        # A scatter into so few outputs would make the accelerator's threads wait for one another.
        members = free & (segment == jnp.arange(segments)[:, None])
        return jax.vmap(masked.argmax, (None, 0))(value, members)
    best = jax.ops.segment_max(jnp.where(free, value, -jnp.inf), segment, segments)
    ties = jnp.where(free & (value == best[segment]), jnp.arange(len(value)), len(value))
    return jax.ops.segment_min(ties, segment, segments)


def _dots_by_block(features: Array, picks: Array, segment: Array) -> Array:
    """Returns the dot product [N] of each frame's embedding with that of its segment's last pick.

    `features` [N, D] holds the embeddings, `segment` [N] each frame's segment number, and `picks`
    [S] the position of the frame last picked in each segment. The frames are handled in blocks of
    64 consecutive ones. A block spans only a few segments, so it needs only a small matrix product,
    which a CPU runs several times faster than gathering a picked embedding for every frame.
    """
    size, padding = len(features), -len(features) % BLOCK
    blocks = jnp.pad(features, ((0, padding), (0, 0))).reshape(-1, BLOCK, features.shape[1])
    labels = jnp.pad(segment, (0, padding), constant_values=len(picks)).reshape(-1, BLOCK)
    segment_in_block = jnp.where(labels < len(picks), labels - labels[:, :1], 0)

    def multiply(group: Array, dots: Array) -> Array:
        group_segments = group * BLOCK_SEGMENTS + jnp.arange(BLOCK_SEGMENTS)
        picked_features = features[picks[labels[:, :1] + group_segments]]
        products = jnp.einsum("bnd,bkd->bnk", blocks, picked_features, precision=masked.EXACT)
        for column in range(BLOCK_SEGMENTS):
            dots = jnp.where(
                segment_in_block == group_segments[column], products[..., column], dots
            )
        return dots

    groups = segment_in_block.max() // BLOCK_SEGMENTS + 1
    dots = loops.fori_loop(0, groups, multiply, jnp.zeros(labels.shape, jnp.float32))
    return dots.ravel()[:size]
