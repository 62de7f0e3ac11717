"""`Recipe`: all the settings of a run, validated and immutable."""

import dataclasses
import functools
import numbers
from collections.abc import Mapping
from typing import Any

from immutabledict import immutabledict

from framesel_jax.pipeline.cache import Cache
from framesel_jax.pipeline.models import Models
from framesel_jax.pipeline.recipe_fields import RecipeFields
from framesel_jax.pipeline.sampling.modes import MODES
from framesel_jax.pipeline.sampling.options import Sampling
from framesel_jax.support.errors import InputError, check_budget, check_choice
from framesel_jax.video.readers import as_decoder

CALIBRATIONS = ("minmax", "paper")


@dataclasses.dataclass(frozen=True)
class Recipe(RecipeFields):
    __doc__ = RecipeFields.__doc__

    def __post_init__(self) -> None:
        set_field = functools.partial(object.__setattr__, self)
        set_field("budget", None if self.budget is None else check_budget(self.budget))
        set_field("shortlist", check_budget(self.shortlist))
        set_field("parameters", _frozen(self.parameters or {}))
        is_listed = isinstance(self.evidence, list | tuple)
        set_field("evidence", tuple(self.evidence) if is_listed else (self.evidence,))
        set_field("decoder", as_decoder(self.decoder))
        set_field("subtitles", self.subtitles or "none")
        if isinstance(self.sampling, str):
            set_field("sampling", Sampling(self.sampling))
        if isinstance(self.cache, bool):
            set_field("cache", Cache() if self.cache else None)
        self._check()

    def _check(self) -> None:
        limits = [each for each in (self.total_pixels, self.total_tokens) if each is not None]
        in_range = all(isinstance(each, numbers.Real) and 1 <= each < 1e12 for each in limits)
        if len(limits) > 1 or not in_range:
            raise InputError(f"give one of total_pixels and total_tokens, from 1; got {limits}")
        check_choice("sampling", self.sampling.mode, MODES)
        check_choice("calibration", self.calibration, CALIBRATIONS)
        if not isinstance(self.cache, Cache | None):
            raise InputError(f"cache must be True, False or a Cache, got {self.cache!r}")
        if self.subtitles_path and not self.subtitles_path.exists():
            raise InputError(
                f"the subtitles {self.subtitles} do not exist; give auto, none or a path"
            )

    def describe(self) -> dict[str, Any]:
        """Returns the settings as JSON values. It opens the scorer, to name its exact version."""
        return Models(self).describe()


def _frozen(value: Any) -> Any:
    """Returns a copy of `value` whose lists and dicts cannot be changed."""
    if isinstance(value, Mapping):
        return immutabledict({name: _frozen(item) for name, item in value.items()})
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
