"""Opens the selectors that earlier releases saved."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from framesel_jax.support.arrays import Arrays


def selector_outline(outline: dict[str, Any]) -> tuple[dict[str, Any], Callable[[Arrays], Arrays]]:
    """A saved outline and the names of its leaves. In version 2, weights wrapped the selector."""
    if outline["kind"] != "Weighted":
        return outline, dict

    def renamed(leaf: str) -> str:
        if leaf.startswith(".selector."):
            return leaf.removeprefix(".selector")
        return f".fusion.weights['{leaf[1:].removesuffix('_weight')}']"

    def migrated(leaves: Arrays) -> Arrays:
        return {renamed(name): leaf for name, leaf in leaves.items()}

    return outline["selector"] | {"fusion": {"kind": "Fusion"}}, migrated


def leaves_for(like: object, saved: Arrays, version: int) -> Arrays:
    """Returns the `saved` leaves of a selector in the form that `like` has today.

    Up to version 3, a field's annotation decided whether it was a leaf, and so whether it was
    saved. A float that was not saved keeps the value that it has in `like`, as it did then.
    """
    if version > 3:
        return saved
    own = {jax.tree_util.keystr(key): leaf for key, leaf in jax.tree.leaves_with_path(like)}
    floats = {name: np.asarray(leaf) for name, leaf in own.items() if isinstance(leaf, float)}
    kept = {name: leaf for name, leaf in saved.items() if name in own or leaf.dtype.kind != "i"}
    return floats | kept
