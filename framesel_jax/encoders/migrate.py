"""Converts the weights of trained scorers that were saved in an older format."""

import jax

from framesel_jax.encoders.network import Network
from framesel_jax.encoders.precision import quantise
from framesel_jax.support.arrays import Arrays


def requantised(like: Network, saved: Arrays) -> Arrays:
    """Converts a fine-tuned scorer's weights from file format version 1 to the current one.

    `saved` holds the arrays that were read, by name; it is changed in place and returned. `like` is
    the network that they will be loaded into, and shows how each must be quantised. Version 1 also
    quantised BLIP-2's Q-Former, and gave a float8 weight matrix one scale factor for each row
    instead of one for the whole matrix.
    """
    leaves = jax.tree.leaves_with_path(like.params)
    expected = {jax.tree_util.keystr(key): leaf for key, leaf in leaves}
    for steps in [name for name in saved if name.endswith("['steps']")]:
        weight = steps.removesuffix("['steps']") + "['weight']"
        if steps not in expected or expected[steps].shape != saved[steps].shape:
            saved[weight] = saved[weight] * saved.pop(steps)[:, None]
            if steps in expected:
                saved[weight], saved[steps] = quantise(saved[weight], "float8")
    return saved
