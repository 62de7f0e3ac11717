"""From whatever names or is a scorer to its evidence."""

import functools
import os
from typing import Any

from framesel_jax import plugins
from framesel_jax.core import hardware
from framesel_jax.encoders.hub import Repository
from framesel_jax.encoders.model import Model
from framesel_jax.evidence.dual import Dual
from framesel_jax.evidence.itm import ITM
from framesel_jax.evidence.own import Own, Scorer
from framesel_jax.evidence.pictures import Pictures
from framesel_jax.storage.files import PathLike


def as_pictures(
    scorer: PathLike | Scorer, dtype: str | None, batch_size: int | None, truncate: bool
) -> Pictures:
    """The evidence of `scorer`. The last two models given by name stay loaded."""
    found: Any = plugins.instance(scorer)
    if isinstance(found, str | os.PathLike):
        name = os.fspath(found)
        found = _load(
            name, dtype, batch_size, truncate, Repository(name).revision(), hardware.current()
        )
    # A subclass or a patch that changes the scores must not be bypassed.
    if isinstance(found, Model) and getattr(found.score, "__func__", None) is Model.score:
        return Dual(found) if found.is_dual else ITM(found)
    return Own(found, batch_size)


@functools.lru_cache(maxsize=2)
def _load(name: str, dtype: str | None, batch_size: int | None, truncate: bool, *key: Any) -> Model:
    from framesel_jax.encoders.loading import load_scorer  # Late: some methods need no Flax.

    return load_scorer(name, dtype, batch_size=batch_size, truncate=truncate)
