"""Converts selectors that were saved in an earlier version of the format to the current one."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from framesel_jax.support.arrays import Arrays


def selector_outline(outline: dict[str, Any]) -> tuple[dict[str, Any], Callable[[Arrays], Arrays]]:
    """Upgrades a saved selector's `outline`, the JSON record of its classes and static fields.

    It returns the outline in the current file format, and a function that renames the selector's
    saved arrays to match. In version 2 of the format, the channels' weights were held by a
    `Weighted` object around the selector, and not by the selector's `fusion`. Any other outline is
    returned unchanged.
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
    """Completes a selector's `saved` arrays with any floats that an older file format left out.

    `like` is the selector that they will be loaded into, and `version` is the file's format
    version. Up to version 3, a field's annotation decided whether it was a pytree leaf, and so
    whether it was saved. A float that was not saved keeps the value that it has in `like`.
    """
    if version > 3:
        return saved
    current = {jax.tree_util.keystr(key): leaf for key, leaf in jax.tree.leaves_with_path(like)}
    floats = {name: np.asarray(leaf) for name, leaf in current.items() if isinstance(leaf, float)}
    return floats | saved
