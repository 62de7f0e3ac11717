"""The relevance curves of a question's facets, the things that must be found to answer it."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from framesel_jax.core.pytree import PyTree
from framesel_jax.support.arrays import Values
from framesel_jax.support.errors import MAX_FACETS

# In `Timeline.arrays`, the name of the facets' curves, the prefix of their channels' names, and the
# name of their roles.
CURVES, CHANNEL, ROLES = "facets", "facets.", "facets:roles"
# The columns of `Facets.roles`.
WEIGHT, QUOTED, TIME, SIDE, COUNT, OVERVIEW = range(6)


class Facets(PyTree):
    """The F facets of one question, scored against the N frames of a timeline.

    Attributes:
      curves: [N, F] the relevance of each frame to each facet.
      roles: [F, 6] what kind of facet each is. The columns are WEIGHT, its weight, which is 0 for
        padding; QUOTED, 1 if it is a quotation; TIME, 1 if it names a time; SIDE, -1 if the answer
        lies before it, 1 if after it, and otherwise 0; COUNT, 1 if the question asks for a count;
        and OVERVIEW, 1 if the question asks about the whole video.
      channels: the arrays [N, F] whose weighted sum gives the curves, by channel name. It is empty
        unless there are several.
    """

    curves: Values
    roles: Values
    channels: Mapping[str, Values] = dataclasses.field(default_factory=dict)

    def frame_arrays(self) -> dict[str, Values]:
        """Returns a dict of the facets' per-frame arrays, each of shape [frames, facets].

        The relevance curves have the key "facets", and each channel has the key "facets.NAME". A
        timeline lists them under these keys among its own arrays.
        """
        parts = {CHANNEL + name: curves for name, curves in sorted(self.channels.items())}
        return {CURVES: self.curves, **parts}

    @classmethod
    def take_from(cls, arrays: dict[str, Values], roles: Values) -> "Facets":
        """Builds a `Facets` from a timeline's named `arrays`, and removes the entries that it uses.

        The entry "facets" holds the relevance curves [N, F], and each entry "facets.NAME" holds one
        channel [N, F]. `roles` [F, 6] gives each facet's weight and kind.
        """
        names = [name for name in arrays if name.startswith(CHANNEL)]
        channels = {name.removeprefix(CHANNEL): arrays.pop(name) for name in names}
        return cls(arrays.pop(CURVES), roles, channels)


def padded_facets(arrays: Mapping[str, np.ndarray], size: int = MAX_FACETS) -> dict[str, Any]:
    """Returns a timeline's named `arrays` with all-zero facets added, up to `size` facets.

    Only the arrays that describe facets grow. Questions with different numbers of facets then have
    the same shapes, and so share one compiled program.
    """
    padded = dict(arrays)
    for name, array in arrays.items():
        if name == ROLES:
            padded[name] = np.pad(array, ((0, size - len(array)), (0, 0)))
        elif name == CURVES or name.startswith(CHANNEL):
            padded[name] = np.pad(array, ((0, 0), (0, size - array.shape[1])))
    return padded
