"""A model with its weights as a pytree, and the pure functions that run it."""

from collections.abc import Callable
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

    Scoring is `compare(remember(see(frames)), read(tokens))`. `score` runs those steps as one
    program, and a `Scorer` runs them apart so that it can keep what lies between them.

    Attributes:
      architecture: the model's sizes and precision.
      preprocess: how frames become pixels.
      params: the weights of "vision", "text" and, for ITM models, "memory".
    """

    architecture: Architecture
    preprocess: Preprocess
    params: dict[str, Any]

    def see(self, frames: Array) -> tuple[Array, Array]:
        """uint8 [B, H, W, 3] to unit features [B, D], and what `remember` takes."""
        raise NotImplementedError

    def remember(self, seen: Array) -> Any:
        """The part of comparing that all queries share."""
        return seen

    def read(self, tokens: Tokens) -> Any:
        """The part of comparing that all frames share."""
        return tokens

    def compare(self, memory: Any, text: Any) -> Array:
        """[Q, B] scores."""
        raise NotImplementedError

    def score(self, frames: Array, tokens: Tokens, chunk: int) -> tuple[Array, Array]:
        """uint8 [N, H, W, 3] to scores [Q, N] and features [N, D], `chunk` frames at a time."""
        text = self.read(tokens)

        @jax.checkpoint  # A gradient recomputes each chunk, so its memory is bounded too.
        def run(frames: Array) -> tuple[Array, Array]:
            features, seen = self.see(frames)
            return self.compare(self.remember(seen), text).T, features

        count = len(frames)
        chunk = -(-count // -(-count // chunk))  # Even chunks waste the least on padding.
        padded = jnp.pad(frames, ((0, -count % chunk), (0, 0), (0, 0), (0, 0)))
        outputs = jax.lax.map(run, padded.reshape(-1, chunk, *frames.shape[1:]))
        scores, features = (output.reshape(len(padded), -1)[:count] for output in outputs)
        return scores.T, features

    def _apply(self, part: str, *inputs: Any) -> Any:
        from framesel_jax.encoders.modules import modules  # Late: a kept program needs no Flax.

        return modules(self.architecture)[part].apply({"params": self.params[part]}, *inputs)

    @staticmethod
    def _over_windows(function: Callable[[Array, Array], Array], tokens: Tokens) -> Array:
        """[Q, ...] the mean of `function(words, mask)` over each query's windows."""
        results = jax.lax.map(lambda window: function(*window), (tokens.words, tokens.mask))
        return jnp.dot(tokens.share, results, precision=masked.EXACT)


class DualNetwork(Network):
    """SigLIP and CLIP: a score is the cosine of two embeddings."""

    def see(self, frames: Array) -> tuple[Array, Array]:
        features = masked.unit(self._apply("vision", self.preprocess.normalise(frames)))
        return features, features

    def read(self, tokens: Tokens) -> Array:
        return self._over_windows(lambda *window: masked.unit(self._apply("text", *window)), tokens)

    def compare(self, memory: Any, text: Any) -> Array:
        # NumPy arrays stay on the host, where any number of frames needs no compilation. Unlike
        # BLAS, einsum rounds a pair the same way whatever lies beside it.
        with jax.default_matmul_precision("highest"):
            return memory.__array_namespace__().einsum("qd,nd->qn", text, memory)


class MatchingNetwork(Network):
    """BLIP and BLIP-2: the text attends to the ViT's tokens, and a score is a probability."""

    def see(self, frames: Array) -> tuple[Array, Array]:
        tokens = self._apply("vision", self.preprocess.normalise(frames))
        # The next product rounds its input this way anyway, and it halves cached tokens.
        narrow = tokens.astype(self.architecture.vision.precision.floats)
        return masked.unit(tokens[:, 0]), narrow

    def remember(self, seen: Array) -> Any:
        return self._apply("memory", seen)

    def compare(self, memory: Any, text: Tokens) -> Array:
        return self._over_windows(lambda *window: self._apply("text", *window, memory), text)
