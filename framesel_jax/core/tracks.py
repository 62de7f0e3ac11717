"""The curves that take turns at picking: each facet, its side, the whole question, an overview."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from framesel_jax.core import facets as role
from framesel_jax.core import masked, relations
from framesel_jax.core.timeline import Timeline
from framesel_jax.support.arrays import Values, array_library

# What a track follows.
SEEN, RECURRING, QUOTED, TIME, BESIDE_SEEN, BESIDE_WORDS, WHOLE, OVERVIEW = range(8)
# Shares of the turns, beside 1 for a facet.
SIDE_SHARE, WHOLE_SHARE, LEFTOVER_SHARE, OVERVIEW_SHARE = 1.5, 0.4, 0.1, 3.0
# How fast what follows a scene, or a line or time, fades each second; how far its own match counts.
SCENE_FADING, WORDS_FADING, OWN_MATCH = 0.01, 0.03, 0.5


class Turns(NamedTuple):
    """For T = 2F + 2 tracks: what each follows, its share of the turns, and how many it forgoes."""

    kind: Any
    share: Any
    forgone: Any

    @classmethod
    def of(cls, roles: Values) -> "Turns":
        """For facets with these `roles` [F, 6]."""
        xp = array_library(roles)
        weight, quoted, time, side, count, overview = xp.asarray(roles).T
        seen = xp.where(count > 0, RECURRING, SEEN)
        own = xp.where(time > 0, TIME, xp.where(quoted > 0, QUOTED, seen))
        beside = xp.where(own == seen, BESIDE_SEEN, BESIDE_WORDS)
        # The whole question makes up for a misreading. If it only names times, it adds little.
        whole = xp.where((weight * (1 - time)).any(), WHOLE_SHARE, LEFTOVER_SHARE)
        last = xp.stack([whole, OVERVIEW_SHARE * overview.max()])
        share = xp.concatenate([weight, SIDE_SHARE * weight * xp.abs(side), last])
        kind = xp.concatenate([own, beside, xp.array([WHOLE, OVERVIEW])])
        return cls(kind, share, xp.where(kind == WHOLE, 1.0, 0.0))

    def next(self, served: Values) -> Any:
        """The track that has had the fewest turns [T] for its share. Each gets one at first."""
        xp = array_library((self, served))
        due = (served + self.forgone) / xp.where(self.share > 0, self.share, 1)
        return xp.argmin(xp.where(self.share > 0, due, xp.inf))


def served_by(track: int, facets: int) -> tuple[int | None, bool]:
    """Which of the `facets` a `track` is for, if any; and whether it is a side or the overview."""
    if track >= 2 * facets:
        return None, track > 2 * facets
    return track % facets, track >= facets


def curves(timeline: Timeline) -> Array:
    """[T, N] each track's curve, with 1 at its best."""
    assert timeline.facets is not None
    valid, times, roles = timeline.valid, timeline.clean("times"), timeline.facets.roles
    own = jax.vmap(masked.min_max, (1, None))(timeline.clean(role.CURVES), valid)

    def beside(curve: Array, roles: Array) -> Array:
        fading = jnp.where(roles[role.QUOTED] + roles[role.TIME] > 0, WORDS_FADING, SCENE_FADING)
        after = relations.after(curve, times, valid, fading, OWN_MATCH)
        before = relations.before(curve, times, valid, fading, OWN_MATCH)
        found = jnp.where(roles[role.SIDE] > 0, after, before)
        return found + 1 - masked.highest(found, valid)

    whole = masked.min_max(timeline.clean("scores"), valid)
    return jnp.concatenate(
        [own, jax.vmap(beside)(own, jnp.asarray(roles)), whole[None], 0 * whole[None]]
    )


@jax.jit
def combined(timeline: Timeline) -> Array:
    """[N] the highest of the tracks that count, for a selector that reads one curve."""
    assert timeline.facets is not None
    kind, share, _ = Turns.of(timeline.facets.roles)
    counts = (share > 0) & (kind != WHOLE) & (kind != OVERVIEW)
    counts |= (kind == WHOLE) & ~counts.any()
    # A light facet, such as one option, peaks lower.
    height = jnp.where(share < 1, (3 + share) / 4, 1)
    scaled = jnp.where(counts[:, None], height[:, None] * curves(timeline), 0)
    return jnp.asarray(masked.min_max(scaled.max(axis=0), timeline.valid))
