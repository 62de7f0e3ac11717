"""The transformer layers that every model shares.

Weights keep PyTorch's layout, and each product follows its layer's `Precision`.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array
from jax.custom_derivatives import SymbolicZero

from framesel_jax.core.loops import varying_like
from framesel_jax.encoders.architectures import Dims
from framesel_jax.encoders.attention import attend, attend_to_all
from framesel_jax.encoders.precision import QUANTISED, Precision, float8_product, int8_product
from framesel_jax.support import hardware

ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "gelu": lambda x: x * (1 + jax.lax.erf(x * 0.5**0.5)) / 2,
    "gelu_pytorch_tanh": functools.partial(jax.nn.gelu, approximate=True),
    "quick_gelu": lambda x: x * jax.nn.sigmoid(1.702 * x),
}
INIT = nn.initializers.normal(0.02)


class Linear(nn.Module):
    """A linear layer, x W^T + b, whose weight may be quantised.

    The result has the dtype `precision.floats` on an accelerator or with `narrow`, and is otherwise
    float32. A quantised weight comes with its scale factors, in the parameter "steps".
    """

    width: int
    precision: Precision
    use_bias: bool = True
    narrow: bool = False

    @nn.compact
    def __call__(self, x: Array) -> Array:
        floats, kind = self.precision.floats, self.precision.quantised
        rows = x.reshape(-1, x.shape[-1])
        shape = (self.width, x.shape[-1])
        # An accelerator is limited by memory traffic, so it writes results in the smaller dtype.
        result = floats if hardware.current().accelerator else "float32"
        if kind is None:
            weight = self.param("weight", INIT, shape, floats)
            y = self.precision.product("mk,nk->mn", rows, weight, result)
        else:
            weight = self.param("weight", nn.initializers.zeros, shape, QUANTISED[kind])
            if kind == "int8":
                y = int8_product(rows, weight, self.param("steps", INIT, shape[:1], jnp.float32))
            else:
                y = float8_product(rows, weight, self.param("steps", INIT, (), jnp.float32), result)
        if self.use_bias:
            y += self.param("bias", nn.initializers.zeros, (self.width,)).astype(y.dtype)
        y = y.reshape(*x.shape[:-1], self.width)
        return y.astype(floats if self.narrow else result)


def norm(dims: Dims, name: str) -> nn.LayerNorm:
    """Returns a float32 layer norm with the epsilon of `dims`, which rounds as PyTorch's does.

    `name` is the name of the Flax module.
    """
    return nn.LayerNorm(epsilon=dims.eps, use_fast_variance=False, dtype=jnp.float32, name=name)


class KeysValues(nn.Module):
    """Projects tokens [B, T, V] to the keys and values, both [B, T, D], that attention reads."""

    dims: Dims

    @nn.compact
    def __call__(self, x: Array) -> tuple[Array, Array]:
        layer = functools.partial(Linear, self.dims.width, self.dims.precision, narrow=True)
        return layer(name="k")(x), layer(name="v")(x)


class Attention(nn.Module):
    """A multi-head attention layer, with its input and output projections.

    The tokens attend to each other, or, if a pair of keys and values is passed as `memory`, to
    that.
    """

    dims: Dims

    @nn.compact
    def __call__(
        self, x: Array, mask: Array | None = None, memory: tuple[Array, Array] | None = None
    ) -> Array:
        width, precision = self.dims.width, self.dims.precision
        key, value = memory or KeysValues(self.dims, name="kv")(x)
        query = Linear(width, precision, name="q")(x)
        if mask is None and memory is None:
            mixed = attend_to_all(query, key, value, self.dims)
        else:
            mixed = attend(query, key, value, self.dims, mask)
        return Linear(width, precision, name="out")(mixed)


class MLP(nn.Module):
    """The two-layer feed-forward network of a transformer block."""

    dims: Dims

    @nn.compact
    def __call__(self, x: Array) -> Array:
        # A reshape between the two products would keep XLA from fusing what lies between them.
        rows = x.reshape(-1, x.shape[-1])
        dims = self.dims
        hidden = Linear(dims.mlp_width, dims.precision, name="fc1")(rows)
        # A GPU can fuse GELU's tanh approximation into the product. Its error is at most 5e-4.
        use_tanh_gelu = dims.activation == "gelu" and hidden.dtype != jnp.float32
        hidden = ACTIVATIONS["gelu_pytorch_tanh" if use_tanh_gelu else dims.activation](hidden)
        return Linear(dims.width, dims.precision, name="fc2")(hidden).reshape(x.shape)


class PreNormBlock(nn.Module):
    """The pre-norm transformer block of every ViT, and of SigLIP's and CLIP's text encoders."""

    dims: Dims

    @nn.compact
    def __call__(self, x: Array, mask: Array | None) -> Array:
        x += Attention(self.dims, name="attention")(norm(self.dims, "attention_norm")(x), mask)
        return x + MLP(self.dims, name="mlp")(norm(self.dims, "mlp_norm")(x))


@jax.custom_jvp
def _gradients_together(tree: Any) -> Any:
    """Returns `tree` unchanged, and makes a backward pass finish all its gradients at this point.

    `tree` holds the weights and inputs of one transformer layer, or block.

    Otherwise XLA may postpone the gradients of a block's weights, and keep the block's activations
    in memory until then.
    """
    return tree


@functools.partial(_gradients_together.defjvp, symbolic_zeros=True)
def _with_a_barrier(arguments: tuple[Any], tangents: tuple[Any]) -> tuple[Any, Any]:
    """The JVP rule of an identity function that makes XLA compute several gradients together.

    It returns the one pytree in `arguments` unchanged, and its tangents, of which those that are
    not symbolic zeros have passed through a single optimisation barrier.
    """
    leaves, structure = jax.tree.flatten(tangents[0])
    nonzero = {n: leaf for n, leaf in enumerate(leaves) if not isinstance(leaf, SymbolicZero)}
    tied = jax.lax.optimization_barrier(nonzero)
    leaves = [tied.get(n, leaf) for n, leaf in enumerate(leaves)]
    return arguments[0], jax.tree.unflatten(structure, leaves)


@functools.partial(jax.jit, static_argnums=0)
def _init_block(block: nn.Module, key: Array, *inputs: Any) -> Any:
    return block.init(key, *inputs)["params"]


@functools.partial(jax.jit, static_argnums=0)
def _apply_block(block: nn.Module, params: Any, *inputs: Any) -> Any:
    # The backward pass stores only each block's input, and recomputes the rest of the block. Inside
    # a `shard_map`, all arrays that pass one barrier must vary over the same mesh axes.
    params, inputs = _gradients_together(varying_like((params, inputs), (params, inputs)))
    return jax.checkpoint(block.apply)({"params": params}, *inputs)


def run_layer(owner: nn.Module, number: int, block: nn.Module, *inputs: Any) -> Any:
    """Applies the transformer layer `block` to `inputs`, as layer `number` of the module `owner`.

    `block` must be made with `parent=None`; its parameters are kept in `owner`. Layers of equal
    configuration are traced only once, which keeps start-up short without the run-time cost of a
    scan.
    """
    name = f"layer{number}"
    if owner.is_initializing():
        owner.put_variable("params", name, _init_block(block, owner.make_rng("params"), *inputs))
    return _apply_block(block, owner.get_variable("params", name), *inputs)


class Transformer(nn.Module):
    """A stack of pre-norm blocks, applied to tokens [B, T, D]."""

    dims: Dims

    @nn.compact
    def __call__(self, x: Array, mask: Array | None = None) -> Array:
        block = PreNormBlock(self.dims, parent=None)
        if self.dims.precision.quantised == "float8":
            # With matching dtypes, cuBLAS fuses the residual additions into its products.
            x = x.astype(self.dims.precision.floats)
        if self.dims.looped:
            return self._loop(block, x, mask)
        for number in range(self.dims.depth):
            x = run_layer(self, number, block, x, mask)
        return x

    def _loop(self, block: PreNormBlock, x: Array, mask: Array | None) -> Array:
        """Applies all the transformer's layers to the tokens `x` in a `fori_loop`.

        `block` is the module of one layer, which is run with each layer's weights in turn, so the
        compiled program holds its code only once. `mask` is the attention mask.
        """
        layers: list[Any] = [
            self.get_variable("params", f"layer{n}") for n in range(self.dims.depth)
        ]
        # Stacking the layers' weights for a scan would copy them all at once, into memory that is
        # not yet mapped.
        choices = [functools.partial(operator.getitem, layers, n) for n in range(len(layers))]

        def run(number: Array, x: Array) -> Array:
            return jnp.asarray(_apply_block(block, jax.lax.switch(number, choices), x, mask))

        return jnp.asarray(jax.lax.fori_loop(0, len(layers), run, x))


class ViT(nn.Module):
    """A vision transformer, which maps normalised pixels [B, S, S, 3] to tokens [B, T, D].

    The tokens have passed the final layer norm. The class token, if there is one, comes first.
    """

    dims: Dims
    patch: int
    class_token: bool = True
    initial_norm: bool = False

    @nn.compact
    def __call__(self, pixels: Array) -> Array:
        batch, patch, grid = len(pixels), self.patch, pixels.shape[1] // self.patch
        # A convolution whose stride is its size is one matrix product over flattened patches.
        patches = pixels[:, : grid * patch, : grid * patch]
        patches = patches.reshape(batch, grid, patch, grid, patch, 3)
        patches = patches.transpose(0, 1, 3, 5, 2, 4).reshape(batch, grid * grid, -1)
        plain, use_bias = self.dims.precision.plain, not self.initial_norm
        x = Linear(self.dims.width, plain, use_bias, name="patches")(patches)
        if self.class_token:
            token = self.param("class_token", INIT, (self.dims.width,))
            x = jnp.concatenate([jnp.broadcast_to(token, (batch, 1, len(token))), x], axis=1)
        x += self.param("positions", INIT, x.shape[1:])
        if self.initial_norm:
            x = norm(self.dims, "initial_norm")(x)
        return norm(self.dims, "final_norm")(Transformer(self.dims, name="encoder")(x))
