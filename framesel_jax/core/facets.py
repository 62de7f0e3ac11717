"""`Facets`: one curve for each thing that a question needs, with what kind of thing it is."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from framesel_jax.core.pytree import PyTree
from framesel_jax.support.arrays import Values
from framesel_jax.support.errors import MAX_FACETS

# The name under which a timeline's arrays hold the curves, the channels and the roles.
CURVES, CHANNEL, ROLES = "facets", "facets.", "facets:roles"
# The columns of `roles`.
WEIGHT, QUOTED, TIME, SIDE, COUNT, OVERVIEW = range(6)


class Facets(PyTree):
    """F facets of one question, over the N frames of a timeline.

    Attributes:
      curves: [N, F] each one's relevance.
      roles: [F, 6] its weight (0 for padding); 1 if it is quoted; 1 if it is a time; the side on
        which the answer lies (-1, 0 or 1); and 1 if the question counts, or is an overview.
      channels: the parts [N, F] that the curves are fused from, if there are several.
    """

    curves: Values
    roles: Values
    channels: Mapping[str, Values] = dataclasses.field(default_factory=dict)

    def frame_arrays(self) -> dict[str, Values]:
        """The arrays [N, F], by name."""
        parts = {CHANNEL + name: curves for name, curves in sorted(self.channels.items())}
        return {CURVES: self.curves, **parts}

    @classmethod
    def take_from(cls, arrays: dict[str, Values], roles: Values) -> "Facets":
        """The inverse of `frame_arrays`. Its names are removed from `arrays`."""
        names = [name for name in arrays if name.startswith(CHANNEL)]
        channels = {name.removeprefix(CHANNEL): arrays.pop(name) for name in names}
        return cls(arrays.pop(CURVES), roles, channels)


def padded_facets(arrays: Mapping[str, np.ndarray], size: int = MAX_FACETS) -> dict[str, Any]:
    """A timeline's `arrays`, with room for `size` facets, so that all questions share a program."""
    padded = dict(arrays)
    for name, array in arrays.items():
        if name == ROLES:
            padded[name] = np.pad(array, ((0, size - len(array)), (0, 0)))
        elif name == CURVES or name.startswith(CHANNEL):
            padded[name] = np.pad(array, ((0, 0), (0, size - array.shape[1])))
    return padded
