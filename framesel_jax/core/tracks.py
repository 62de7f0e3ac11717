"""The relevance curves that the `Auto` selector picks from in rotation, called tracks.

A question with F facets has T = 2F + 2 tracks, in this order: one for each facet; one for what
comes before or after each facet, as in "what happens after X?"; one for the whole question; and one
for an overview of the video. A turn is one pick from one track. Each track has a share of the
turns, which is 0 if the question does not need it.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from framesel_jax.core import facets as role
from framesel_jax.core import masked, relations
from framesel_jax.core.timeline import Timeline
from framesel_jax.support.arrays import Values, array_library

# The kinds of track: something to see; something to see and count; a quotation; a time; what comes
# before or after something seen; what comes before or after a quotation or a time; the whole
# question; and an overview.
SEEN, RECURRING, QUOTED, TIME, BESIDE_SEEN, BESIDE_WORDS, WHOLE, OVERVIEW = range(8)
# Shares of the turns, where a facet of weight 1 has 1. They are for: what comes before or after
# such a facet; the whole question; the whole question if all its facets are times; an overview.
SIDE_SHARE, WHOLE_SHARE, LEFTOVER_SHARE, OVERVIEW_SHARE = 1.5, 0.4, 0.1, 3.0
# The arguments of `relations.after` and `before`: the `fading` per second from something seen, the
# `fading` from a quotation or a time, and the penalty `own` on a frame that itself matches.
SCENE_FADING, WORDS_FADING, OWN_MATCH = 0.01, 0.03, 0.5


class Turns(NamedTuple):
    """The schedule by which T tracks share the picks.

    Attributes:
      kind: [T] each track's kind, from `SEEN` to `OVERVIEW`.
      share: [T] each track's relative share of the picks. A track with 0 gets none.
      forgone: [T] the picks that each track counts as having had at the start. It is 1 for the
        whole question, so that the other tracks go first, and otherwise 0.
    """

    kind: Any
    share: Any
    forgone: Any

    @classmethod
    def of(cls, roles: Values) -> "Turns":
        """Returns the schedule for a question whose facets have these `Facets.roles` [F, 6]."""
        xp = array_library(roles)
        weight, quoted, time, side, count, overview = xp.asarray(roles).T
        seen_kind = xp.where(count > 0, RECURRING, SEEN)
        facet_kind = xp.where(time > 0, TIME, xp.where(quoted > 0, QUOTED, seen_kind))
        beside_kind = xp.where(facet_kind == seen_kind, BESIDE_SEEN, BESIDE_WORDS)
        # The whole question's track makes up for facets that were parsed wrongly. It adds little if
        # the facets are all times.
        whole_share = xp.where((weight * (1 - time)).any(), WHOLE_SHARE, LEFTOVER_SHARE)
        last_shares = xp.stack([whole_share, OVERVIEW_SHARE * overview.max()])
        share = xp.concatenate([weight, SIDE_SHARE * weight * xp.abs(side), last_shares])
        kind = xp.concatenate([facet_kind, beside_kind, xp.array([WHOLE, OVERVIEW])])
        return cls(kind, share, xp.where(kind == WHOLE, 1.0, 0.0))

    def next(self, served: Values) -> Any:
        """Returns the index of the track that picks next.

        `served` [T] counts each track's picks so far. The track with the fewest for its share is
        next, so each track with a share gets one pick before any gets a second. The exception is
        the whole question, which starts with a pick forgone.
        """
        xp = array_library((self, served))
        due = (served + self.forgone) / xp.where(self.share > 0, self.share, 1)
        return xp.argmin(xp.where(self.share > 0, due, xp.inf))


def served_by(track: int, facets: int) -> tuple[int | None, bool]:
    """Returns the index of the facet that `track` belongs to, and whether it picks context.

    `facets` is the number of facets, F. The index is None for the whole question and the overview.
    The flag is true for the overview, and for a track of what comes before or after a facet.
    """
    if track >= 2 * facets:
        return None, track > 2 * facets
    return track % facets, track >= facets


def curves(timeline: Timeline) -> Array:
    """Returns the relevance curve of each track, [T, N], with 1 at its best frame.

    The overview does not depend on relevance, so its row is all zeros.
    """
    assert timeline.facets is not None
    valid, times, roles = timeline.valid, timeline.clean("times"), timeline.facets.roles
    facet_curves = jax.vmap(masked.min_max, (1, None))(timeline.clean(role.CURVES), valid)

    def beside(curve: Array, roles: Array) -> Array:
        fading = jnp.where(roles[role.QUOTED] + roles[role.TIME] > 0, WORDS_FADING, SCENE_FADING)
        after = relations.after(curve, times, valid, fading, OWN_MATCH)
        before = relations.before(curve, times, valid, fading, OWN_MATCH)
        found = jnp.where(roles[role.SIDE] > 0, after, before)
        return found + 1 - masked.highest(found, valid)

    whole = masked.min_max(timeline.clean("scores"), valid)
    return jnp.concatenate(
        [
            facet_curves,
            jax.vmap(beside)(facet_curves, jnp.asarray(roles)),
            whole[None],
            0 * whole[None],
        ]
    )


@jax.jit
def combined(timeline: Timeline) -> Array:
    """Merges the tracks into one curve [N] in [0, 1], for selectors that read a single curve.

    It is the maximum over the facets' tracks that have a share of the picks, including those for
    what comes before or after. If there are none, it is the whole question's curve.
    """
    assert timeline.facets is not None
    kind, share, _ = Turns.of(timeline.facets.roles)
    included = (share > 0) & (kind != WHOLE) & (kind != OVERVIEW)
    included |= (kind == WHOLE) & ~included.any()
    # A facet of low weight, such as one option of a multiple-choice question, peaks lower.
    height = jnp.where(share < 1, (3 + share) / 4, 1)
    scaled = jnp.where(included[:, None], height[:, None] * curves(timeline), 0)
    return jnp.asarray(masked.min_max(scaled.max(axis=0), timeline.valid))
