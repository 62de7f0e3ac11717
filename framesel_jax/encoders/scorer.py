"""`load_scorer`: a pretrained model that scores frames against queries."""

import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from framesel_jax.core import sharding
from framesel_jax.core.threads import in_parallel
from framesel_jax.encoders import architectures, devices
from framesel_jax.encoders.hub import Repository
from framesel_jax.encoders.network import Network, Tokens
from framesel_jax.encoders.preprocess import Preprocess
from framesel_jax.encoders.text import QueryTokenizer
from framesel_jax.encoders.weights import Weights
from framesel_jax.errors import InputError

DTYPES = ("bfloat16", "float32")
REMEMBERED_QUERIES = 1024
# The share of the matrix-product rate that a whole run keeps up.
EFFICIENCY = 0.7


class Encoded(NamedTuple):
    """n frames' unit `features` [n, D] and `scores` [Q, n].

    The `pixels` and, for ITM models, the ViT `tokens` stay on the device as a filled batch.
    """

    features: np.ndarray
    scores: np.ndarray
    pixels: Any
    tokens: Any


class Scorer:
    """A SigLIP, CLIP, BLIP or BLIP-2 checkpoint. Each tower is read when it is first needed.

    Attributes:
      name: what it was loaded as.
      dtype: of the matrix products' operands.
      batch_size: frames encoded at once, over all local devices.
      preprocess: resizes a frame for this model.
      frame_flops: floating-point operations to encode one frame.
      identity: everything that decides a frame's embedding; the cache's key.
    """

    def __init__(self, name: str, dtype: str, batch_size: int | None, truncate: bool) -> None:
        self.name, self.dtype, self.truncate = name, dtype, truncate
        repository = Repository(name)
        self.architecture = architectures.from_config(repository.read_json("config.json"), name)
        self._weights = Weights(repository.weight_files(), self.architecture, name)
        self._tokenizer = QueryTokenizer(repository, self.architecture)
        processor = repository.read_json("preprocessor_config.json", "processor_config.json")
        processor = processor.get("image_processor", processor)
        self.preprocess = Preprocess.from_config(processor, self.architecture)
        self.identity = f"{repository.revision()} {self.preprocess} {dtype}"
        count = jax.local_device_count()
        each = (
            -(-batch_size // count) if batch_size else devices.frames_per_device(self.architecture)
        )
        self.batch_size = each * count
        self.frame_flops = devices.frame_flops(self.architecture)
        self._params: dict[str, Any] = {}
        self._prepared: dict[str, Any] = {}

    def __repr__(self) -> str:
        return f"<Scorer {self.name} ({self.dtype})>"

    @property
    def is_dual(self) -> bool:
        """Whether scores are cosines of embeddings, rather than match probabilities."""
        return self.architecture.is_dual

    def score(self, images: Iterable[Any], queries: str | Sequence[str]) -> np.ndarray:
        """[Q, n] cosines or match probabilities of uint8 [H, W, 3] or PIL `images`."""
        queries = [queries] if isinstance(queries, str) else list(queries)
        batches = self.encode(map(self.preprocess.resize, images), queries)
        empty = np.zeros((len(queries), 0), np.float32)
        return np.concatenate([empty, *(batch.scores for batch in batches)], axis=1)

    def embed(self, images: Iterable[Any]) -> np.ndarray:
        """[n, D] unit features of one or more `images`."""
        batches = self.encode(map(self.preprocess.resize, images), [])
        return np.concatenate([batch.features for batch in batches])

    def network(self, *parts: str) -> Network:
        """The model as a pytree on the devices, with all of its parts or only those named."""
        parts = parts or ("vision", "memory", "text")
        for part in set(parts) - self._params.keys():
            self._params[part] = sharding.replicate(self._weights.load(part, jnp.dtype(self.dtype)))
        return Network(self.architecture, self.preprocess, {p: self._params[p] for p in parts})

    def tokenize(self, queries: str | Sequence[str]) -> Tokens:
        """Queries in the form that `Network.score` and `score_and_select` take."""
        queries = [queries] if isinstance(queries, str) else queries
        windows = [self._tokenizer.windows(query, self.truncate) for query in queries]
        ids, mask = self._tokenizer.pad(list(itertools.chain(*windows)))
        counts = np.array([len(each) for each in windows])
        share = np.repeat(np.diag(1 / counts), counts, axis=1).astype(np.float32)
        return Tokens(self._weights.words(ids), mask, share)

    def check(self, queries: Sequence[str]) -> None:
        """Refuses a query that this model cannot read, without running it."""
        for query in queries:
            self._tokenizer.windows(query)

    def prepare(self, queries: Sequence[str]) -> list[Any]:
        """Each query's mean text embedding, or its tokens for an ITM model."""
        known = self._prepared
        if len(known) > REMEMBERED_QUERIES:
            known = self._prepared = {}
        for query in queries:
            if query not in known:
                tokens = self.tokenize(query)
                known[query] = self._embed_text(tokens) if self.is_dual else tokens
        return [known[query] for query in queries]

    def _embed_text(self, tokens: Tokens) -> np.ndarray:
        windows = zip(tokens.words, tokens.mask, strict=True)
        return np.mean([_read(self.network("text"), *window) for window in windows], axis=0)

    def compare(self, features: np.ndarray, queries: Sequence[str]) -> np.ndarray:
        """Dual encoders: [Q, n] cosines of `features` [n, D]."""
        texts = np.array(self.prepare(queries), np.float32).reshape(len(queries), features.shape[1])
        # Unlike BLAS, einsum rounds a pair the same way whatever lies beside it.
        return np.asarray(np.einsum("qd,nd->qn", texts, features))

    def match(self, tokens: Any, queries: Sequence[str]) -> np.ndarray:
        """ITM models: [Q, B] probabilities from one whole batch of ViT `tokens` [B, T, V]."""
        scores = np.zeros((len(queries), len(tokens)), np.float32)
        if queries:
            memory, text = (
                _remember(self.network("memory"), sharding.split(tokens)),
                self.network("text"),
            )
            for row, query in zip(scores, self.prepare(queries), strict=True):
                windows = zip(query.words, query.mask, strict=True)
                row[:] = np.mean([_match(text, *window, memory) for window in windows], axis=0)
        return scores

    def fill_batch(self, rows: Sequence[np.ndarray]) -> np.ndarray:
        """Stacks `rows`, repeating the last up to `batch_size`: one shape, so one compilation."""
        return np.stack([*rows, *[rows[-1]] * (self.batch_size - len(rows))])

    def encode(self, frames: Iterable[np.ndarray], queries: Sequence[str]) -> Iterator[Encoded]:
        """Encodes already resized `frames` in batches, each frame once for all the `queries`."""
        frames = iter(frames)
        batches = iter(lambda: list(itertools.islice(frames, self.batch_size)), [])
        # Threads share the towers, so those are loaded first.
        self.prepare(queries)
        network = self.network("vision") if self.is_dual else self.network()
        vision = network.replace(params={"vision": network.params["vision"]})

        def run(batch: list[np.ndarray]) -> Encoded:
            pixels = sharding.split(self.fill_batch(batch))
            features, tokens = _see(vision, pixels)
            features = np.asarray(features)[: len(batch)]
            scores = (
                self.compare(features, queries) if self.is_dual else self.match(tokens, queries)
            )
            return Encoded(features, scores[:, : len(batch)], pixels, tokens)

        # A second batch keeps the device busy during the first one's transfers and serial steps.
        return in_parallel(run, batches, workers=2)

    def expected_seconds(self, frames: int) -> float:
        """A rough time to encode `frames`, from this device's measured matrix-product rate."""
        rate = devices.matmul_rate(self.dtype) * jax.local_device_count()
        return frames * self.frame_flops / (EFFICIENCY * rate)

    def relevance(self, scores: np.ndarray, calibration: str) -> np.ndarray:
        """One video's raw `scores` [N] on the scale that selectors expect.

        Match probabilities stay as they are. Cosines are min-max scaled, or with the "paper"
        calibration go through SigLIP's sigmoid or stay raw for CLIP.
        """
        if self.is_dual and calibration == "minmax":
            return np.asarray((scores - scores.min()) / (np.ptp(scores) or 1))
        if self.architecture.family != "siglip":
            return scores
        scale, bias = (self._weights.read(name).item() for name in ("logit_scale", "logit_bias"))
        return np.asarray(1 / (1 + np.exp(-(np.exp(scale) * scores + bias))), np.float32)


_read = jax.jit(Network.read)


@jax.jit
def _see(network: Network, frames: Any) -> Any:
    return sharding.on_each_device(Network.see, network, frames)


@jax.jit
def _remember(network: Network, tokens: Any) -> Any:
    return sharding.on_each_device(Network.remember, network, tokens)


@jax.jit
def _match(network: Network, words: Any, mask: Any, memory: Any) -> Any:
    def run(shared: Any, memory: Any) -> Any:
        network, words, mask = shared
        return network.match(words, mask, memory)

    return sharding.on_each_device(run, (network, words, mask), memory)


def load_scorer(
    name: str | os.PathLike[str] = "siglip2",
    dtype: str | None = None,
    *,
    batch_size: int | None = None,
    truncate: bool = False,
) -> Scorer:
    """Loads a scorer, downloading it on first use.

    Args:
      name: "siglip2", "siglip", "blip2", "blip2-coco", "blip", "clip", a hub id or a folder.
      dtype: "bfloat16" or "float32"; by default the first, where the hardware has it.
      batch_size: frames encoded at once; by default fitted to the device.
      truncate: cut a long query to the text window, as the papers do, instead of averaging windows.
    """
    dtype = (
        devices.default_dtype()
        if dtype in (None, "auto")
        else getattr(dtype, "__name__", str(dtype))
    )
    if dtype not in DTYPES:
        raise InputError(f"unknown dtype {dtype!r}; choose from {', '.join(DTYPES)}")
    if batch_size is not None and batch_size < 1:
        raise InputError(f"batch_size must be at least 1, got {batch_size}")
    return Scorer(os.fspath(name), dtype, batch_size, truncate)
