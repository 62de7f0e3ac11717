"""A pretrained scorer with trained weights or an added head, and its folder."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from framesel_jax import plugins
from framesel_jax.core import masked, sharding
from framesel_jax.core.pytree import PyTree
from framesel_jax.encoders.network import Network
from framesel_jax.encoders.scorer import Scorer
from framesel_jax.errors import InputError, ModelError
from framesel_jax.storage import files, leaves
from framesel_jax.storage.outputs import OutputFolder

FORMAT, VERSION = "framesel-scorer", 1
CONFIG, WEIGHTS, HEAD = "config.json", "trained.safetensors", "head.safetensors"


class Head(PyTree):
    """Scores from a dual encoder's embeddings. This one maps the frames' by `weight` [D, D].

    A subclass may have other fields and its own `__call__`.
    """

    weight: Any = None

    def __call__(self, features: Array, queries: Array) -> Array:
        """Unit `features` [n, D] and `queries` [Q, D] to scores [Q, n]."""
        mapped = masked.unit(jnp.dot(features, self.weight, precision=masked.EXACT))
        return jnp.dot(queries, mapped.T, precision=masked.EXACT)


class TrainedScorer(Scorer):
    """`scorer`, with the weights of a trained `network` and with a `head`, if given."""

    def __init__(
        self, scorer: Scorer, network: Network | None = None, head: Head | None = None
    ) -> None:
        address, dtype, batch_size, truncate = scorer._arguments
        # A head alone leaves the embeddings, and their cache, as they are.
        super().__init__(
            address,
            dtype if network is None else network.architecture.vision.precision.name,
            batch_size,
            truncate,
        )
        if head is not None and not self.is_dual:
            raise InputError("a head needs a dual encoder, such as siglip2 or clip")
        self.name, self._base, self._trained, self._head = (
            f"{scorer.name} (trained)",
            scorer,
            network,
            head,
        )
        if network is not None:
            self._params |= sharding.replicate(network.params)
            self.identity += f" trained {_digest(network.params)}"
        if head is not None:
            self.head_identity = f" {plugins.identify(head)} {_digest(head)}"

    def __reduce__(self) -> tuple[Any, ...]:
        return TrainedScorer, (self._base, self._trained, self._head)

    def compare(self, seen: Any, texts: Sequence[Any]) -> np.ndarray:
        if self._head is None or not texts:
            return super().compare(seen, texts)
        scores = np.asarray(self._head(seen, jnp.concatenate(texts)), np.float32)
        if scores.shape != (len(texts), len(seen)):
            raise InputError(
                f"a head must return the shape {[len(texts), len(seen)]}, got {list(scores.shape)}"
            )
        return scores

    def save(self, folder: files.PathLike) -> None:
        """Writes what `load_scorer` and `--scorer` read. The base model is named, not copied."""
        config = {
            "format": FORMAT,
            "version": VERSION,
            "base": self._arguments[0],
            "dtype": self.dtype,
        }
        config["head"] = None if self._head is None else type(self._head).__name__
        with OutputFolder(Path(folder).expanduser(), "scorer", []).writing() as staging:
            if self._trained is not None:
                config["parts"] = sorted(self._trained.params)
                leaves.save(self._trained.params, staging / WEIGHTS)
            if self._head is not None:
                leaves.save(self._head, staging / HEAD)
            files.write_json(staging / CONFIG, config, indent=2)


def load_trained(
    folder: Path, dtype: str | None, batch_size: int | None, truncate: bool, like: Head | None
) -> Scorer:
    """The scorer that `TrainedScorer.save` wrote."""
    config = files.read_versioned(folder / CONFIG, FORMAT, VERSION)
    if "parts" in config and dtype in (None, "auto", "unquantised"):
        dtype = config["dtype"]
    base, network, head = Scorer(config["base"], dtype, batch_size, truncate), None, None
    if "parts" in config:
        network = base.network(*config["parts"])
        network = network.replace(params=leaves.load(network.params, folder / WEIGHTS))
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
