"""The image-text matching (ITM) heads of BLIP and BLIP-2, and the BERT that they are built on.

The keys and values of cross-attention do not depend on the text, so `Memory` computes them once for
each frame and `Matcher` reuses them for every question.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from framesel_jax.encoders.architectures import Dims
from framesel_jax.encoders.layers import INIT, MLP, Attention, KeysValues, Linear, norm, run_layer
from framesel_jax.encoders.precision import Precision

KeyValue = tuple[Array, Array]


class Memory(nn.Module):
    """Computes the keys and values of cross-attention from the ViT's tokens [B, T, V].

    One text layer in `every` has cross-attention. The result maps the number of each such layer to
    its keys and values, both [B, T, D].
    """

    dims: Dims
    every: int

    @nn.compact
    def __call__(self, tokens: Array) -> dict[int, KeyValue]:
        layers = range(0, self.dims.depth, self.every)
        return {n: KeysValues(self.dims, name=f"layer{n}")(tokens) for n in layers}


class PostNormBlock(nn.Module):
    """One BERT layer, which also attends to a frame if given its keys and values as `memory`.

    In BLIP-2's Q-Former, the first `queries` tokens are learned queries. Only they attend to the
    frame, and they have an MLP of their own. With `queries` = 0, all tokens attend to it.
    """

    dims: Dims
    queries: int

    @nn.compact
    def __call__(self, x: Array, mask: Array, memory: KeyValue | None) -> Array:
        def residual(layer: nn.Module, x: Array, **options: object) -> Array:
            return norm(self.dims, f"{layer.name}_norm")(x + layer(x, **options))

        x = residual(Attention(self.dims, name="attention"), x, mask=mask)
        attending = x[:, : self.queries] if self.queries else x
        if memory is not None:
            attending = residual(Attention(self.dims, name="cross"), attending, memory=memory)
        if not self.queries:
            return residual(MLP(self.dims, name="mlp"), attending)
        attending = residual(MLP(self.dims, name="query_mlp"), attending)
        text = residual(MLP(self.dims, name="mlp"), x[:, self.queries :])
        return jnp.concatenate([attending, text], axis=1)


class Matcher(nn.Module):
    """BLIP's or BLIP-2's text encoder, which gives the probability that each frame matches a text.

    The result is [B], for B frames and one sequence of L tokens.

    It takes word embeddings [L, D], a `mask` [L] that is true for real tokens, and the frames' keys
    and values from `Memory`. BLIP-2 averages the logits of its `queries` learned tokens. BLIP has
    no such tokens, and uses the logits of the first text token.
    """

    dims: Dims
    window: int
    queries: int

    @nn.compact
    def __call__(self, words: Array, mask: Array, memory: dict[int, KeyValue]) -> Array:
        x = words + self.param("positions", INIT, (self.window, self.dims.width))[: len(words)]
        if self.queries:
            x = jnp.concatenate([self.param("queries", INIT, (self.queries, self.dims.width)), x])
            mask = jnp.pad(mask, (self.queries, 0), constant_values=True)
        x = jnp.broadcast_to(norm(self.dims, "initial_norm")(x), (len(memory[0][0]), *x.shape))
        block = PostNormBlock(self.dims, self.queries, parent=None)
        for number in range(self.dims.depth):
            x = run_layer(self, number, block, x, mask, memory.get(number))
        # Rounded logits would tie frames that the selectors must rank, so the head is float32.
        logits = Linear(2, Precision("float32"), name="head")(x[:, : max(self.queries, 1)])
        return jax.nn.softmax(logits.mean(axis=1))[:, 1]


class MeanPooled(nn.Module):
    """A text-only BERT that maps word embeddings [L, D] to the mean [D] of its output tokens.

    Only the tokens where `mask` [L] is true count.
    """

    dims: Dims
    window: int

    @nn.compact
    def __call__(self, words: Array, mask: Array) -> Array:
        x = words + self.param("positions", INIT, (self.window, self.dims.width))[: len(words)]
        # "kinds" are BERT's token type embeddings. A single sentence has type 0 throughout.
        x = norm(self.dims, "initial_norm")(x + self.param("kinds", INIT, (2, self.dims.width))[0])
        x = x[None]
        block = PostNormBlock(self.dims, 0, parent=None)
        for number in range(self.dims.depth):
            x = run_layer(self, number, block, x, mask, None)
        return jnp.mean(x[0], axis=0, where=mask[:, None])
