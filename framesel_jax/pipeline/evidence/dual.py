"""SigLIP and CLIP as scorers. A frame is embedded once, and that serves every later question."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from framesel_jax.core import channels
from framesel_jax.encoders.scorer import PretrainedScorer
from framesel_jax.pipeline.cache import Cache, Entry
from framesel_jax.pipeline.evidence.base import Portion, Record, distribute
from framesel_jax.pipeline.evidence.scorer import PretrainedEvidence
from framesel_jax.questions.query import Query
from framesel_jax.support import hardware
from framesel_jax.support.arrays import Arrays
from framesel_jax.video.source import VideoSource

# If a video's cosines span less than this, as a talking head's do, they hardly tell its frames
# apart. The scorer's channel then stays below 1, so that it counts for less in the fusion.
MIN_COSINE_RANGE = 0.2


class Embeddings(Record):
    """One video's frame embeddings from a dual encoder such as CLIP, which serve any question.

    A frame's score is the cosine of its embedding with the question's. Cosines are not kept,
    because they are cheaper to compute again than to store.
    """

    def __init__(
        self, entry: Entry | None, model: PretrainedScorer, queries: Sequence[Query]
    ) -> None:
        super().__init__(entry, ["features"])
        self._model = model
        self._places = {query: place for place, query in enumerate(queries)}
        # The text and vision towers load and compile on one thread while the video is scanned.
        pool = ThreadPoolExecutor(1)
        self._texts = pool.submit(hardware.with_assumed_hardware(model.encode_queries), queries)
        if self.table.is_empty:
            pool.submit(hardware.with_assumed_hardware(model.prepare_vision))
        pool.shutdown(wait=False)

    def missing(self, frames: np.ndarray) -> np.ndarray:
        if self._texts.done():  # If the text tower failed, no frame need be encoded.
            self._texts.result()
        return super().missing(frames)

    def scores(self, frames: np.ndarray, query: Query) -> np.ndarray:
        """Returns the cosine [n] between each of the `frames` and the `query`."""
        features = self.table.get(frames)["features"]
        return self._model.compare(features, [self._texts.result()[self._places[query]]])[0]


class Dual(PretrainedEvidence):
    """A scorer, such as SigLIP or CLIP, that embeds frames and texts separately and compares them.

    Its cosines are scaled to between 0 and 1 over each video. With the recipe's `calibration` set
    to "paper", they are instead scaled as the WFS-SB authors do.
    """

    def open_for(self, video: VideoSource, queries: Sequence[Query], cache: Cache | None) -> Record:
        return Embeddings(self.entry(video, cache), self.model, queries)

    def fill(self, parts: Sequence[Portion], images: Sequence[np.ndarray]) -> None:
        distribute(parts, features=self.model.encode_images(images)[0])

    def channels(self, scores: np.ndarray) -> Arrays:
        return {
            self.CHANNEL: (scores - scores.min()) / np.float32(self.unit(scores)),
            channels.COSINE: scores,
        }

    def unit(self, scores: np.ndarray) -> float:
        return max(float(np.ptp(scores)), MIN_COSINE_RANGE)

    def strength(self, scores: np.ndarray) -> np.ndarray:
        return scores / np.float32(self.model.architecture.family.WEAK_BELOW_COSINE)

    def calibrate(self, scores: np.ndarray, calibration: str) -> np.ndarray:
        if calibration == "paper":
            return self.model.paper_scale(scores)
        return super().calibrate(scores, calibration)
