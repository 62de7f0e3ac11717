"""A model with its weights as a pytree, and the pure functions that run it."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from framesel_jax.core import masked
from framesel_jax.core.pytree import PyTree
from framesel_jax.encoders.architectures import Architecture
from framesel_jax.encoders.preprocess import Preprocess


class Tokens(PyTree):
    """Tokenised queries: W windows that belong to Q queries.

    Attributes:
      words: [W, L, D] word embeddings, looked up on the host.
      mask: [W, L] bool, true for real tokens.
      share: [Q, W] each window's weight in each query's score.
    """

    words: Any
    mask: Any
    share: Any


class Network(PyTree):
    """Pass it to a jitted function as an argument, so that weights are not compiled in.

    Attributes:
      architecture: the Flax modules.
      preprocess: how frames become pixels.
      params: the weights of "vision", "text" and, for ITM models, "memory".
    """

    architecture: Architecture
    preprocess: Preprocess
    params: dict[str, Any]

    def see(self, frames: Array) -> tuple[Array, Array | None]:
        """uint8 [B, H, W, 3] to unit features [B, D] and, for ITM models, ViT tokens [B, T, V]."""
        output = self._apply("vision", self.preprocess.normalise(frames))
        if self.architecture.is_dual:
            return masked.unit(output), None
        # The next product rounds its input this way anyway, and it halves cached tokens.
        return masked.unit(output[:, 0]), output.astype(
            self.params["vision"]["patches"]["weight"].dtype
        )

    def read(self, words: Array, mask: Array) -> Array:
        """Dual encoders: one window [L, D] to its unit embedding [E]."""
        return masked.unit(self._apply("text", words, mask))

    def remember(self, tokens: Array) -> Any:
        """ITM models: ViT tokens [B, T, V] to the keys and values that all queries share."""
        return self._apply("memory", tokens)

    def match(self, words: Array, mask: Array, memory: Any) -> Array:
        """ITM models: one window [L, D] to its match probability [B] with each frame."""
        return jnp.asarray(self._apply("text", words, mask, memory))

    def _apply(self, part: str, *inputs: Any) -> Any:
        return getattr(self.architecture, part).apply({"params": self.params[part]}, *inputs)

    def score(self, frames: Array, tokens: Tokens, chunk: int) -> tuple[Array, Array]:
        """uint8 [N, H, W, 3] to scores [Q, N] and features [N, D], `chunk` frames at a time."""
        windows = (tokens.words, tokens.mask)
        if self.architecture.is_dual:
            texts = jax.lax.map(lambda window: self.read(*window), windows)

        @jax.checkpoint  # A gradient recomputes each chunk, so its memory is bounded too.
        def run(frames: Array) -> tuple[Array, Array]:
            features, image_tokens = self.see(frames)
            if image_tokens is None:
                return jnp.dot(features, texts.T, precision=masked.EXACT), features
            memory = self.remember(image_tokens)
            return jax.lax.map(
                lambda window: self.match(window[0], window[1], memory), windows
            ).T, features

        count = len(frames)
        chunk = -(-count // -(-count // chunk))  # Even chunks waste the least on padding.
        padded = jnp.pad(frames, ((0, -count % chunk), (0, 0), (0, 0), (0, 0)))
        outputs = jax.lax.map(run, padded.reshape(-1, chunk, *frames.shape[1:]))
        scores, features = (output.reshape(len(padded), -1)[:count] for output in outputs)
        return jnp.dot(tokens.share, scores.T, precision=masked.EXACT), features
