"""`load_scorer`: a pretrained model that scores frames against queries."""

import functools
import itertools
import os
import threading
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from framesel_jax.core import hardware, sharding
from framesel_jax.core.padding import fill_batch
from framesel_jax.encoders import architectures, devices
from framesel_jax.encoders.hub import Repository
from framesel_jax.encoders.model import Model
from framesel_jax.encoders.network import DualNetwork, MatchingNetwork, Network, Tokens
from framesel_jax.encoders.preprocess import Preprocess
from framesel_jax.encoders.text import QueryTokenizer
from framesel_jax.encoders.weights import Weights
from framesel_jax.errors import check_batch_size, check_choice

DTYPES = ("bfloat16", "float32")
REMEMBERED_QUERIES = 256
# The share of the matrix-product rate that a whole run keeps up.
EFFICIENCY = 0.7
# Runs of this much arithmetic are announced with their expected time, on a CPU.
LONG_RUN_FLOPS = 1e13


class Scorer(Model):
    """A SigLIP, CLIP, BLIP or BLIP-2 checkpoint. Each tower is read when it is first needed.

    It pickles as its name and settings, so it can be sent to a spawned worker.

    Attributes:
      preprocess: how frames become the model's input.
      frame_flops: floating-point operations to encode one frame.
    """

    def __init__(self, name: str, dtype: str, batch_size: int | None, truncate: bool) -> None:
        self.name, self.dtype, self.truncate = name, dtype, truncate
        repository = Repository(name)
        self._arguments = (repository.address, dtype, batch_size, truncate)
        self.architecture = architectures.from_config(repository.read_json("config.json"), name)
        self._weights = Weights(repository.weight_files(), self.architecture, name)
        self._tokenizer = QueryTokenizer(repository, self.architecture)
        processor = repository.read_json("preprocessor_config.json", "processor_config.json")
        processor = processor.get("image_processor", processor)
        self.preprocess = Preprocess.from_config(processor, self.architecture)
        self.resize, self.is_dual = self.preprocess.resize, self.architecture.is_dual
        self.identity = f"{repository.revision()} {self.preprocess} {dtype}"
        count = jax.local_device_count()
        fitted = devices.frames_per_device(self.architecture, hardware.current())
        self.batch_size = count * (-(-batch_size // count) if batch_size else fitted)
        self.frame_flops = devices.frame_flops(self.architecture)
        self._params: dict[str, Any] = {}
        self._loading = {part: threading.Lock() for part in ("vision", "memory", "text")}
        self._read_once = functools.lru_cache(REMEMBERED_QUERIES)(self._read)

    def __repr__(self) -> str:
        return f"<Scorer {self.name} ({self.dtype})>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Scorer, self._arguments, {"name": self.name}

    def network(self, *parts: str) -> Network:
        """The model as a pytree on the devices, with all of its parts or only those named."""
        hardware.current()
        for part in parts or self._loading:
            with self._loading[part]:
                if part not in self._params:
                    loaded = self._weights.load(part, jnp.dtype(self.dtype))
                    self._params[part] = sharding.replicate(loaded)
        return self._holding({part: self._params[part] for part in parts or self._loading})

    def _holding(self, params: dict[str, Any]) -> Network:
        kind = DualNetwork if self.is_dual else MatchingNetwork
        return kind(self.architecture, self.preprocess, params)

    def tokenize(self, queries: str | Sequence[str]) -> Tokens:
        """Queries in the form that `Network.score` and `score_and_select` take."""
        queries = [queries] if isinstance(queries, str) else queries
        windows = [self._tokenizer.windows(query, self.truncate) for query in queries]
        ids, mask = self._tokenizer.pad(list(itertools.chain(*windows)))
        counts = np.array([len(each) for each in windows])
        share = np.repeat(np.diag(1 / counts), counts, axis=1).astype(np.float32)
        return Tokens(self._weights.words(ids), mask, share)

    def check(self, queries: Sequence[str]) -> None:
        for query in queries:
            self._tokenizer.windows(query)

    def read(self, query: str) -> Any:
        return self._read_once(query)

    def _read(self, query: str) -> Any:
        return jax.device_get(_read(self.network("text"), self.tokenize(query)))

    def see(self, frames: Sequence[np.ndarray]) -> tuple[np.ndarray, Any]:
        network = self.network("vision")
        features, seen = _see(network, sharding.split(fill_batch(frames, self.batch_size)))
        features = np.asarray(features)[: len(frames)]
        return features, features if self.is_dual else seen

    def compare(self, seen: Any, texts: Sequence[Any]) -> np.ndarray:
        if not texts:
            return np.zeros((0, len(seen)), np.float32)
        if self.is_dual:  # This step has no weights.
            return np.asarray(self._holding({}).compare(seen, np.concatenate(texts)))
        memory = _remember(self.network("memory"), sharding.split(seen))
        scores = [_compare(self.network("text"), memory, text) for text in texts]
        return np.concatenate(jax.device_get(scores), axis=1).T

    def paper_scale(self, scores: np.ndarray) -> np.ndarray:
        if self.architecture.family != "siglip":
            return scores
        scale, bias = (self._weights.read(name).item() for name in ("logit_scale", "logit_bias"))
        return np.asarray(1 / (1 + np.exp(-(np.exp(scale) * scores + bias))), np.float32)

    def expected_seconds(self, frames: int) -> float | None:
        if hardware.current().accelerator or frames * self.frame_flops < LONG_RUN_FLOPS:
            return None
        rate = devices.matmul_rate(self.dtype) * jax.local_device_count()
        return frames * self.frame_flops / (EFFICIENCY * rate)


@jax.jit
def _read(network: Network, tokens: Tokens) -> Any:
    return network.read(tokens)


@jax.jit
def _see(network: Network, frames: Any) -> Any:
    return sharding.on_each_device(type(network).see, network, frames)


@jax.jit
def _remember(network: Network, seen: Any) -> Any:
    return sharding.on_each_device(type(network).remember, network, seen)


@jax.jit
def _compare(network: Network, memory: Any, text: Any) -> Any:
    def run(shared: tuple[Network, Any], memory: Any) -> Any:
        network, text = shared
        return network.compare(memory, text).T

    return sharding.on_each_device(run, (network, text), memory)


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
    if dtype in (None, "auto"):
        dtype = "bfloat16" if hardware.current().bfloat16 else "float32"
    dtype = str(getattr(dtype, "__name__", dtype))
    check_choice("dtype", dtype, DTYPES)
    check_batch_size(batch_size, jax.local_device_count())
    return Scorer(os.fspath(name), dtype, batch_size, truncate)
