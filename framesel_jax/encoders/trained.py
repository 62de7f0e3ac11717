"""Scorers with fine-tuned weights or an added scoring head, and how they are saved and loaded."""

import functools
import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from framesel_jax.core import masked
from framesel_jax.core.pytree import PyTree
from framesel_jax.encoders import migrate
from framesel_jax.encoders.network import Network
from framesel_jax.encoders.scorer import LoadOptions, PretrainedScorer
from framesel_jax.support import files, leaves, plugins
from framesel_jax.support.arrays import Values
from framesel_jax.support.errors import InputError, ModelError
from framesel_jax.support.outputs import OutputFolder

FORMAT, VERSION = "framesel-scorer", 2
CONFIG, WEIGHTS, HEAD = "config.json", "trained.safetensors", "head.safetensors"


class Head(PyTree):
    """A trainable function that computes scores from a dual encoder's embeddings.

    This class multiplies the frames' embeddings by `weight` [D, D], and takes their cosines with
    the queries. A subclass may have other fields and its own `__call__`.
    """

    weight: Values = None  # type: ignore[assignment]  # A subclass may have none.

    def __call__(self, features: Array, queries: Array) -> Array:
        """Returns scores [Q, n] from the embeddings of n frames and of Q queries.

        `features` [n, D] are the frames' embeddings, and have unit length. So have those in
        `queries` [Q, D], except for a long query that was embedded in pieces and averaged.
        """
        mapped = masked.unit(jnp.dot(features, self.weight, precision=masked.EXACT))
        return jnp.dot(queries, mapped.T, precision=masked.EXACT)


class TrainedScorer(PretrainedScorer):
    """A pretrained `scorer` with the weights of a trained `network`, a scoring `head`, or both.

    If `scorer` is itself a `TrainedScorer`, its trained weights and its head are kept, except where
    the new ones replace them.
    """

    def __init__(
        self, scorer: PretrainedScorer, network: Network | None = None, head: Head | None = None
    ) -> None:
        if isinstance(scorer, TrainedScorer):
            if network is not None and scorer._trained is not None:
                network = network.replace(params=scorer._trained.params | network.params)
            network, head = network or scorer._trained, head or scorer._head
            scorer = scorer._base
        # A head alone leaves the embeddings, and their cache, as they are.
        options = scorer.options
        if network is not None:
            options = options._replace(dtype=network.architecture.vision.precision.name)
        super().__init__(scorer.address, options)
        if head is not None and not self.is_dual:
            raise InputError("a head needs a dual encoder, such as siglip2 or clip")
        self.name = f"{scorer.name} (trained)"
        self._base: PretrainedScorer = scorer
        self._trained: Network | None = network
        self._head: Head | None = head
        if network is not None:
            self._params |= jax.device_put(network.params)
            self.identity += f" trained {_digest(network.params)}"
        if head is not None:
            self.head_identity = f" {plugins.identify(head)} {_digest(head)}"

    def __reduce__(self) -> tuple[Any, ...]:
        return TrainedScorer, (self._base, self._trained, self._head)

    def compare(self, encoded: Any, texts: Sequence[Any]) -> np.ndarray:
        if self._head is None or not texts:
            return super().compare(encoded, texts)
        scores = np.asarray(self._head(encoded, jnp.concatenate(texts)), np.float32)
        if scores.shape != (shape := (len(texts), len(encoded))):
            raise InputError(
                f"a head must return the shape {list(shape)}, got {list(scores.shape)}"
            )
        return scores

    def save(self, folder: files.PathLike) -> None:
        """Saves the scorer in a `folder` that `load_scorer` and `--scorer` can read.

        Only the trained weights and the head are written. The base model is referred to by name.
        """
        config: dict[str, Any] = {"format": FORMAT, "version": VERSION}
        config |= {"base": self.address, "dtype": self.dtype}
        config["head"] = None if self._head is None else type(self._head).__name__
        with OutputFolder(Path(folder).expanduser(), "scorer", []).writing() as staging:
            if self._trained is not None:
                config["parts"] = sorted(self._trained.params)
                leaves.save(self._trained.params, staging / WEIGHTS)
            if self._head is not None:
                leaves.save(self._head, staging / HEAD)
            files.write_json(staging / CONFIG, config, indent=2)


def load_trained(folder: Path, options: LoadOptions, like: Head | None) -> TrainedScorer:
    """Loads the fine-tuned scorer that `TrainedScorer.save` wrote into `folder`.

    `options` say how its base model is loaded. If it was saved with a scoring head of your own
    `Head` subclass, `like` must be an instance of that class, whose arrays are replaced by the
    saved ones.
    """
    config = files.read_versioned(folder / CONFIG, FORMAT, VERSION)
    if "parts" in config and options.dtype in (None, "auto", "unquantised"):
        options = options._replace(dtype=config["dtype"])
    base = PretrainedScorer(config["base"], options)
    network, head = None, None
    if "parts" in config:
        network = base.network(*config["parts"])
        migrated = (
            functools.partial(migrate.requantised, network) if config["version"] == 1 else dict
        )
        network = network.replace(params=leaves.load(network.params, folder / WEIGHTS, migrated))
    if config["head"]:
        width = base.architecture.feature_width
        like = Head(np.eye(width, dtype=np.float32)) if like is None else like
        if type(like).__name__ != config["head"]:
            raise ModelError(
                f"{folder} has a head of your own; load it with "
                f"load_scorer(folder, like={config['head']}(...))"
            )
        head = leaves.load(like, folder / HEAD)
    return TrainedScorer(base, network, head)


def _digest(tree: Any) -> str:
    digest = hashlib.sha256()
    for leaf in jax.tree.leaves(tree):
        digest.update(np.asarray(leaf).tobytes())
    return digest.hexdigest()[:32]
