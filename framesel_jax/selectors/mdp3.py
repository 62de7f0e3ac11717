"""MDP3 (arXiv 2501.02885): a diverse set in each segment, sized by dynamic programming."""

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
    """Works on 128 evenly spaced frames. Above 32 picks they are one segment, as in its code.

    Attributes:
      relevance_weight: of log relevance against the log determinant.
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
        alike = jnp.eye(CANDIDATES, dtype=jnp.float32)
        if timeline.features is not None:
            features = masked.unit(timeline.clean("features")[frames])
            alike = jnp.dot(features, features.T, precision=masked.EXACT)
        merit = self.relevance_weight * jnp.log(_kernel(cosines[frames]))
        kernel, real, wanted = _kernel(alike), slots < present, jnp.minimum(count, present)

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
    """A sum of Gaussians of the distance between unit vectors."""
    return jnp.exp((cosines[..., None] - 1) / jnp.array(BANDWIDTHS, jnp.float32)).sum(-1)


def _best_sets(merit: Array, kernel: Array, real: Array) -> Array:
    """[129, 128] bool: the best set of each size. A state is a number of frames used so far."""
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
    """F of the `last` pick with 0 to M of the `members` [M + 1], and their greedy order [M]."""
    link = jnp.where(last >= 0, kernel[last, members], 0)
    rest = kernel[members[:, None], members] - jnp.outer(link, link) / kernel[last, last]
    base = jnp.where(last >= 0, merit[last] + jnp.log(kernel[last, last]), 0)

    def add(
        state: tuple[Array, Array], _: Array
    ) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
        rest, free = state
        pivots = jnp.maximum(jnp.abs(jnp.diag(rest)), 1e-6)
        gains = jnp.where(free, merit[members] + jnp.log(pivots), -jnp.inf)
        best = gains.argmax()
        rest -= jnp.outer(rest[best], rest[best]) / pivots[best]
        return (rest, free.at[best].set(False)), (gains[best], members[best])

    gains, order = loops.scan(add, (rest, real[members]), members)[1]
    return jnp.append(0, base + jnp.cumsum(gains)), order.astype(jnp.int32)
