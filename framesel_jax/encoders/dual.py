"""The Flax modules of SigLIP and CLIP, whose image and text embeddings are compared by cosine."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from framesel_jax.encoders.architectures import Dims
from framesel_jax.encoders.layers import (
    INIT,
    MLP,
    Attention,
    KeysValues,
    Linear,
    Transformer,
    ViT,
    norm,
)


class ProbedViT(nn.Module):
    """SigLIP's image encoder, which maps pixels [B, S, S, 3] to embeddings [B, D].

    The ViT's tokens are pooled by attention from one learned query, the probe.
    """

    dims: Dims
    patch: int

    @nn.compact
    def __call__(self, pixels: Array) -> Array:
        tokens = ViT(self.dims, self.patch, class_token=False, name="vit")(pixels)
        probe = self.param("probe", INIT, (self.dims.width,))
        probes = jnp.broadcast_to(probe, (len(pixels), 1, len(probe)))
        plain = self.dims._replace(precision=self.dims.precision.plain)
        memory = KeysValues(plain, name="pool_kv")(tokens)
        x = Attention(plain, name="pool")(probes, memory=memory)[:, 0]
        return x + MLP(plain, name="pool_mlp")(norm(self.dims, "pool_norm")(x))


class ProjectedViT(nn.Module):
    """CLIP's image encoder, which maps pixels [B, S, S, 3] to embeddings [B, E].

    The embedding is a linear projection of the ViT's class token.
    """

    dims: Dims
    patch: int
    embedding: int

    @nn.compact
    def __call__(self, pixels: Array) -> Array:
        tokens = ViT(self.dims, self.patch, initial_norm=True, name="vit")(pixels)
        projection = Linear(self.embedding, self.dims.precision.plain, False, name="projection")
        return projection(tokens[:, 0])


class TextTower(nn.Module):
    """The text encoder of CLIP and SigLIP, which embeds one sequence of L tokens.

    It maps word embeddings [L, D], and a `mask` [L] that is true for real tokens, to an embedding
    [E]. CLIP is `causal`, and takes its output at the last real token. SigLIP also attends to the
    padding, and takes its output at the last position.
    """

    dims: Dims
    window: int
    embedding: int
    causal: bool

    @nn.compact
    def __call__(self, words: Array, mask: Array) -> Array:
        x = words + self.param("positions", INIT, (self.window, self.dims.width))
        visible = jnp.tri(self.window, dtype=bool) if self.causal else None
        x = Transformer(self.dims, name="encoder")(x[None], visible)[0]
        pooled = norm(self.dims, "final_norm")(x[mask.sum() - 1 if self.causal else -1])
        plain, use_bias = self.dims.precision.plain, not self.causal
        return Linear(self.embedding, plain, use_bias, name="projection")(pooled)
