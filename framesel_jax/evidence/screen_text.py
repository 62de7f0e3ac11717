"""What is written on the screen, read once for each distinct picture: the channel `text`."""

import functools
import importlib.metadata
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from framesel_jax import plugins
from framesel_jax.core import channels, fusion
from framesel_jax.core.pytree import Arrays
from framesel_jax.evidence.base import Evidence, Portion, Record, distribute
from framesel_jax.storage.cache import Cache, Entry
from framesel_jax.threads import cores
from framesel_jax.video.source import VideoSource
from framesel_jax.words.matching import Written

# A screen's text is kept as this many bytes of UTF-8.
TEXT_BYTES = 4096


class Screens(Record):
    """Any frame is read through the one that stands in for the candidate before it."""

    def __init__(self, entry: Entry | None) -> None:
        super().__init__(entry)
        self._written: tuple[np.ndarray, Written] | None = None

    def use_stand_ins(self, candidates: np.ndarray, stand_ins: np.ndarray) -> None:
        self._candidates, self._written = candidates, None
        self._screens, self._places = np.unique(stand_ins, return_inverse=True)

    def missing(self, frames: np.ndarray) -> np.ndarray:
        return self.table.missing(self._screens)  # A word's rarity depends on them all.

    def channels(self, frames: np.ndarray) -> Arrays:
        return {}

    def relevance(self, frames: np.ndarray, query: str) -> Arrays:
        return {channels.TEXT: self._read()[1].match(query)[self._screen_of(frames)]}

    def words(self, frames: np.ndarray, queries: Sequence[str], limit: int) -> list[str]:
        return [text and f"On screen: {text}" for text in self._read()[0][self._screen_of(frames)]]

    def _screen_of(self, frames: np.ndarray) -> np.ndarray:
        before = np.searchsorted(self._candidates, frames, "right") - 1
        return np.asarray(self._places[np.maximum(before, 0)])

    def _read(self) -> tuple[np.ndarray, Written]:
        if self._written is None:
            rows = self.table.get(self._screens)["utf8"]
            texts = [row.tobytes().rstrip(b"\0").decode(errors="ignore") for row in rows]
            self._written = np.array(texts, object), Written(texts)
        return self._written


class ScreenText(Evidence):
    """RapidOCR, on full-size frames."""

    NEEDS_STAND_INS: ClassVar = True
    NEEDS_PICTURES: ClassVar = False  # It chooses its own, whatever the scorer sees.
    CHANNEL, WEIGHT = channels.TEXT, fusion.WEIGHTS[channels.TEXT]
    name, stage, batch_size = "ocr", "Reading", 1

    def __init__(self) -> None:
        plugins.extra("rapidocr", "ocr")
        self.identity = f"rapidocr {importlib.metadata.version('rapidocr')}"

    def open(self, video: VideoSource, queries: Sequence[str], cache: Cache | None) -> Record:
        return Screens(self.entry(video, cache))

    def fill(self, parts: Sequence[Portion], images: Sequence[np.ndarray]) -> None:
        # It takes an array's channels in OpenCV's order.
        found = [_reader()(np.ascontiguousarray(image[..., ::-1])) for image in images]
        texts = [" ".join(each.txts or ()) for each in found]
        rows = [text.encode()[:TEXT_BYTES].ljust(TEXT_BYTES, b"\0") for text in texts]
        distribute(parts, utf8=np.frombuffer(b"".join(rows), np.uint8).reshape(len(rows), -1))


@functools.cache
def _reader() -> Any:
    from rapidocr import RapidOCR

    settings = {"Global.log_level": "error", "Global.use_cls": False}
    return RapidOCR(params=settings | {"EngineConfig.onnxruntime.intra_op_num_threads": cores()})
