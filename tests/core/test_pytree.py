"""A field's value decides whether JAX traces it."""

import pickle

import chex
import flax.struct
import jax
import jax.numpy as jnp
import numpy as np

import framesel_jax as fs


class Mixed(fs.Stage):
    gain: chex.Scalar = 2.0
    offset: float = 1
    mixture: tuple = (1, 0.5)
    taps: object = None
    depth: int = 3
    name: "str | np.ndarray" = "db4"
    labelled: tuple = (("a", 0.5),)
    fixed: float = flax.struct.field(pytree_node=False, default=0.25)


def leaf_names(tree):
    return {path[0].name for path, _ in jax.tree.leaves_with_path(tree)}


def test_floats_and_arrays_are_traced_whatever_their_annotation():
    assert leaf_names(Mixed()) == {"gain", "offset", "mixture"}
    assert leaf_names(Mixed(taps=np.ones(2), name=jnp.ones(2))) >= {"taps", "name"}
    assert jax.grad(lambda stage: stage.gain**2, allow_int=True)(Mixed()).gain == 4


def test_a_tree_keeps_its_structure_whatever_is_put_at_its_leaves():
    for placeholder in (0, True, "axis", object()):
        mapped = jax.tree.map(lambda _, placeholder=placeholder: placeholder, Mixed())
        assert jax.tree.structure(mapped) == jax.tree.structure(Mixed())
    assert pickle.loads(pickle.dumps(jax.device_put(Mixed()))).depth == 3
