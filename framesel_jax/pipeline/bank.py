"""Everything known about one video's frames. Each is decoded and encoded only when first needed."""

import contextlib
import functools
import itertools
import sys
from collections.abc import Generator, Sequence
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

import jax
import numpy as np
from PIL import Image
from tqdm import tqdm

from framesel_jax.core import cues
from framesel_jax.core.timeline import Timeline
from framesel_jax.io import files
from framesel_jax.io.cache import Cache, Table
from framesel_jax.io.frames import VideoSource

if TYPE_CHECKING:
    from framesel_jax.encoders.scorer import Scorer

THUMBNAIL_SIDE = 8
# Resized frames kept from the thumbnail pass, so that encoding them needs no second decode.
HELD_BYTES = 1 << 28
# ViT tokens leave some of the cache for the scores, which are always kept.
TOKEN_ROOM = 0.9
# Runs of this much arithmetic are announced with their expected time, on a CPU.
LONG_RUN_FLOPS = 1e13


class FrameBank:
    """The features, cues and scores of one video under one scorer. Use it in a `with` block.

    Without a scorer there are only cues, and relevance is visual change.

    Attributes:
      frames_encoded: how many frames this bank sent through the image encoder.
    """

    def __init__(
        self,
        video: VideoSource,
        scorer: "Scorer | None",
        queries: Sequence[str],
        cache: Cache | None = None,
        calibration: str = "minmax",
        progress: bool = False,
    ) -> None:
        self.video, self.scorer, self.frames_encoded = video, scorer, 0
        self._calibration, self._progress = calibration, progress
        self._resize = scorer.preprocess.resize if scorer else _resize_for_cues
        self._held: dict[int, np.ndarray] = {}
        self._entry = None
        if cache and (content := video.content_key()):
            model, name = (scorer.identity, scorer.name) if scorer else ("cues", "none")
            self._entry = cache.entry([content, model], str(video.path), name)
        self._frames = Table(self._entry, "frames")
        self._thumbnails = Table(self._entry, "thumbnails")
        # A cosine is cheaper to compute again than to store.
        self._matches = {
            query: Table(self._entry, f"scores-{files.fingerprint(query, scorer.truncate)}")
            for query in queries
            if scorer and not scorer.is_dual
        }

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        for table in (self._frames, self._thumbnails, *self._matches.values()):
            table.flush()
        if self._entry and self._entry.bytes_written:
            self._entry.cache.trim()

    def ensure(self, indices: np.ndarray) -> None:
        """Scores the frames `indices` for every query, in one pass over those never seen."""
        indices = np.unique(indices)
        self._match_cached_tokens(indices)
        asked, unmatched = self._unmatched(indices)
        missing = np.union1d(self._frames.missing(indices), unmatched)
        if not len(missing):
            return
        if self.scorer is None:
            with self._bar("Reading", len(missing)) as bar, self._resized(missing) as frames:
                for index, frame in zip(missing, frames, strict=True):
                    self._frames.add(index[None], **jax.device_get(_cues(frame[None])))
                    bar.update()
        else:
            self._encode(self.scorer, missing, asked)

    def scores(self, indices: np.ndarray, queries: Sequence[str]) -> np.ndarray:
        """[Q, n] raw scores of ensured frames. Without a scorer, [1, n] change since the last."""
        if self.scorer is None:
            return self._novelty(indices)[None]
        if self.scorer.is_dual:
            return self.scorer.compare(self._frames.get("features", indices), queries)
        return np.stack([self._matches[query].get("score", indices) for query in queries])

    def relevance(self, indices: np.ndarray, queries: Sequence[str]) -> np.ndarray:
        """[Q, n] the scores of `indices`, calibrated over those frames."""
        scores = self.scores(indices, queries)
        if self.scorer is None:
            return np.asarray(scores / (scores.max() or 1))
        return np.stack([self.scorer.relevance(row, self._calibration) for row in scores])

    def timeline(
        self, indices: np.ndarray, relevance: np.ndarray, stand_ins: np.ndarray | None = None
    ) -> Timeline:
        """Frames `indices` [n], ensured or with ensured `stand_ins` [n], scored by `relevance`."""
        seen = indices if stand_ins is None else stand_ins
        appearance = self._frames.get("appearance", seen)
        return Timeline(
            relevance,
            self._frames.get("features", seen) if self.scorer else _centred(appearance),
            self.video.times[indices],
            appearance=appearance,
            observability=self._frames.get("observability", seen),
        )

    def blank_timeline(self, length: int) -> Timeline:
        """Zeros of the shapes and types that `timeline` will give."""
        appearance, zeros = np.zeros((length, cues.APPEARANCE_SIDE**2), np.uint8), np.zeros(length)
        width = self.scorer.architecture.feature_width if self.scorer else appearance.shape[1]
        features = np.zeros((length, width), np.float32)
        return Timeline(zeros, features, zeros, appearance=appearance, observability=zeros)

    def thumbnails(self, indices: np.ndarray) -> np.ndarray:
        """uint8 [n, 192] tiny colour pictures of `indices`, which cost only their decoding."""
        if len(missing := self._thumbnails.missing(indices)):
            with self._bar("Scanning", len(missing)) as bar, self._resized(missing) as frames:
                for index, frame in zip(missing, frames, strict=True):
                    small = Image.fromarray(frame).resize(
                        (THUMBNAIL_SIDE,) * 2, Image.Resampling.BOX
                    )
                    self._thumbnails.add(index[None], thumbnail=np.asarray(small).reshape(1, -1))
                    if len(self._held) * frame.nbytes < HELD_BYTES:
                        self._held[int(index)] = frame
                    bar.update()
        return self._thumbnails.get("thumbnail", indices)

    def _encode(self, scorer: "Scorer", indices: np.ndarray, queries: list[str]) -> None:
        if self._progress:
            _announce(scorer, len(indices))
        with self._bar("Encoding", len(indices)) as bar, self._resized(indices) as frames:
            for batch in scorer.encode(frames, queries):
                done, indices = np.split(indices, [len(batch.features)])
                seen = {k: np.asarray(v)[: len(done)] for k, v in _cues(batch.pixels).items()}
                self._frames.add(done, features=batch.features, **seen)
                self._record_matches(done, queries, batch.scores)
                if batch.tokens is not None and self._entry and self._entry.cache.tokens:
                    # As bytes, because safetensors' NumPy reader has no bfloat16.
                    tokens = np.ascontiguousarray(batch.tokens)[: len(done)].view(np.uint8)
                    self._entry.write("tokens", {"index": done, "tokens": tokens}, TOKEN_ROOM)
                self.frames_encoded += len(done)
                bar.update(len(done))

    def _unmatched(self, indices: np.ndarray) -> tuple[list[str], np.ndarray]:
        """The ITM queries that lack a score at any of `indices`, and the frames concerned."""
        gaps = {query: table.missing(indices) for query, table in self._matches.items()}
        frames = functools.reduce(np.union1d, gaps.values(), indices[:0])
        return [query for query, gap in gaps.items() if len(gap)], frames

    def _record_matches(self, indices: np.ndarray, queries: list[str], scores: np.ndarray) -> None:
        for query, row in zip(queries, scores, strict=True):
            self._matches[query].add(indices, score=row[: len(indices)])

    def _match_cached_tokens(self, indices: np.ndarray) -> None:
        queries, unmatched = self._unmatched(indices)
        if not (queries and self._entry and self.scorer):
            return
        wanted = set(unmatched.tolist())
        rows = (
            (index, tokens.view(self.scorer.dtype))
            for shard in self._entry.read("tokens")
            for index, tokens in zip(shard["index"].tolist(), shard["tokens"], strict=True)
            if index in wanted
        )
        while batch := dict(itertools.islice(rows, self.scorer.batch_size)):
            scores = self.scorer.match(self.scorer.fill_batch(list(batch.values())), queries)
            self._record_matches(np.array(list(batch)), queries, scores)

    def _novelty(self, indices: np.ndarray) -> np.ndarray:
        """How unlike the frame before it each frame looks, discounted if it is hard to see."""
        looks = self._frames.get("appearance", indices) / np.float32(255)
        change = np.abs(np.diff(looks, axis=0)).mean(axis=1)
        change = np.append(change.max(initial=0), change)  # The first frame opens a shot too.
        return np.asarray(change * self._frames.get("observability", indices))

    def _resized(
        self, indices: np.ndarray
    ) -> contextlib.closing[Generator[np.ndarray, None, None]]:
        def frames() -> Generator[np.ndarray, None, None]:
            unread = [index for index in indices.tolist() if index not in self._held]
            with contextlib.closing(self.video.stream(unread, self._resize)) as decoded:
                for index in indices.tolist():
                    yield self._held.pop(index) if index in self._held else next(decoded)[1]

        return contextlib.closing(frames())

    def _bar(self, verb: str, total: int) -> Any:
        # Given None, tqdm draws only on a terminal or in a notebook.
        hidden = None if self._progress else True
        return tqdm(desc=verb, total=total, unit=" frames", leave=False, disable=hidden)


@jax.jit
@jax.vmap
def _cues(frame: jax.Array) -> dict[str, jax.Array]:
    return {"appearance": cues.appearance(frame), "observability": cues.observability(frame)}


def _resize_for_cues(image: np.ndarray) -> np.ndarray:
    size = (cues.OBSERVABILITY_SIDE,) * 2
    return np.asarray(Image.fromarray(image).resize(size, Image.Resampling.BILINEAR))


def _centred(appearance: np.ndarray) -> np.ndarray:
    """Raw thumbnails all have a cosine near 1; without their mean brightness they differ."""
    return np.asarray(appearance - appearance.mean(axis=1, keepdims=True, dtype=np.float32))


def _announce(scorer: "Scorer", frames: int) -> None:
    if jax.default_backend() == "cpu" and frames * scorer.frame_flops > LONG_RUN_FLOPS:
        seconds = scorer.expected_seconds(frames)
        wait = f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min"
        print(f"Encoding {frames} frames on the CPU: expect about {wait}.", file=sys.stderr)
