"""Opens the trained scorers that earlier releases saved."""

import jax

from framesel_jax.encoders.network import Network
from framesel_jax.encoders.precision import quantise
from framesel_jax.support.arrays import Arrays


def requantised(like: Network, saved: Arrays) -> Arrays:
    """Returns the weights of version 1 in the formats of `like`.

    That version quantised the Q-Former too, and gave float8 a step for each row.
    """
    own = {jax.tree_util.keystr(key): leaf for key, leaf in jax.tree.leaves_with_path(like.params)}
    for steps in [name for name in saved if name.endswith("['steps']")]:
        weight = steps.removesuffix("['steps']") + "['weight']"
        if steps not in own or own[steps].shape != saved[steps].shape:
            saved[weight] = saved[weight] * saved.pop(steps)[:, None]
            if steps in own:
                saved[weight], saved[steps] = quantise(saved[weight], "float8")
    return saved
