"""A small text encoder that gives similar embeddings to texts of similar meaning.

Importing this module does not import Flax.
"""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax import Array

from framesel_jax.core import masked
from framesel_jax.core.padding import fill_batch
from framesel_jax.encoders.architectures import Architecture
from framesel_jax.encoders.families.bert import Bert
from framesel_jax.encoders.hub import Repository
from framesel_jax.encoders.precision import Precision
from framesel_jax.encoders.text import QueryTokenizer
from framesel_jax.encoders.weights import Checkpoint, nested
from framesel_jax.support import hardware
from framesel_jax.support.errors import InputError, ModelError
from framesel_jax.support.startup_cache import NOTHING_KEPT, StartupCache
from framesel_jax.support.threads import in_parallel

# The (texts, tokens) shape of a batch of questions and of passages. A longer text is truncated.
QUESTIONS, PASSAGES = (1, 64), (8, 128)
MOST_CHARACTERS = 2000


class SentenceEncoder:
    """A text model that embeds questions and passages, so that they can be matched by meaning.

    It is a sentence-transformers BERT with mean pooling, named by its hub id or folder.

    Attributes:
      identity: a text that covers everything that affects an embedding, for cache keys.
      question: a function that returns one question's embedding [D], and remembers recent results.
    """

    def __init__(self, name: str, startup: StartupCache = NOTHING_KEPT) -> None:
        self._repository = repository = Repository(name)
        config, pooling = map(repository.read_json, ("config.json", "1_Pooling/config.json"))
        if config.get("model_type") != Bert.MODEL_TYPE or pooling.get("pooling_mode_cls_token"):
            raise ModelError(f"the sentence encoder {name} is not a BERT that pools by the mean")
        precision = Precision.choose("unquantised", hardware.current(), False)
        self._model = Bert().architecture({"text_config": config}, name).with_precision(precision)
        self._tokenizer = QueryTokenizer(repository, self._model)
        self._startup = startup
        self._checkpoint = Checkpoint(repository.weight_files(), self._model, name)
        self.identity = f"{repository.revision()} {precision.identity}"
        self.question = functools.lru_cache(1024)(self._question)

    def passages(self, texts: Sequence[str]) -> np.ndarray:
        """Returns the embeddings [n, D] of `texts`: unit vectors, or zeros for unreadable texts.

        A text is unreadable if it gives no tokens or is not valid Unicode.
        """
        size = PASSAGES[0]
        batches = (texts[start : start + size] for start in range(0, len(texts), size))
        embed = hardware.with_assumed_hardware(functools.partial(self._embed, shape=PASSAGES))
        empty = np.zeros((0, self._model.feature_width), np.float32)
        _ = self._params  # Loading the weights here keeps the threads from each loading them.
        return np.concatenate([empty, *in_parallel(embed, batches, 2)])

    def _question(self, text: str) -> np.ndarray:
        return np.asarray(self._embed([text], QUESTIONS)[0])

    def _embed(self, texts: Sequence[str], shape: tuple[int, int]) -> np.ndarray:
        """Returns the sentence embeddings [n, D] of n `texts`, which are encoded as one batch.

        `shape` is the number of texts that the batch is padded to, and the number of tokens that
        each text is padded or cut to. A text that cannot be tokenised gets zeros.
        """
        size, length = shape
        rows = [self._ids(text, length) for text in texts]
        ids = fill_batch([np.pad(row, (0, length - len(row))) for row in rows], size)
        lengths = fill_batch([np.array([max(len(row), 1)]) for row in rows], size)
        mask = np.arange(length) < lengths
        words = self._checkpoint.words(ids)
        found = np.asarray(self._startup.jit(_encode)(self._model, self._params, words, mask))
        return found[: len(rows)] * np.array([[len(row) > 0] for row in rows], np.float32)

    def _ids(self, text: str, length: int) -> np.ndarray:
        """Returns the token ids of `text`, cut to at most `length` but still with the end token.

        The array is empty if the text gives no tokens or is not valid Unicode.
        """
        try:
            ids = self._tokenizer.windows(text[:MOST_CHARACTERS])[0]
        except InputError:
            return np.zeros(0, np.int64)
        return np.array([*ids[:-1][: length - 1], ids[-1]])

    @functools.cached_property
    def _params(self) -> dict[str, Any]:
        def load() -> dict[str, np.ndarray]:
            self._checkpoint.check()
            return self._checkpoint.load("text")

        return jax.device_put(nested(self._startup.arrays(load, "sentences", self.identity)))


def _encode(model: Architecture, params: dict[str, Any], words: Array, mask: Array) -> Array:
    encode = functools.partial(model.family.modules(model)["text"].apply, {"params": params})
    return masked.unit(jax.vmap(encode)(words, mask))
