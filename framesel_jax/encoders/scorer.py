"""A pretrained model that scores frames against queries. Importing it imports no Flax."""

import dataclasses
import functools
import itertools
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from framesel_jax.core import sharding
from framesel_jax.core.padding import fill_batch
from framesel_jax.encoders import families
from framesel_jax.encoders import network as networks
from framesel_jax.encoders.hub import Repository
from framesel_jax.encoders.network import Network, Tokens
from framesel_jax.encoders.precision import Precision
from framesel_jax.encoders.preprocess import Preprocess
from framesel_jax.encoders.prompts import Prompt, PromptLike, as_prompts
from framesel_jax.encoders.text import QueryTokenizer
from framesel_jax.encoders.weights import Checkpoint, nested
from framesel_jax.support import hardware
from framesel_jax.support.errors import InputError, check_query
from framesel_jax.support.startup_cache import NOTHING_KEPT, StartupCache
from framesel_jax.support.threads import in_parallel

# The models that were measured to keep their fidelity in int8.
CHECKED_IN_INT8 = {"google/siglip2-base-patch16-224"}
REMEMBERED_QUERIES = 1024
# The number of text windows in one batch. A fixed shape needs only one compiled program, and gives
# a text the same embedding whatever else is in the batch.
CPU_WINDOWS, ACCELERATOR_WINDOWS = 2, 64
# A second batch keeps the device busy during the first one's transfers and serial steps.
BATCHES_IN_FLIGHT = 2


class LoadOptions(NamedTuple):
    """The options with which a scorer is loaded.

    `dtype` names its number format, and `batch_size` is the number of frames encoded at once; None
    fits either to the hardware. `truncate` cuts off a query that is too long for the text encoder,
    instead of scoring it in pieces. `startup` is a disk cache of compiled programs and text encoder
    weights, which makes later commands start faster.
    """

    dtype: str | None = None
    batch_size: int | None = None
    truncate: bool = False
    startup: StartupCache = NOTHING_KEPT


