"""Multi-head attention: in plain JAX, and as cuDNN's fused kernel on a GPU that has one."""

import functools

import jax
import jax.numpy as jnp
from jax import Array

from framesel_jax.encoders.architectures import Dims
from framesel_jax.support import hardware


def attend(query: Array, key: Array, value: Array, dims: Dims, mask: Array | None = None) -> Array:
    """Returns the attention [B, T, D] of `query` [B, T, D] over `key` and `value` [B, S, D].

    `mask` broadcasts to [T, S], and is true where a token may be attended to.

    `dims` gives the number of attention heads and the number formats to compute in.
    """
    q, k, v = (_split_heads(x, dims) for x in (query, key, value))
    q = q.astype(jnp.float32) * q.shape[-1] ** -0.5
    q, k, v = (x.transpose(0, 2, 1, 3) for x in (q, k, v))
    logits = dims.precision.product("bhtd,bhsd->bhts", q, k)
    if mask is not None:
        logits = jnp.where(mask, logits, -1e30)
    # Normalising the output, which is smaller than the weights, halves the time on a CPU.
    weights = jnp.exp(logits - jax.lax.stop_gradient(logits.max(-1, keepdims=True)))
    mixed = dims.precision.product("bhts,bhsd->bhtd", weights, v) / weights.sum(-1, keepdims=True)
    return mixed.transpose(0, 2, 1, 3).reshape(query.shape)


def attend_to_all(query: Array, key: Array, value: Array, dims: Dims) -> Array:
    """Returns unmasked self-attention [B, T, D], using cuDNN's fused kernel where it can."""
    floats, head_width = dims.precision.floats, query.shape[-1] // dims.heads
    on_gpu = hardware.current().platform == "gpu"
    if on_gpu and floats != "float32" and has_fused_kernel(head_width, floats):
        return _fused(query, key, value, dims)
    return attend(query, key, value, dims)


@functools.cache
def has_fused_kernel(head_width: int, floats: str) -> bool:
    """Returns whether cuDNN can run flash attention on this GPU for heads of size `head_width`.

    `floats` names the operands' dtype. The answer comes from trying to compile the kernel.
    """
    example = jax.ShapeDtypeStruct((1, 257, 1, head_width), floats)
    fused = functools.partial(jax.nn.dot_product_attention, implementation="cudnn")
    try:
        jax.jit(fused).lower(example, example, example).compile()
    except (RuntimeError, ValueError):
        return False
    return True


@functools.partial(jax.custom_jvp, nondiff_argnums=(3,))
def _fused(query: Array, key: Array, value: Array, dims: Dims) -> Array:
    q, k, v = (_split_heads(x, dims) for x in (query, key, value))
    return jax.nn.dot_product_attention(q, k, v, implementation="cudnn").reshape(query.shape)


@_fused.defjvp
def _differentiate_plainly(
    dims: Dims, inputs: tuple[Array, ...], tangents: tuple[Array, ...]
) -> tuple[Array, Array]:
    """The JVP rule of cuDNN's fused attention, which differentiates plain JAX attention instead.

    `inputs` are the query, key and value. It returns the attention's output and its tangent.

    JAX refuses the fused kernel's gradient for an odd number of tokens, which most ViTs have.
    """

    def plain(query: Array, key: Array, value: Array) -> Array:
        return attend(query, key, value, dims).astype(query.dtype)

    return jax.jvp(plain, inputs, tangents)


def _split_heads(x: Array, dims: Dims) -> Array:
    return x.reshape(*x.shape[:2], dims.heads, -1)
