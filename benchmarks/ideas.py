"""Changes to the encoder that are not in the package, each as a context in which it is traced."""

import contextlib
import functools
from collections.abc import Iterator

import flax.linen as nn
import jax
import jax.numpy as jnp

from framesel_jax.core import masked
from framesel_jax.encoders import layers
from framesel_jax.encoders.attention import attend_to_all

# Tokens that are merged after each layer.
MERGED = 12


@contextlib.contextmanager
def _traced_anew(*patches) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for patch in patches:
            stack.enter_context(patch)
        jax.clear_caches()
        stack.callback(jax.clear_caches)
        yield


def _replacing(kind, function):
    """Runs `function(original, module, *arguments)` for each call of a module of this `kind`."""

    def intercept(call, arguments, keywords, context):
        applies = isinstance(context.module, kind) and context.method_name == "__call__"
        if applies and not context.module.is_initializing():
            return function(call, context.module, *arguments, **keywords)
        return call(*arguments, **keywords)

    return _traced_anew(nn.intercept_methods(intercept))


def narrow_residuals():
    """The residual stream in bfloat16."""

    def narrowed(call, block, x, mask):
        return call(x.astype(jnp.bfloat16), mask).astype(jnp.bfloat16)

    return _replacing(layers.PreNormBlock, narrowed)


def one_product_for_qkv():
    """Self-attention's three projections as one."""

    def attention(call, module, x, mask=None, memory=None):
        if memory is not None or mask is not None:
            return call(x, mask, memory)
        params, dims = module.variables["params"], module.dims
        three = params["q"], params["kv"]["k"], params["kv"]["v"]
        joined = jax.tree.map(lambda *parts: jnp.concatenate(parts), *three)
        linear = functools.partial(layers.Linear, precision=dims.precision, parent=None)
        qkv = linear(3 * dims.width, narrow=True).apply({"params": joined}, x)
        mixed = attend_to_all(*jnp.split(qkv, 3, axis=-1), dims)
        return linear(dims.width).apply({"params": params["out"]}, mixed)

    return _replacing(layers.Attention, attention)


def merged_tokens():
    """After each layer, the most alike pairs of tokens become their means (arXiv 2210.09461)."""

    def merge(x):
        a, b = x[::2], x[1::2]
        alike = masked.unit(a) @ masked.unit(b).T
        order = jnp.argsort(-alike.max(axis=1).at[0].set(-2))  # A class token stays, and first.
        gone, into = order[:MERGED], alike.argmax(axis=1)[order[:MERGED]]
        sizes = jnp.ones(len(b)).at[into].add(1)
        kept = a[jnp.sort(order[MERGED:])]
        return jnp.concatenate([kept, b.at[into].add(a[gone]) / sizes[:, None]])

    def block(call, module, x, mask):
        x = call(x, mask)
        return jax.vmap(merge)(x) if x.shape[1] > 4 * MERGED else x

    return _replacing(layers.PreNormBlock, block)


# Each with the precision that it is tried in. None is the default.
IDEAS = {
    "as it is": (contextlib.nullcontext, None),
    "bfloat16 residuals": (narrow_residuals, None),
    "one product for q, k and v": (one_product_for_qkv, None),
    "merged tokens": (merged_tokens, None),
    "float8": (contextlib.nullcontext, "float8"),
    "float16": (contextlib.nullcontext, "float16"),
}