class PretrainedScorer:
    """A pretrained image-text model of any supported family, which scores frames against queries.

    The weights of each encoder are read when they are first needed. A scorer is pickled as its name
    and options, so it can be sent to a spawned worker.

    Attributes:
      name: the name or folder that it was loaded by.
      identity: a text that covers everything that affects a frame's embedding. It is the key under
        which embeddings are cached.
      head_identity: a text that covers anything else that affects the scores, such as a trained
        head.
      dtype: the name of its `precision`.
      batch_size: the number of frames that are encoded at once, over all local devices.
      preprocess: how frames become the model's input. `resize` is its first step.
      is_dual: whether scores are cosines of embeddings, rather than match probabilities.
    """

    head_identity = ""

    def __init__(self, name: str, options: LoadOptions) -> None:
        repository = Repository(name)
        self.name = name
        self.address = repository.address
        self.options = options
        checked = repository.name in CHECKED_IN_INT8
        self.precision = Precision.choose(options.dtype, hardware.current(), checked)
        self.dtype = self.precision.name
        self.truncate = options.truncate
        sizes = families.from_config(repository.read_json("config.json"), name)
        self.architecture = sizes.with_precision(self.precision)
        self._tokenizer = QueryTokenizer(repository, self.architecture)
        processor = repository.read_json("preprocessor_config.json", "processor_config.json")
        processor = processor.get("image_processor", processor)
        self.preprocess = Preprocess.from_config(processor, self.architecture)
        self.resize = self.preprocess.resize
        self.is_dual = self.architecture.is_dual
        # The weights come last, so that a fault in a small file shows before a long download.
        self._checkpoint = Checkpoint(repository.weight_files(), self.architecture, name)
        self._text_key = ("text", repository.revision(), self.precision)
        if not options.startup.has(*self._text_key):
            self._checkpoint.check()
        self.identity = f"{repository.revision()} {self.preprocess} {self.precision.identity}"
        devices = jax.local_device_count()
        fitted = networks.frames_per_device(self.architecture)
        per_device = -(-options.batch_size // devices) if options.batch_size else fitted
        self.batch_size = devices * per_device
        self._params: dict[str, Any] = {}
        self._replicated: dict[str, Any] = {}
        self._loading = {part: threading.Lock() for part in ("vision", "memory", "text")}
        self._encoded_queries: dict[str, Any] = {}

    def __repr__(self) -> str:
        return f"<Scorer {self.name} ({self.dtype})>"

    def __reduce__(self) -> tuple[Any, ...]:
        return PretrainedScorer, (self.address, self.options), {"name": self.name}

    def score(
        self, images: Iterable[Any], queries: PromptLike | Iterable[PromptLike]
    ) -> np.ndarray:
        """Returns the scores [Q, n] of n `images` for Q `queries`.

        Each image is a PIL image or a uint8 array [H, W, 3]. Scores are cosines for a dual encoder,
        and otherwise match probabilities.
        """
        texts = self.encode_queries(queries)
        parts = [np.zeros((len(texts), 0), np.float32)]
        for features, encoded in self._batches(images):
            parts.append(self.compare(encoded, texts)[:, : len(features)])
        return np.concatenate(parts, axis=1)

    def embed(self, images: Iterable[Any]) -> np.ndarray:
        """Returns the features [n, D], of unit length, of one or more `images`."""
        return np.concatenate([features for features, _ in self._batches(images)])

    def _batches(self, images: Iterable[Any]) -> Iterator[tuple[np.ndarray, Any]]:
        """Resizes `images` and runs the image encoder on them, a batch at a time.

        For each batch it yields the unit-length features [n, D], and the encoding that `compare`
        scores against queries.
        """
        frames = map(self.resize, images)
        batches = iter(lambda: list(itertools.islice(frames, self.batch_size)), [])
        return in_parallel(
            hardware.with_assumed_hardware(self.encode_images), batches, BATCHES_IN_FLIGHT
        )

    def network(self, *parts: str) -> Network:
        """Returns the model and its weights as a pytree, for use in your own JAX code.

        `parts` limits the weights to some of "vision" (the image encoder), "text" (the text
        encoder) and "memory" (BLIP's and BLIP-2's projections of a frame for cross-attention). By
        default it has all of them.

        The arrays are committed to no device, so they can go into any `jit` and onto any mesh. To
        keep it differentiable, the network is quantised only if `dtype` was explicitly "int8" or
        "float8".
        """
        if self.precision.quantised and self.options.dtype in (None, "auto"):
            return self._unquantised.network(*parts)
        return self._as_network({part: self._weights(part) for part in parts or self._loading})

    @functools.cached_property
    def _unquantised(self) -> "PretrainedScorer":
        return PretrainedScorer(self.address, self.options._replace(dtype="unquantised"))

    def _network(self, part: str) -> Network:
        """Returns a `Network` with the weights of one component, copied to each local device.

        `part` names the component: "vision", "text" or "memory" (the cross-attention projections).
        """
        if part not in self._replicated:
            self._replicated[part] = sharding.replicate(self._weights(part))
        return self._as_network({part: self._replicated[part]})

    def _as_network(self, params: dict[str, Any]) -> Network:
        hardware.current()  # In a forked process, this refuses before anything can hang.
        kind = networks.DualNetwork if self.is_dual else networks.MatchingNetwork
        return kind(self.architecture, self.preprocess, params)

    def _weights(self, part: str) -> Any:
        """Returns the parameters of one component of the model, loading them on first use.

        `part` names the component: "vision", "text" or "memory" (the cross-attention projections).
        """
        hardware.current()
        # The caller may be inside a trace, and the weights must not be stored as its tracers.
        with self._loading[part], jax.ensure_compile_time_eval():
            if part not in self._params:
                self._params[part] = jax.device_put(nested(self._load(part)), may_alias=True)
        return self._params[part]

    def _load(self, part: str) -> Mapping[str, np.ndarray]:
        load = functools.partial(self._checkpoint.load, part)
        # A new question about a cached video needs only these weights, so they must load quickly.
        if part == "text" and self.is_dual:
            return self.options.startup.arrays(load, *self._text_key)
        return load()

    def tokenize(self, queries: PromptLike | Iterable[PromptLike]) -> Tokens:
        """Tokenises text `queries`, and returns their word embeddings and masks as `Tokens`.

        That is the form that `Network.score` and `score_and_select` take. A query that is too long
        for the text encoder is split into pieces, unless the scorer was loaded with `truncate`.
        """
        texts = map(check_query, as_prompts(queries))
        windows = [self._tokenizer.windows(text, self.truncate) for text in texts]
        ids, mask = self._tokenizer.pad(list(itertools.chain(*windows)))
        counts = np.array([len(each) for each in windows])
        share = np.repeat(np.diag(1 / counts), counts, axis=1).astype(np.float32)
        return Tokens(self._checkpoint.words(ids), mask, share)

    def check(self, query: Prompt) -> None:
        """Raises `InputError` if the model cannot score frames against `query`, without running it.

        That is so for a text that gives no tokens, and for an image unless the model is a dual
        encoder such as SigLIP or CLIP.
        """
        if isinstance(query, str):
            self._tokenizer.windows(query)
        elif not self.is_dual:
            raise InputError(
                f"an image as the query needs a dual encoder such as siglip2, not {self.name}"
            )

    def encode_queries(self, queries: PromptLike | Iterable[PromptLike]) -> list[Any]:
        """Encodes text or image `queries`, and returns a list that `compare` scores frames against.

        Each item is an embedding [1, D] for SigLIP or CLIP, and `Tokens` for BLIP or BLIP-2. The
        results for recent texts are kept in memory and reused.
        """
        prompts = as_prompts(queries)
        known = {text: self._encoded_queries.get(text) for text in prompts if isinstance(text, str)}
        new = [text for text, found in known.items() if found is None]
        if self.is_dual:
            for start in range(0, len(new), ACCELERATOR_WINDOWS):
                part = new[start : start + ACCELERATOR_WINDOWS]
                known |= zip(part, self._embed_texts(self.tokenize(part))[:, None], strict=True)
        else:
            known |= {text: self.tokenize(text) for text in new}
        kept = self._encoded_queries if len(self._encoded_queries) < REMEMBERED_QUERIES else {}
        self._encoded_queries = kept | known
        return [
            known[each] if isinstance(each, str) else self._embed_image(each) for each in prompts
        ]

    def _embed_image(self, image: Prompt) -> np.ndarray:
        self.check(image)
        return self.embed([image])

    def _embed_texts(self, tokens: Tokens) -> np.ndarray:
        """Runs the text encoder on Q tokenised queries, and returns their embeddings [Q, D].

        A long query that was split into pieces gets the mean of the pieces' embeddings.
        """
        size = ACCELERATOR_WINDOWS if hardware.current().accelerator else CPU_WINDOWS
        encode = self.options.startup.jit(_encode_windows)
        found = []
        for start in range(0, len(tokens.words), size):
            parts = (list(each[start : start + size]) for each in (tokens.words, tokens.mask))
            found.append(encode(self._network("text"), *(fill_batch(part, size) for part in parts)))
        windows = np.concatenate(found)[: len(tokens.words)]
        return np.stack([windows[share > 0].mean(axis=0) for share in np.asarray(tokens.share)])

    def prepare_vision(self) -> None:
        """Loads and compiles the image encoder now, so that the first frames need not wait for it.

        It does nothing if the image encoder's weights are already loaded.
        """
        if "vision" not in self._params:
            side = self.preprocess.size
            batch = sharding.split(np.zeros((self.batch_size, side, side, 3), np.uint8))
            _encode_images.lower(self._network("vision"), batch).compile()

    def encode_images(self, frames: Sequence[np.ndarray]) -> tuple[np.ndarray, Any]:
        """Runs the image encoder on n `frames` of the model's input size, at most `batch_size`.

        Returns their features [n, D], of unit length, and the encoding that `compare` scores
        against queries. For SigLIP or CLIP that is the features again. For BLIP or BLIP-2 it is the
        ViT's tokens, padded to a whole batch.
        """
        batch = sharding.split(fill_batch(frames, self.batch_size))
        features, tokens = _encode_images(self._network("vision"), batch)
        features = np.asarray(features)[: len(frames)]
        return features, features if self.is_dual else tokens

    def compare(self, encoded: Any, texts: Sequence[Any]) -> np.ndarray:
        """Returns how well each of Q encoded queries matches each frame of an encoded batch.

        `encoded` is the second result of `encode_images`, and `texts` is the result of
        `encode_queries`. The scores are cosines or match probabilities. Their shape is [Q,
        len(encoded)], so they include any frames that were added to pad the batch.
        """
        if not texts:
            return np.zeros((0, len(encoded)), np.float32)
        if self.is_dual:  # This step has no weights.
            return np.asarray(self._as_network({}).compare(encoded, np.concatenate(texts)))
        memory = _cross_keys_values(self._network("memory"), sharding.split(encoded))
        scores = [_compare(self._network("text"), memory, text) for text in texts]
        return np.concatenate(jax.device_get(scores), axis=1).T

    def paper_scale(self, scores: np.ndarray) -> np.ndarray:
        """Converts this model's `scores` to the scale that the WFS-SB authors' code selects from.

        SigLIP's cosines become its sigmoid probabilities. Other models' scores are unchanged.
        """
        return self.architecture.family.paper_scale(scores, self._checkpoint.read)


def _encode_windows(network: networks.DualNetwork, words: Any, mask: Any) -> Any:
    """Returns the embeddings [W, D] of W queries, or pieces of long ones, from the text encoder.

    `words` [W, L, D] are their word embeddings, and `mask` [W, L] is false for padding. On a CPU
    the layers are compiled as a loop, which loads faster: there, a question about a cached video
    waits longer for the compiled program to load than to run.
    """
    text = network.architecture.text._replace(looped=not hardware.current().accelerator)
    architecture = dataclasses.replace(network.architecture, text=text)
    return network.replace(architecture=architecture).encode_windows(words, mask)


@functools.partial(jax.jit, compiler_options=networks.COMPILER_OPTIONS)
def _encode_images(network: Network, frames: Any) -> Any:
    return sharding.on_each_device(type(network).encode_images, network, frames)


@jax.jit
def _cross_keys_values(network: Network, tokens: Any) -> Any:
    return sharding.on_each_device(type(network).cross_keys_values, network, tokens)


@jax.jit
def _compare(network: Network, memory: Any, text: Any) -> Any:
    def run(shared: tuple[Network, Any], memory: Any) -> Any:
        network, text = shared
        return network.compare(memory, text).T

    return sharding.on_each_device(run, (network, text), memory)
