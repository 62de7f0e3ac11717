"""Converts selectors that were saved in an earlier version of the format to the current one."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from framesel_jax.support.arrays import Arrays


def selector_outline(outline: dict[str, Any]) -> tuple[dict[str, Any], Callable[[Arrays], Arrays]]:
    """Returns a saved outline in the current format, and a function that renames its saved leaves.

    An outline describes a selector's classes and static fields, without its leaves. In version 2 of
    the format, the channels' weights were held by a `Weighted` object around the selector, and not
    by the selector's `fusion`.
    """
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
    """Returns a selector's `saved` leaves, converted to the set of leaves that `like` has.

    Up to version 3 of the format, a field's annotation decided whether it was a leaf, and so
    whether it was saved. A float that was not saved keeps the value that it has in `like`.
    """
    if version > 3:
        return saved
    current = {jax.tree_util.keystr(key): leaf for key, leaf in jax.tree.leaves_with_path(like)}
    floats = {name: np.asarray(leaf) for name, leaf in current.items() if isinstance(leaf, float)}
    return floats | saved
