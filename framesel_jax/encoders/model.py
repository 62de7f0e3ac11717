"""The small interface behind which the Flax models sit. Importing it imports no Flax."""

import abc
import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from framesel_jax.core import hardware
from framesel_jax.encoders.precision import Precision
from framesel_jax.threads import in_parallel
from framesel_jax.video.queries import as_query, is_several
from framesel_jax.video.resize import Resize

# A second batch keeps the device busy during the first one's transfers and serial steps.
BATCHES_IN_FLIGHT = 2


class Model(abc.ABC):
    """A scorer whose pass over the frames does not depend on the question.

    Attributes:
      name: what it was loaded as.
      identity: everything that decides a frame's embedding; the cache's key.
      head_identity: whatever else decides the scores.
      precision: its arithmetic.
      truncate: whether a long query is cut, rather than read in several windows.
      batch_size: frames encoded at once, over all local devices.
      resize: brings a frame to the model's size.
      is_dual: whether scores are cosines of embeddings, rather than match probabilities.
    """

    name: str
    identity: str
    precision: Precision
    truncate: bool
    batch_size: int
    resize: Resize
    is_dual: bool
    head_identity: str = ""

    @abc.abstractmethod
    def check(self, queries: Sequence[str]) -> None:
        """Refuses a query that this model cannot read, without running it."""

    @abc.abstractmethod
    def read(self, query: str) -> Any:
        """A query in the form that `compare` takes: for a dual encoder, its embedding [1, D]."""

    @abc.abstractmethod
    def see(self, frames: Sequence[np.ndarray]) -> tuple[np.ndarray, Any]:
        """At most a batch of resized `frames` to unit features [n, D], and what `compare` takes.

        That is the features again, or for a matching model a whole batch of ViT tokens.
        """

    @abc.abstractmethod
    def compare(self, seen: Any, texts: Sequence[Any]) -> np.ndarray:
        """[Q, at least n] scores of `seen` frames against one or more `texts` from `read`."""

    @abc.abstractmethod
    def paper_scale(self, scores: np.ndarray) -> np.ndarray:
        """Raw `scores` as the WFS-SB authors hand them to their selector."""

    def score(self, images: Iterable[Any], queries: Any) -> np.ndarray:
        """[Q, n] cosines or match probabilities of uint8 [H, W, 3] or PIL `images`."""
        texts = [
            self.read(as_query(query)) for query in (queries if is_several(queries) else [queries])
        ]
        parts = [
            self.compare(seen, texts)[:, : len(features)] for features, seen in self._seen(images)
        ]
        return np.concatenate([np.zeros((len(texts), 0), np.float32), *parts], axis=1)

    def embed(self, images: Iterable[Any]) -> np.ndarray:
        """[n, D] unit features of one or more `images`."""
        return np.concatenate([features for features, _ in self._seen(images)])

    def _seen(self, images: Iterable[Any]) -> Iterable[tuple[np.ndarray, Any]]:
        frames = map(self.resize, images)
        batches = iter(lambda: list(itertools.islice(frames, self.batch_size)), [])
        return in_parallel(hardware.carried(self.see), batches, BATCHES_IN_FLIGHT)
