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

# The number of image tokens in one device's batch: enough to fill its matrix units, and few enough
# to stay in cache.
CPU_TOKENS, ACCELERATOR_TOKENS = 800, 32_768
# A generous bound on the memory of one token's activations, including the keys and values of
# cross-attention.
BYTES_PER_TOKEN = 256 * 1024
# The multiples that an accelerator's batch size is rounded to. cuBLAS takes rows in multiples of 8,
# or of 16 in float8. For any other number XLA pads around each product, and can then fuse nothing
# into it.
ALIGNED_FRAMES = (16, 8)
# The `compiler_options` for a `jax.jit` that encodes frames. By default XLA uses only half of an
# AVX-512 register, and on a GPU prefers its Triton matrix products, into which it fuses no bias or
# GELU.
COMPILER_OPTIONS = {"xla_cpu_prefer_vector_width": 512, "xla_gpu_enable_triton_gemm": False}


def frames_per_device(architecture: Architecture) -> int:
    """Returns the default number of frames in one device's batch for the image encoder.

    It follows from the number of patches in a frame and from the device's kind and memory.
    """
    device = hardware.current()
    if not device.accelerator:
        return max(1, min(CPU_TOKENS // architecture.image_tokens, 16))
    tokens = min(ACCELERATOR_TOKENS, device.memory // 4 // BYTES_PER_TOKEN)
    frames = max(1, min(tokens // architecture.image_tokens, 512))
    return frames - frames % _alignment(frames)


def _alignment(frames: int) -> int:
    """Returns the number that the size of a batch of about `frames` should be a multiple of.

    On an accelerator, whose matrix products are fastest at such sizes, it is the larger of 16 and 8
    that does not exceed `frames`. Otherwise it is 1.
    """
    sizes = ALIGNED_FRAMES if hardware.current().accelerator else ()
    return next((size for size in sizes if size <= frames), 1)


def _chunk_size(count: int, most: int) -> int:
    """Returns how many frames to encode at a time, up to `most`, for `count` frames in all.

    Of the batch sizes that suit the device, it takes the one with the least estimated cost, which
    counts the padding of the last batch and an overhead for each batch.
    """
    step = _alignment(min(count, most))
    # Starting a chunk is taken to cost as much as encoding `step` frames.
    return min(range(step, most + 1, step), key=lambda size: -(-count // size) * (size + step))


class Tokens(PyTree):
    """Q tokenised queries, split into a total of W windows of L tokens.

    A query has several windows if it is longer than the text encoder can read at once.

    Attributes:
      words: [W, L, D] the tokens' word embeddings, which are looked up on the host.
      mask: [W, L] bool, true for real tokens and false for padding.
      share: [Q, W] each window's weight in each query's score. Each row sums to 1.
    """

    words: Values
    mask: Values
    share: Values


class Network(PyTree):
    """An image-text model and its weights, as a pytree.

    Pass it to a jitted function as an argument, so that the weights are not compiled in as
    constants.

    `score` runs `encode_images`, `cross_keys_values`, `encode_text` and `compare` as one program. A
    scorer calls them separately, so that it can cache the intermediate results.

    Attributes:
      architecture: the model's sizes and precision.
      preprocess: how frames are resized and normalised.
      params: the weights of the parts "vision", "text" and, for matching (ITM) models, "memory".
    """

    architecture: Architecture
    preprocess: Preprocess
    params: dict[str, Any]

    def encode_images(self, frames: Array) -> tuple[Array, Array]:
        """Runs the image encoder on uint8 frames [B, H, W, 3], and returns two arrays.

        The first is the frames' features [B, D], of unit length. The second is what scoring against
        a text starts from: the features again for SigLIP or CLIP, and the ViT's output tokens for
        BLIP or BLIP-2.
        """
        raise NotImplementedError

    def cross_keys_values(self, encoded: Array) -> Any:
        """Prepares frames for `compare`, doing once the computation that all queries share.

        `encoded` is the second result of `encode_images`. For BLIP or BLIP-2 it is the ViT's
        tokens, and this returns the keys and values that the text encoder attends to. For SigLIP or
        CLIP it is the frames' features, which are returned as they are.
        """
        return encoded

    def encode_text(self, tokens: Tokens) -> Any:
        """Prepares tokenised queries for `compare`, doing once the computation that frames share.

        For SigLIP or CLIP, it returns the queries' embeddings [Q, D]. For BLIP or BLIP-2, whose
        text encoder needs the frame, it returns `tokens` as they are.
        """
        return tokens

    def compare(self, memory: Any, text: Any) -> Array:
        """Returns how well each of Q queries matches each of B frames, as scores [Q, B].

        `memory` is the frames as `cross_keys_values` prepared them, and `text` is the queries as
        `encode_text` prepared them. A score is a cosine for SigLIP or CLIP, and a match probability
        for BLIP or BLIP-2.
        """
        raise NotImplementedError

    def score(self, frames: Array, tokens: Tokens, chunk: int) -> tuple[Array, Array]:
        """Returns the scores [Q, N] and features [N, D] of uint8 frames [N, H, W, 3].

        At most `chunk` frames are encoded at a time.

        `tokens` holds the Q tokenised queries that the frames are scored against.
        """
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
    """A dual encoder, SigLIP or CLIP. A score is the cosine of an image and a text embedding."""

    def encode_images(self, frames: Array) -> tuple[Array, Array]:
        features = masked.unit(self._apply("vision", self.preprocess.normalise(frames)))
        return features, features

    def encode_text(self, tokens: Tokens) -> Array:
        return jnp.dot(
            tokens.share, self.encode_windows(tokens.words, tokens.mask), precision=masked.EXACT
        )

    def encode_windows(self, words: Values, mask: Values) -> Array:
        """Returns unit-length embeddings [W, D] of W windows of text.

        A window is a query, or a piece of a long one, that fits the text encoder. `words` [W, L, D]
        are its tokens' word embeddings, and `mask` [W, L] is false for padding.
        """
        return masked.unit(jax.vmap(functools.partial(self._apply, "text"))(words, mask))

    def compare(self, memory: Any, text: Any) -> Array:
        # NumPy arrays stay on the host, where any number of frames needs no compilation. Unlike
        # BLAS, einsum gives a query and a frame the same score whatever else is in the batch.
        with jax.default_matmul_precision("highest"):
            return memory.__array_namespace__().einsum("qd,nd->qn", text, memory)


class MatchingNetwork(Network):
    """An image-text matching (ITM) model, BLIP or BLIP-2. A score is a match probability.

    The text encoder attends to the ViT's tokens, so it runs for every pair of query and frame.
    """

    def encode_images(self, frames: Array) -> tuple[Array, Array]:
        tokens = self._apply("vision", self.preprocess.normalise(frames))
        # The next product rounds its input this way anyway, and 16 bits halve the tokens' cache.
        rounded = tokens.astype(self.architecture.vision.precision.floats)
        return masked.unit(tokens[:, 0]), rounded

    def cross_keys_values(self, encoded: Array) -> Any:
        return self._apply("memory", encoded)

    def compare(self, memory: Any, text: Tokens) -> Array:
        windows = jax.lax.map(
            lambda each: self._apply("text", *each, memory), (text.words, text.mask)
        )
        return jnp.dot(text.share, windows, precision=masked.EXACT)
