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
    """The schedule by which the `Auto` selector divides its picks among a question's T tracks.

    A track is one relevance curve to pick frames from. There is one for each facet, one for what
    comes before or after each facet, one for the whole question, and one for an overview of the
    video.

    Attributes:
      kind: [T] a code for what each track looks for, such as `SEEN` (something to see) or `QUOTED`.
      share: [T] each track's relative share of the picks. A track with 0 gets none.
      forgone: [T] the picks that each track counts as having had at the start. It is 1 for the
        whole question, so that the other tracks go first, and otherwise 0.
    """

    kind: Any
    share: Any
    forgone: Any

    @classmethod
    def of(cls, roles: Values) -> "Turns":
        """Returns the schedule by which the `Auto` selector divides its picks for one question.

        `roles` [F, 6] describes each of the question's facets: its weight, whether it is a
        quotation, whether it is a time, whether the answer lies before or after it, and whether a
        count or an overview is wanted. These decide the share of the picks that goes to each facet,
        to what comes before or after it, to the whole question and to an overview of the video.
        """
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
        """Returns the index of the track from which the `Auto` selector picks its next frame.

        A track is one relevance curve to pick frames from. There is one for each facet, one for
        what comes before or after each facet, one for the whole question, and one for an overview
        of the video.

        `served` [T] counts each track's picks so far. The track with the fewest in proportion to
        its share is next, so each track with a share gets one pick before any gets a second. The
        exception is the whole question's track, which counts as having had one pick at the start.
        """
        xp = array_library((self, served))
        due = (served + self.forgone) / xp.where(self.share > 0, self.share, 1)
        return xp.argmin(xp.where(self.share > 0, due, xp.inf))


def served_by(track: int, facets: int) -> tuple[int | None, bool]:
    """Returns which facet a track of the `Auto` selector serves, and whether it picks context.

    A track is one relevance curve to pick frames from. There is one for each facet, one for what
    comes before or after each facet, one for the whole question, and one for an overview of the
    video. `track` is an index in that order, and `facets` is the number of facets.

    The first result is the facet's index, or None for the whole question and the overview. The
    second is true for the overview, and for a track of what comes before or after a facet.
    """
    if track >= 2 * facets:
        return None, track > 2 * facets
    return track % facets, track >= facets


def curves(timeline: Timeline) -> Array:
    """Returns the relevance [T, N] of each frame to each of the `Auto` selector's T tracks.

    A track is one relevance curve to pick frames from. There is one for each facet, one for what
    comes before or after each facet, one for the whole question, and one for an overview of the
    video. Each curve is 1 at its best frame. The overview does not depend on relevance, so its
    curve is all zeros. `timeline` must have facets.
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
    """Merges a question's facets into one curve [N] in [0, 1], for selectors that read only one.

    Each frame gets its highest relevance to any facet whose weight is above 0 or, where the
    question asks for it, to what comes before or after such a facet. Facets of low weight count a
    little less. If there is no such facet, the result is the whole question's relevance curve.
    """
    assert timeline.facets is not None
    kind, share, _ = Turns.of(timeline.facets.roles)
    included = (share > 0) & (kind != WHOLE) & (kind != OVERVIEW)
    included |= (kind == WHOLE) & ~included.any()
    # A facet of low weight, such as one option of a multiple-choice question, peaks lower.
    height = jnp.where(share < 1, (3 + share) / 4, 1)
    scaled = jnp.where(included[:, None], height[:, None] * curves(timeline), 0)
    return jnp.asarray(masked.min_max(scaled.max(axis=0), timeline.valid))
