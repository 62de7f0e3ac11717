"""A model with its weights as a pytree, and the pure functions that run it."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from framesel_jax.core import masked
from framesel_jax.core.pytree import PyTree
from framesel_jax.encoders.architectures import Architecture
from framesel_jax.encoders.preprocess import Preprocess
from framesel_jax.support import hardware
from framesel_jax.support.arrays import Values

# Tokens in one device's batch: enough to fill its matrix units, few enough to stay in cache.
CPU_TOKENS, ACCELERATOR_TOKENS = 800, 32_768
# A generous bound on one token's live activations, cross-attention keys and values included.
BYTES_PER_TOKEN = 256 * 1024
# cuBLAS takes rows in multiples of 8, or of 16 in float8. For any other number XLA pads around each
# product, and can then fuse nothing into it.
ALIGNED_FRAMES = (16, 8)
# For the `compiler_options` of a `jax.jit` that encodes frames. Left to itself, XLA uses half of an
# AVX-512 register, and on a GPU prefers products of its own, into which it fuses no bias or GELU.
COMPILER_OPTIONS = {"xla_cpu_prefer_vector_width": 512, "xla_gpu_enable_triton_gemm": False}


def frames_per_device(architecture: Architecture) -> int:
    """Returns how many frames one device encodes at once."""
    device = hardware.current()
    if not device.accelerator:
        return max(1, min(CPU_TOKENS // architecture.image_tokens, 16))
    tokens = min(ACCELERATOR_TOKENS, device.memory // 4 // BYTES_PER_TOKEN)
    frames = max(1, min(tokens // architecture.image_tokens, 512))
    return frames - frames % _alignment(frames)


def _alignment(frames: int) -> int:
    """Returns the number that a batch of about so many frames should be a multiple of."""
    sizes = ALIGNED_FRAMES if hardware.current().accelerator else ()
    return next((size for size in sizes if size <= frames), 1)


def _chunk_size(count: int, most: int) -> int:
    """Returns the aligned size, up to `most`, that takes `count` frames with the least waste."""
    step = _alignment(min(count, most))
    # Starting a chunk is taken to cost as much as encoding `step` frames.
    return min(range(step, most + 1, step), key=lambda size: -(-count // size) * (size + step))


class Tokens(PyTree):
    """Tokenised queries: W windows that belong to Q queries.

    Attributes:
      words: [W, L, D] word embeddings, looked up on the host.
      mask: [W, L] bool, true for real tokens.
      share: [Q, W] each window's weight in each query's score.
    """

    words: Values
    mask: Values
    share: Values


class Network(PyTree):
    """Pass it to a jitted function as an argument, so that weights are not compiled in.

    `score` runs `encode_images`, `cross_keys_values`, `encode_text` and `compare` as one program.
    A scorer runs them apart, so that it can keep what lies between them.

    Attributes:
      architecture: the model's sizes and precision.
      preprocess: how frames become pixels.
      params: the weights of "vision", "text" and, for ITM models, "memory".
    """

    architecture: Architecture
    preprocess: Preprocess
    params: dict[str, Any]

    def encode_images(self, frames: Array) -> tuple[Array, Array]:
        """uint8 [B, H, W, 3] to unit features [B, D], and what `cross_keys_values` takes."""
        raise NotImplementedError

    def cross_keys_values(self, encoded: Array) -> Any:
        """The part of comparing that all queries share."""
        return encoded

    def encode_text(self, tokens: Tokens) -> Any:
        """The part of comparing that all frames share."""
        return tokens

    def compare(self, memory: Any, text: Any) -> Array:
        """[Q, B] scores."""
        raise NotImplementedError

    def score(self, frames: Array, tokens: Tokens, chunk: int) -> tuple[Array, Array]:
        """uint8 [N, H, W, 3] to scores [Q, N] and features [N, D], at most `chunk` at a time."""
        text = self.encode_text(tokens)

        @jax.checkpoint  # A gradient recomputes each chunk, so its memory is bounded too.
        def run(frames: Array) -> tuple[Array, Array]:
            features, encoded = self.encode_images(frames)
            return self.compare(self.cross_keys_values(encoded), text).T, features

        count = len(frames)
        chunk = _chunk_size(count, chunk)
        padded = jnp.pad(frames, ((0, -count % chunk), (0, 0), (0, 0), (0, 0)))
        outputs = jax.lax.map(run, padded.reshape(-1, chunk, *frames.shape[1:]))
        scores, features = (output.reshape(len(padded), -1)[:count] for output in outputs)
        return scores.T, features

    def _apply(self, part: str, *inputs: Any) -> Any:
        module = self.architecture.family.modules(self.architecture)[part]
        return module.apply({"params": self.params[part]}, *inputs)


class DualNetwork(Network):
    """SigLIP and CLIP: a score is the cosine of two embeddings."""

    def encode_images(self, frames: Array) -> tuple[Array, Array]:
        features = masked.unit(self._apply("vision", self.preprocess.normalise(frames)))
        return features, features

    def encode_text(self, tokens: Tokens) -> Array:
        return jnp.dot(
            tokens.share, self.encode_windows(tokens.words, tokens.mask), precision=masked.EXACT
        )

    def encode_windows(self, words: Values, mask: Values) -> Array:
        """[W, D] the unit embedding of each window."""
        return masked.unit(jax.vmap(functools.partial(self._apply, "text"))(words, mask))

    def compare(self, memory: Any, text: Any) -> Array:
        # NumPy arrays stay on the host, where any number of frames needs no compilation. Unlike
        # BLAS, einsum rounds a pair the same way whatever lies beside it.
        with jax.default_matmul_precision("highest"):
            return memory.__array_namespace__().einsum("qd,nd->qn", text, memory)


class MatchingNetwork(Network):
    """BLIP and BLIP-2: the text attends to the ViT's tokens, and a score is a probability."""

    def encode_images(self, frames: Array) -> tuple[Array, Array]:
        tokens = self._apply("vision", self.preprocess.normalise(frames))
        # The next product rounds its input this way anyway, and it halves cached tokens.
        narrow = tokens.astype(self.architecture.vision.precision.floats)
        return masked.unit(tokens[:, 0]), narrow

    def cross_keys_values(self, encoded: Array) -> Any:
        return self._apply("memory", encoded)

    def compare(self, memory: Any, text: Tokens) -> Array:
        windows = jax.lax.map(
            lambda each: self._apply("text", *each, memory), (text.words, text.mask)
        )
        return jnp.dot(text.share, windows, precision=masked.EXACT)
