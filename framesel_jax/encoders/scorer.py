"""A pretrained model that scores frames against queries."""

import functools
import itertools
import threading
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np

from framesel_jax.core import hardware, sharding
from framesel_jax.core.padding import fill_batch
from framesel_jax.encoders import architectures, devices
from framesel_jax.encoders.hub import Repository
from framesel_jax.encoders.model import Model
from framesel_jax.encoders.network import DualNetwork, MatchingNetwork, Network, Tokens
from framesel_jax.encoders.precision import Precision
from framesel_jax.encoders.preprocess import Preprocess
from framesel_jax.encoders.text import QueryTokenizer
from framesel_jax.encoders.weights import Weights
from framesel_jax.errors import InputError
from framesel_jax.storage import kept
from framesel_jax.video.queries import ImageQuery

# The models that were measured to keep their fidelity in int8.
CHECKED_IN_INT8 = {"google/siglip2-base-patch16-224"}
REMEMBERED_QUERIES = 256


class Scorer(Model):
    """A SigLIP, CLIP, BLIP or BLIP-2 checkpoint. Each tower is read when it is first needed.

    It pickles as its name and settings, so it can be sent to a spawned worker.

    Attributes:
      dtype: the name of its precision.
      preprocess: how frames become the model's input.
      frame_flops: floating-point operations to encode one frame.
    """

    def __init__(self, name: str, dtype: object, batch_size: int | None, truncate: bool) -> None:
        self.name, self.truncate, repository = name, truncate, Repository(name)
        self.precision = Precision.choose(
            dtype, hardware.current(), repository.name in CHECKED_IN_INT8
        )
        self.dtype = self.precision.name
        self._arguments = (repository.address, dtype, batch_size, truncate)
        sizes = architectures.from_config(repository.read_json("config.json"), name)
        self.architecture = sizes.with_precision(self.precision)
        self._weights = Weights(repository.weight_files(), self.architecture, name)
        self._kept_text = kept.Arrays("text", repository.revision(), self.precision)
        if not self._kept_text.exists():
            self._weights.check()
        self._tokenizer = QueryTokenizer(repository, self.architecture)
        processor = repository.read_json("preprocessor_config.json", "processor_config.json")
        processor = processor.get("image_processor", processor)
        self.preprocess = Preprocess.from_config(processor, self.architecture)
        self.resize, self.is_dual = self.preprocess.resize, self.architecture.is_dual
        self.identity = f"{repository.revision()} {self.preprocess} {self.precision.identity}"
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
        """The model as a pytree on the devices, with all of its parts or only those named.

        It has gradients, so it is quantised only if the scorer's `dtype` asked for that by name.
        """
        if self.precision.quantised and self._arguments[1] in (None, "auto"):
            return self._unquantised.network(*parts)
        return self._network(*parts or self._loading)

    @functools.cached_property
    def _unquantised(self) -> "Scorer":
        return Scorer(self._arguments[0], "unquantised", *self._arguments[2:])

    def _network(self, *parts: str) -> Network:
        hardware.current()
        for part in parts:
            with self._loading[part]:
                if part not in self._params:
                    load = functools.partial(self._weights.load, part)
                    # A later question needs only a dual encoder's text side, and needs it at once.
                    flat = (
                        self._kept_text.get(load)
                        if (part, self.is_dual) == ("text", True)
                        else load()
                    )
                    self._params[part] = sharding.replicate(_nested(flat))
        return self._holding({part: self._params[part] for part in parts})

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
            if not isinstance(query, ImageQuery):
                self._tokenizer.windows(query)
            elif not self.is_dual:
                raise InputError(
                    f"an image as the query needs a dual encoder such as siglip2, not {self.name}"
                )

    def read(self, query: str) -> Any:
        return self._read_once(query)

    def _read(self, query: str) -> Any:
        if isinstance(query, ImageQuery):
            self.check([query])
            return self.embed([query.image])
        return jax.device_get(_read(self._network("text"), self.tokenize(query)))

    def see(self, frames: Sequence[np.ndarray]) -> tuple[np.ndarray, Any]:
        network = self._network("vision")
        features, seen = _see(network, sharding.split(fill_batch(frames, self.batch_size)))
        features = np.asarray(features)[: len(frames)]
        return features, features if self.is_dual else seen

    def compare(self, seen: Any, texts: Sequence[Any]) -> np.ndarray:
        if not texts:
            return np.zeros((0, len(seen)), np.float32)
        if self.is_dual:  # This step has no weights.
            return np.asarray(self._holding({}).compare(seen, np.concatenate(texts)))
        memory = _remember(self._network("memory"), sharding.split(seen))
        scores = [_compare(self._network("text"), memory, text) for text in texts]
        return np.concatenate(jax.device_get(scores), axis=1).T

    def paper_scale(self, scores: np.ndarray) -> np.ndarray:
        if self.architecture.family != "siglip":
            return scores
        scale, bias = (self._weights.read(name).item() for name in ("logit_scale", "logit_bias"))
        return np.asarray(1 / (1 + np.exp(-(np.exp(scale) * scores + bias))), np.float32)


def _nested(flat: Mapping[str, Any]) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for path, leaf in flat.items():
        *branches, name = path.split(".")
        functools.reduce(lambda node, branch: node.setdefault(branch, {}), branches, tree)[name] = (
            leaf
        )
    return tree


@kept.program
def _read(network: Network, tokens: Tokens) -> Any:
    return network.read(tokens)


@kept.program
def _see(network: Network, frames: Any) -> Any:
    return sharding.on_each_device(type(network).see, network, frames)


@kept.program
def _remember(network: Network, seen: Any) -> Any:
    return sharding.on_each_device(type(network).remember, network, seen)


@kept.program
def _compare(network: Network, memory: Any, text: Any) -> Any:
    def run(shared: tuple[Network, Any], memory: Any) -> Any:
        network, text = shared
        return network.compare(memory, text).T

    return sharding.on_each_device(run, (network, text), memory)
