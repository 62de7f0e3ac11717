"""Saves and loads a pytree's leaves as a safetensors file.

The file holds only numbers. The tree's structure, and any code, come from the caller.
"""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import jax
import numpy as np
import safetensors.numpy

from framesel_jax.support import files
from framesel_jax.support.arrays import Arrays
from framesel_jax.support.errors import InputError

Tree = TypeVar("Tree")


def on_host(tree: Tree) -> Tree:
    """Returns `tree` with NumPy arrays as its leaves, and Python numbers for the scalars."""
    return jax.tree.map(lambda x: np.asarray(x) if np.ndim(x) else np.asarray(x).item(), tree)


def save(tree: object, path: Path) -> None:
    """Writes the leaves of the pytree `tree` to the safetensors file `path`.

    Each leaf is named by its place in the tree. NaN or infinity raises an `InputError`.
    """
    arrays = {
        jax.tree_util.keystr(key): np.asarray(leaf) for key, leaf in jax.tree.leaves_with_path(tree)
    }
    # safetensors' NumPy reader has no bfloat16 or float8, and float32 holds either exactly.
    arrays = {
        name: np.array(a, np.float32 if a.dtype.kind == "V" else None, order="C")
        for name, a in arrays.items()
    }
    if broken := [name for name, array in arrays.items() if not np.isfinite(array).all()]:
        raise InputError(f"cannot save {broken[0]}, which holds NaN or infinity")
    files.write_bytes(path, safetensors.numpy.save(arrays))


def load(like: Tree, path: Path, migrated: Callable[[Arrays], Arrays] = dict) -> Tree:
    """Returns a tree with the structure and dtypes of `like`, and the leaves saved in `path`.

    `migrated` converts the saved arrays first, for files in an older format.
    """
    try:
        saved = migrated(safetensors.numpy.load_file(path))
    except (OSError, safetensors.SafetensorError) as error:
        raise InputError(f"{path} is missing or damaged: {error}") from None
    expected = {jax.tree_util.keystr(key): leaf for key, leaf in jax.tree.leaves_with_path(like)}
    saved_shapes = {(name, np.shape(leaf)) for name, leaf in saved.items()}
    expected_shapes = {(name, np.shape(leaf)) for name, leaf in expected.items()}
    if differing := sorted(saved_shapes ^ expected_shapes):
        raise InputError(f"{path} does not fit what it is loaded into, first at {differing[0][0]}")
    found = [
        saved[name].astype(leaf.dtype) if hasattr(leaf, "dtype") else saved[name].item()
        for name, leaf in expected.items()
    ]
    return jax.tree.unflatten(jax.tree.structure(like), found)
