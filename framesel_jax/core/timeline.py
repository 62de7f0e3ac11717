"""`Timeline`, which is the input of every selector, and `Selection`, which is its output."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from framesel_jax.core import masked
from framesel_jax.core.facets import CURVES, ROLES, Facets
from framesel_jax.core.pytree import PyTree, fields_of
from framesel_jax.support.arrays import Values, is_traced
from framesel_jax.support.errors import MAX_CANDIDATES, MAX_DURATION_HOURS, InputError, check_budget

# The fields of a timeline that have an entry for each frame, with the number of axes of each.
FRAME_FIELDS = {
    "scores": 1,
    "features": 2,
    "times": 1,
    "appearance": 2,
    "observability": 1,
    "probes": 1,
}
# If any score lies outside this range, all are min-max scaled. The range is wide enough to leave
# cosines and noisy scores unchanged.
SCORE_RANGE = (-1.0, 2.0)
# If the first frame's time exceeds FAR_SECONDS, as a Unix time does, times are counted from that
# frame. From COLLAPSED_SECONDS on, float32 values are half a second or more apart.
FAR_SECONDS, COLLAPSED_SECONDS = 3600.0 * MAX_DURATION_HOURS, 2.0**22


class Timeline(PyTree):
    """What a selector picks from: one video's candidate frames in time order, scored for a query.

    Attributes:
      scores: [N] each frame's relevance. The papers' constants assume values from 0 to 1, so scores
        that reach below -1 or above 2 are min-max scaled.
      features: [N, D] embeddings of any scale, which selectors use to measure diversity.
      times: [N] each frame's time in seconds. Without them, frames count as one second apart.
      length: the number of leading frames that are real. The rest is padding and may hold anything.
      appearance: [N, A] MEC's grey thumbnails, flattened, of any scale.
      observability: [N] MEC's measure of picture quality, from 0 to 1.
      probes: [N] bool, true for the sparse frames that MEC scores first. By default, all are.
      channels: further per-frame arrays by name, each [N] or [N, W], such as how well the speech
        matches the question.
      facets: a relevance curve for each thing that must be found to answer the question.
    """

    scores: Values
    features: Values | None = None
    times: Values | None = None
    length: Values | np.integer | int = None  # type: ignore[assignment]
    appearance: Values | None = None
    observability: Values | None = None
    probes: Values | None = None
    channels: Mapping[str, Values] = dataclasses.field(default_factory=dict)
    facets: Facets | None = None

    def __post_init__(self) -> None:
        self._set(channels=dict(self.channels or {}))
        if taken := self.channels.keys() & {*FRAME_FIELDS, CURVES}:
            raise InputError(f"a channel cannot be named {taken.pop()!r}, as a field is")
        self._set(scores=_as_array("scores", self.scores), times=_from_the_start(self.times))
        self._set(**self._mapped(_as_array))
        for name, array in self.frame_arrays().items():
            axes = [FRAME_FIELDS[name]] if name in FRAME_FIELDS else [1, 2]
            if array.ndim not in axes or len(array) != len(self.scores):
                wanted = " or ".join("[N]" if count == 1 else "[N, D]" for count in axes)
                beside = "" if name == "scores" else f" beside {len(self.scores)} scores"
                raise InputError(
                    f"{name} must have shape {wanted}, got {list(array.shape)}{beside}"
                )
        if self.facets is not None:
            curves, roles = self.facets.curves, _as_array("roles", self.facets.roles)
            if curves.ndim != 2 or roles.shape != (curves.shape[1], 6):
                found = f"{list(curves.shape)} and {list(roles.shape)}"
                raise InputError(f"facets must have curves [N, F] and roles [F, 6], got {found}")
            self._set(facets=self.facets.replace(roles=roles))
        if not 1 <= self.size <= MAX_CANDIDATES:
            raise InputError(f"a timeline needs 1 to {MAX_CANDIDATES} frames, got {self.size}")
        if self.length is None:
            self._set(length=np.int32(self.size))
        if not is_traced(self.length):
            self._check_values()

    def _check_values(self) -> None:
        if np.ndim(self.length) or self.length not in range(1, self.size + 1):
            raise InputError(f"length must be between 1 and {self.size}, got {self.length}")
        self._set(length=np.int32(self.length))
        for name, array in self.frame_arrays().items():
            if is_traced(array):
                continue
            real = np.asarray(array)[: self.length]
            if not np.isfinite(real).all():
                frame = np.argwhere(~np.isfinite(real))[0, 0]
                raise InputError(f"{name} hold NaN or infinity, first at frame {frame}")
            if name == "times" and (real[1:] < real[:-1]).any():
                raise InputError("times must be in ascending order")

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> "Timeline":
        """Builds a timeline from a mapping of names to arrays, such as `Timeline.arrays` returns.

        Names such as "scores", "features" and "times" fill those fields. If "facets:roles" is
        present, it, "facets" and "facets.NAME" describe the question's facets. Any other name
        becomes a channel.
        """
        rest = dict(arrays)
        fields = {name: rest.pop(name) for name in FRAME_FIELDS if name in rest}
        facets = Facets.take_from(rest, rest.pop(ROLES)) if ROLES in rest else None
        return cls(**fields, channels=rest, facets=facets)

    def arrays(self) -> dict[str, Any]:
        """Returns a dict of this timeline's arrays, from which `from_arrays` can build it again.

        It holds the per-frame fields that are set, such as "scores", the channels, and the facets'
        curves and channels. If there are facets, "facets:roles" gives the weight and kind of each.
        """
        return self.frame_arrays() | ({ROLES: self.facets.roles} if self.facets else {})

    @property
    def size(self) -> int:
        """The number of frames N, including the padding."""
        return int(self.scores.shape[-1])

    @property
    def valid(self) -> Array:
        """A mask [N] that is true for the real frames and false for the padding."""
        return jnp.arange(self.size) < self.length

    def frame_arrays(self) -> dict[str, Any]:
        """Returns a dict, by name, of each of this timeline's arrays that has an entry per frame.

        These are the fields that are not None, such as "scores" and "features", the channels, and
        the facets' curves and channels.
        """
        fields = {name: getattr(self, name) for name in FRAME_FIELDS}
        fields = {name: array for name, array in fields.items() if array is not None}
        facets = self.facets.frame_arrays() if self.facets else {}
        return fields | dict(sorted(self.channels.items())) | facets

    def unchecked(self, **changes: Any) -> "Timeline":
        """Returns a copy of this timeline with the fields in `changes` replaced.

        Shapes and values are not checked, so the arrays may also have a leading batch axis.
        """
        timeline = object.__new__(type(self))
        timeline._set(**{f.name: getattr(self, f.name) for f in fields_of(self)} | changes)
        return timeline

    def with_channels(self, **channels: Values) -> "Timeline":
        """Returns a copy with the named `channels` added or replaced, without validating them."""
        return self.unchecked(channels={**self.channels, **channels})

    def map_frames(self, function: Callable[[str, Any], Any], length: Any = None) -> "Timeline":
        """Returns a copy in which each per-frame array is replaced by `function(name, array)`.

        The new arrays are not validated. `length` is the copy's number of real frames before the
        padding, which by default stays the same.
        """
        length = self.length if length is None else length
        return self.unchecked(**self._mapped(function), length=length)

    def _mapped(self, function: Callable[[str, Any], Any]) -> dict[str, Any]:
        """Applies `function(name, array)` to each per-frame array, and returns a dict of results.

        The dict has the form of keyword arguments for `Timeline`: one entry for each per-frame
        field that is set, such as "scores", and the entries "channels" and "facets".
        """
        arrays = {name: function(name, array) for name, array in self.frame_arrays().items()}
        channels = {name: arrays.pop(name) for name in self.channels}
        facets = self.facets and Facets.take_from(arrays, self.facets.roles)
        return arrays | {"channels": channels, "facets": facets}

    def unpadded(self) -> "Timeline":
        """Returns a copy of this timeline with its padding cut off, as NumPy arrays."""
        length = np.int32(self.length)
        return self.map_frames(lambda name, array: np.asarray(array)[:length], length)

    def clean(self, name: str) -> Array:
        """Returns the field or channel `name` as float32, with zeros in the padding.

        The zeros keep gradients finite. Scores that reach outside `SCORE_RANGE` are min-max scaled.
        Missing times become 0, 1, 2, ..., and very large ones are counted from the first frame.
        """
        if name == "times" and self.times is None:
            return jnp.arange(self.size, dtype=jnp.float32)
        array = jnp.asarray(self.frame_arrays()[name])
        if name == "times":
            array -= jnp.where(jnp.abs(array[0]) > FAR_SECONDS, array[0], 0)
        array = jnp.where(self.valid if array.ndim == 1 else self.valid[:, None], array, 0)
        array = array.astype(jnp.float32)
        if name == "scores":
            # Unscaled logits and similar scores would outweigh every other term of a selector.
            out_of_range = (array.min() < SCORE_RANGE[0]) | (array.max() > SCORE_RANGE[1])
            return jnp.where(out_of_range, masked.min_max(array, self.valid), array)
        return array

    def is_usable(self) -> Array:
        """Returns whether the scores are finite and the times are small enough for float32.

        Traced values cannot be checked when the timeline is built, so this check runs as part of
        the compiled program.
        """
        usable = (jnp.isfinite(self.scores) | ~self.valid).all()
        if self.times is not None and self.times.dtype != np.float64:
            usable &= jnp.abs(self.times[0]) < COLLAPSED_SECONDS
        return usable


def _from_the_start(times: Any) -> Any:
    """Counts very large `times`, such as Unix times, from the first one. Others stay unchanged.

    This must happen before the conversion to float32, which would lose their precision.
    """
    if times is None or is_traced(times):
        return times
    exact = np.asarray(times)
    is_numeric = exact.ndim == 1 and exact.dtype.kind in "fiu"
    if not (is_numeric and (np.abs(exact[:1]) > FAR_SECONDS).any()):
        return times
    if exact.dtype == np.float32 and abs(exact[0]) >= COLLAPSED_SECONDS:
        raise InputError(
            "float32 cannot tell times this large apart; count them from the video's start"
        )
    return exact - exact[0]


def _as_array(name: str, values: Any) -> Any:
    if isinstance(values, jax.Array):
        return values
    try:
        array = np.asarray(values)
        # Features of up to 32 bits keep their dtype, so that a memory map is not copied.
        keep = name == "probes" or (array.ndim == 2 and array.dtype.itemsize <= 4)
        return array if keep else array.astype(np.float32, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from None


class Selection(PyTree):
    """The frames that a selector picked.

    Attributes:
      indices: [..., budget] int32 positions in the timeline, in the order of picking. If there are
        fewer picks than the budget, the remaining entries are -1.
    """

    indices: Values

    @property
    def valid(self) -> Values:
        """A mask [..., budget] that is true for picks, and false for the -1 entries."""
        return self.indices >= 0

    def top(self, budget: int) -> "Selection":
        """Returns a `Selection` of only the first `budget` picks, in the order of picking.

        For a selector whose earlier picks do not depend on the budget, such as MEC or top-k, this
        equals selecting again with the smaller budget.
        """
        return Selection(self.indices[..., : check_budget(budget)])
