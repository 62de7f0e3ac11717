"""The image-text matching heads of BLIP and BLIP-2, and BERT, which they are made of.

The keys and values of cross-attention do not depend on the text, so `Memory` computes them
once for each frame and `Matcher` reuses them for every question.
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
    """ViT tokens [B, T, V] to the keys and values of each layer that has cross-attention."""

    dims: Dims
    every: int

    @nn.compact
    def __call__(self, tokens: Array) -> dict[int, KeyValue]:
        layers = range(0, self.dims.depth, self.every)
        return {n: KeysValues(self.dims, name=f"layer{n}")(tokens) for n in layers}


class PostNormBlock(nn.Module):
    """A BERT block. With learned `queries` in front, only they see the image (the Q-Former)."""

    dims: Dims
    queries: int

    @nn.compact
    def __call__(self, x: Array, mask: Array, memory: KeyValue | None) -> Array:
        def residual(layer: nn.Module, x: Array, **options: object) -> Array:
            return norm(self.dims, f"{layer.name}_norm")(x + layer(x, **options))

        x = residual(Attention(self.dims, name="attention"), x, mask=mask)
        seeing = x[:, : self.queries] if self.queries else x
        if memory is not None:
            seeing = residual(Attention(self.dims, name="cross"), seeing, memory=memory)
        if not self.queries:
            return residual(MLP(self.dims, name="mlp"), seeing)
        seeing = residual(MLP(self.dims, name="query_mlp"), seeing)
        text = residual(MLP(self.dims, name="mlp"), x[:, self.queries :])
        return jnp.concatenate([seeing, text], axis=1)


class Matcher(nn.Module):
    """One window of word embeddings [L, D] and B frames' memory to match probabilities [B].

    BLIP-2 reads the mean of its `queries`; BLIP has none and reads the first token.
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
    """The same blocks with no picture: word embeddings [L, D] and their `mask` to a mean [D]."""

    dims: Dims
    window: int

    @nn.compact
    def __call__(self, words: Array, mask: Array) -> Array:
        x = words + self.param("positions", INIT, (self.window, self.dims.width))[: len(words)]
        x = norm(self.dims, "initial_norm")(x + self.param("kinds", INIT, (2, self.dims.width))[0])
        x, block = x[None], PostNormBlock(self.dims, 0, parent=None)
        for number in range(self.dims.depth):
            x = run_layer(self, number, block, x, mask, None)
        return jnp.mean(x[0], axis=0, where=mask[:, None])
