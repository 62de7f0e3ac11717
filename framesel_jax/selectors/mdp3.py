"""The baseline MDP3, which picks by a determinantal point process (arXiv 2501.02885)."""

from typing import ClassVar

import jax
import jax.numpy as jnp
from jax import Array

from framesel_jax.core import fusion, greedy, loops, masked
from framesel_jax.core.timeline import Timeline
from framesel_jax.selectors.base import Selector
from framesel_jax.selectors.protocols import Footage, Probing, probe_evenly

CANDIDATES, SEGMENT = 128, 32
BANDWIDTHS = (0.125, 0.25, 0.5, 1.0, 2.0)


class MDP3(Selector):
    """The baseline MDP3, which picks relevant and diverse frames in each segment of a video.

    Its candidates are 128 evenly spaced frames, in four segments of 32, and dynamic programming
    decides how many picks each segment gets. For more than 32 picks the candidates form a single
    segment, as in the authors' code.

    Attributes:
      relevance_weight: the weight of the log relevance against the log determinant, which measures
        diversity.
    """

    relevance_weight: float = 10.0

    NEEDS_COSINES: ClassVar = True
    READS: ClassVar = {"scores", "features", *fusion.COSINE_CHANNELS}

    def probe(self, footage: Footage) -> Probing:
        return probe_evenly(footage, CANDIDATES)

    def ranks(self, timeline: Timeline, count: Array) -> Array:
        cosines, slots = fusion.cosines(timeline), jnp.arange(CANDIDATES)
        present = jnp.minimum(CANDIDATES, timeline.length)
        frames = jnp.where(slots < present, masked.even_points(slots, timeline.length, present), 0)
        frame_cosines = jnp.eye(CANDIDATES, dtype=jnp.float32)
        if timeline.features is not None:
            features = masked.unit(timeline.clean("features")[frames])
            frame_cosines = jnp.dot(features, features.T, precision=masked.EXACT)
        merit = self.relevance_weight * jnp.log(_kernel(cosines[frames]))
        kernel = _kernel(frame_cosines)
        real = slots < present
        wanted = jnp.minimum(count, present)

        def in_one_segment() -> Array:
            order = _grow(merit, kernel, real, jnp.int32(-1), slots)[1]
            return jnp.zeros(CANDIDATES, bool).at[order].max(slots < wanted)

        picked = loops.cond(
            count > SEGMENT, in_one_segment, lambda: _best_sets(merit, kernel, real)[wanted]
        )
        chosen = jnp.zeros(timeline.size, bool).at[frames].max(picked)
        ranks = greedy.append(greedy.no_picks(timeline.size), chosen)
        return greedy.fill_by_score(ranks, cosines, timeline.valid, count)


def _kernel(cosines: Array) -> Array:
    """Returns a sum of Gaussian kernels of the distance between unit vectors with these cosines."""
    return jnp.exp((cosines[..., None] - 1) / jnp.array(BANDWIDTHS, jnp.float32)).sum(-1)


def _best_sets(merit: Array, kernel: Array, real: Array) -> Array:
    """Returns masks [129, 128] whose row k marks the best set of k candidates that MDP3 found.

    A set's value sums its members' `merit` [128], which is their weighted log relevance, and log
    determinants of `kernel` [128, 128], the candidates' similarities, which reward diversity.
    `real` [128] is false for padding. A dynamic programme goes through the four segments of 32
    candidates in order, and its state is the number of frames picked so far.
    """
    used, sizes = jnp.arange(CANDIDATES + 1), jnp.arange(SEGMENT + 1)

    def advance(states: tuple[Array, Array, Array], start: Array) -> tuple[tuple[Array, ...], None]:
        value, latest, sets = states
        gain, order = jax.vmap(lambda last: _grow(merit, kernel, real, last, start + sizes[:-1]))(
            latest
        )
        before = used[:, None] - sizes
        totals = jnp.where(before >= 0, value[before] + gain[before, sizes], -jnp.inf)
        taken = totals.argmax(axis=1)
        source = jnp.maximum(used - taken, 0)
        among_taken = (sizes[:-1] < taken[:, None])[..., None]
        added = ((order[source, :, None] == used[:-1]) & among_taken).any(1)
        # The next segment is conditioned on the pick that is latest in time.
        latest = jnp.maximum(jnp.where(added, used[:-1], -1).max(axis=1), latest[source])
        return (totals.max(axis=1), latest, sets[source] | added), None

    value = jnp.where(used == 0, 0, -jnp.inf).astype(jnp.float32)
    start = (value, greedy.no_picks(len(used)), jnp.zeros((len(used), CANDIDATES), bool))
    return loops.scan(advance, start, jnp.arange(0, CANDIDATES, SEGMENT))[0][2]  # type: ignore[arg-type]


def _grow(
    merit: Array, kernel: Array, real: Array, last: Array, members: Array
) -> tuple[Array, Array]:
    """Orders the candidates of one video segment greedily, by the relevance and diversity they add.

    Args:
      merit: [128] each candidate's weighted log relevance.
      kernel: [128, 128] the similarities between the candidates.
      real: [128] bool, false for padding.
      last: the latest pick in the earlier segments, or -1 if there is none.
      members: [M] the candidates of this segment.

    Returns:
      The objective [M + 1] after 0 to M picks, and the members [M] in the order of picking. The
        objective is the summed merit plus the kernel's log determinant, over `last` and the picks,
        and is 0 for no picks.
    """
    link = jnp.where(last >= 0, kernel[last, members], 0)
    conditional_kernel = (
        kernel[members[:, None], members] - jnp.outer(link, link) / kernel[last, last]
    )
    base = jnp.where(last >= 0, merit[last] + jnp.log(kernel[last, last]), 0)

    def add(
        state: tuple[Array, Array], _: Array
    ) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
        conditional_kernel, free = state
        pivots = jnp.maximum(jnp.abs(jnp.diag(conditional_kernel)), 1e-6)
        gains = jnp.where(free, merit[members] + jnp.log(pivots), -jnp.inf)
        best = gains.argmax()
        conditional_kernel -= (
            jnp.outer(conditional_kernel[best], conditional_kernel[best]) / pivots[best]
        )
        return (conditional_kernel, free.at[best].set(False)), (gains[best], members[best])

    gains, order = loops.scan(add, (conditional_kernel, real[members]), members)[1]
    return jnp.append(0, base + jnp.cumsum(gains)), order.astype(jnp.int32)
