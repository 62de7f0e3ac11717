"""SigLIP and CLIP as evidence: a frame's embedding answers every later question."""

from collections.abc import Sequence

import numpy as np

from framesel_jax.encoders.model import Model
from framesel_jax.evidence.base import Part, Record, distribute
from framesel_jax.evidence.pictures import ModelPictures
from framesel_jax.storage.cache import Arrays, Cache, Entry
from framesel_jax.video.source import VideoSource

# Cosines that span less than this, as a talking head's do, hardly tell frames apart.
TELLING_COSINES = 0.2


class Embeddings(Record):
    """Only features are kept: a cosine is cheaper to compute again than to store."""

    def __init__(self, entry: Entry | None, model: Model, queries: Sequence[str]) -> None:
        super().__init__(entry, ["features"])
        self._model, self._texts = model, {query: model.read(query) for query in queries}

    def relevance(self, frames: np.ndarray, query: str) -> Arrays:
        features = self.table.get(frames)["features"]
        return {"scores": self._model.compare(features, [self._texts[query]])[0]}


class Dual(ModelPictures):
    """Cosines are min-max scaled, unless the paper's calibration is asked for."""

    def open(self, video: VideoSource, queries: Sequence[str], cache: Cache | None) -> Record:
        return Embeddings(self.entry(video, cache), self.model, queries)

    def fill(self, parts: Sequence[Part], images: Sequence[np.ndarray]) -> None:
        distribute(parts, features=self.model.see(images)[0])

    def channels(self, scores: np.ndarray) -> Arrays:
        spread = max(float(np.ptp(scores)), TELLING_COSINES)
        return {"pictures": (scores - scores.min()) / np.float32(spread), "cosine": scores}

    def calibrate(self, scores: np.ndarray, calibration: str) -> np.ndarray:
        if calibration == "paper":
            return self.model.paper_scale(scores)
        return super().calibrate(scores, calibration)
