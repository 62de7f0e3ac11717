"""`Keyframes`: the result of `select_frames`, and ways to pass it to a multimodal model."""

import dataclasses
import math
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from framesel_jax.chat import sizing
from framesel_jax.chat.content import (
    Shown,
    as_content,
    character_limit,
    image_part,
    interleaved,
    shortened,
)
from framesel_jax.core.fusion import Fusion
from framesel_jax.core.timeline import Timeline
from framesel_jax.pipeline.picking import Outcome
from framesel_jax.pipeline.reasons import CONTEXT, Reasons, explain
from framesel_jax.questions.query import Query
from framesel_jax.report.analysis import Analysis, analyse
from framesel_jax.selectors import protocols
from framesel_jax.selectors.base import Selector
from framesel_jax.selectors.needs import reads
from framesel_jax.support import plugins
from framesel_jax.support.arrays import checked
from framesel_jax.support.clock import time_code
from framesel_jax.support.errors import check_budget
from framesel_jax.support.files import PathLike
from framesel_jax.video import images
from framesel_jax.video.source import VideoSource
from framesel_jax.words.sources import Transcript


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Keyframes:
    """The K frames that were picked from a video, in time order.

    Attributes:
      indices: [K] the video's frame numbers.
      scores: [K] the scorer's cosine or match probability for the best-matching facet, plus what
        matching speech or screen text adds on that scale. Without a query it is the visual change,
        and it is NaN if the method reads no scores.
      reasons: [K] the facet that each frame was picked for, "context", or "" without a scorer.
      weak: [K] whether the frame matches that facet poorly.
      ranks: [K] each frame's place in the order of picking, from 1.
      words: [K] what is said or written at each frame, or "".
      scales: [K] the share of the full width and height at which each frame should be shown.
      video: the open video.
      query: the question's text, a list of texts for a joint selection, or None without a query.
      asked: the questions as `Query` objects, with their facets.
      method: the selector's name.
      scorer: the scorer's name, or None if no model ran.
      frames_encoded: how many frames the call sent through an image encoder, for all its queries.
      selector: the selector itself.
      fusion: the weights with which the channels were summed into the relevance curve.
      candidates: [N] the frame number of each position in `timeline`.
      span: the start and end, in seconds, of the range that frames were picked from.
      in_pixels: whether the `scales` come from a budget of pixels.
      transcripts: the subtitles or transcribed speech that were used.
    """

    indices: np.ndarray
    scores: np.ndarray
    reasons: np.ndarray
    weak: np.ndarray
    ranks: np.ndarray
    words: np.ndarray
    scales: np.ndarray
    video: VideoSource
    query: str | list[str] | None
    asked: tuple[Query, ...]
    method: str
    scorer: str | None
    frames_encoded: int
    selector: Selector
    fusion: Fusion
    candidates: np.ndarray
    span: tuple[float, float]
    in_pixels: bool
    transcripts: list[Transcript]
    _timeline: Callable[[], Timeline] | Timeline

    @classmethod
    def of(cls, outcome: Outcome, pixels: int | None, **origin: Any) -> "Keyframes":
        """Builds the keyframes from the `outcome` of a selection, sorting its picks by time.

        Args:
          pixels: the most pixels that all the frames may hold together, or None for no limit.
          origin: the fields that all the results of a job share, such as `method` and `scorer`.
        """
        builder, queries = outcome.builder, outcome.queries
        order = np.argsort(outcome.picked)
        indices = outcome.picked[order]
        count = len(order)
        why = Reasons(np.full(count, "", object), np.zeros(count, bool), np.full(count, np.nan))
        if builder.scorer:
            why = explain(outcome)
        elif reads(origin["selector"], "scores"):
            # Visual change depends on the neighbours, so it is computed over all measured frames.
            frames = np.append(outcome.scored, outcome.plan.encoded)
            why = why._replace(scores=builder.raw_scores(frames, ())[0, :count])
        scales = checked(protocols.scales(origin["selector"], len(order)), order.shape, "scales")
        if pixels:
            scales = sizing.scales_within(pixels, scales, images.display_size(builder.video))
        texts = [query.key for query in queries]
        return cls(
            indices,
            why.scores[order],
            why.texts[order],
            why.weak[order],
            order + 1,
            np.array(builder.words(indices, queries, character_limit(len(indices))), object),
            scales[order],
            builder.video,
            texts if len(texts) > 1 else next(iter(texts), None),
            asked=tuple(queries),
            in_pixels=bool(pixels),
            transcripts=builder.transcripts,
            candidates=outcome.plan.frames,
            _timeline=outcome.timeline,
            **origin,
        )

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_timeline": self.timeline}

    def __len__(self) -> int:
        return len(self.indices)

    def __repr__(self) -> str:
        times = ", ".join(map(time_code, self.times))
        return f"<Keyframes by {self.method} for {self.query!r}: {times}>"

    @property
    def title(self) -> str:
        """The question as one line, for a report's heading, or "Visual change" if there is none."""
        queries = self.query if isinstance(self.query, list) else [self.query or "Visual change"]
        return " ".join(" / ".join(queries).split())

    @property
    def times(self) -> np.ndarray:
        """The time [K] of each frame, in seconds since the video's first frame."""
        return self.video.times[self.indices]

    @property
    def is_scaled(self) -> bool:
        """Whether any frame should be shown at less than its full size."""
        return bool((self.scales != 1).any())

    @property
    def lost(self) -> list[tuple[float, float]]:
        """The (start, end) seconds of each span of the video that was skipped as damaged."""
        return [(round(start, 6), round(end, 6)) for start, end in self.video.lost]

    @property
    def timeline(self) -> Timeline:
        """The timeline that the selector read: the scores, features and times of the candidates."""
        return self._timeline() if callable(self._timeline) else self._timeline

    def top(self, budget: int) -> "Keyframes":
        """Returns a copy with only the `budget` frames that the selector picked first.

        For a selector whose picks at a small budget are always the first of its picks at a larger
        one, these are the frames that it would pick for that budget.
        """
        return self.only(self.ranks <= check_budget(budget))

    def only(self, kept: np.ndarray) -> "Keyframes":
        """Returns a copy with only the frames where the mask `kept` [K] is true."""
        fields = ("indices", "scores", "reasons", "weak", "ranks", "words", "scales")
        return dataclasses.replace(self, **{name: getattr(self, name)[kept] for name in fields})

    def images(self, max_side: int | None = None) -> np.ndarray:
        """Returns the frames as uint8 [K, H, W, 3], upright and with square pixels.

        If `max_side` is given, they are shrunk so that neither width nor height exceeds it.
        """
        shown = images.displayed(self.video, self.indices, max_side)
        return np.stack([np.asarray(image) for image in shown])

    def pil_images(self, max_side: int | None = None) -> Iterator[Image.Image]:
        """Returns an iterator over the keyframes as PIL images, in time order.

        Each is shrunk to the share of its full width and height that `self.scales` gives for it. If
        `max_side` is given, neither width nor height exceeds that many pixels.
        """
        scales = self.scales.tolist() if self.is_scaled else ()
        wanted = sizing.sized(self.video, self.indices.tolist(), scales, max_side)
        return (picture for _, picture in sizing.render(self.video, wanted))

    def video_metadata(self) -> Any:
        """Returns the `VideoMetadata` that gives a transformers processor the frames' true times.

        Processors compute time as index / fps. Where that would be wrong, as in variable-rate
        video, the indices count milliseconds instead.
        """
        VideoMetadata = plugins.extra("transformers.video_utils", "answer").VideoMetadata
        video = self.video
        fps, indices, total = video.fps, self.indices, len(video)
        if np.abs(indices / fps - self.times).max() > 1e-3:
            fps, total = 1000.0, math.ceil(video.duration * 1000)
            indices = np.round(self.times * fps).astype(int)
        width, height = images.display_size(video)
        return VideoMetadata(
            total_num_frames=total,
            fps=fps,
            width=width,
            height=height,
            duration=video.duration,
            frames_indices=indices.tolist(),
        )

    def chat_content(self, max_side: int | None = 768, quality: int = 90) -> list[dict[str, Any]]:
        """Returns the keyframes as the content of an OpenAI-style chat message.

        Each frame is a JPEG of the given `quality`, at most `max_side` pixels wide and high. It
        comes with its time, and with what is said or written on the screen there.
        """
        pictures = (image_part(image, quality) for image in self.pil_images(max_side))
        return as_content(self.interleaved(pictures, not all(q.is_simple for q in self.asked)))

    def interleaved(self, pictures: Iterable[Shown], explained: bool = True) -> list[str | Shown]:
        """Returns a list of alternating texts and images that shows the keyframes to a chat model.

        `pictures` has one image for each keyframe, in whatever form the model takes. The texts give
        each frame's time, and what is said or written there. If `explained`, they also say why each
        frame was picked, and a last text gives the length of the video.
        """
        if not explained:
            return interleaved(self.times, pictures, self.words.tolist())
        notes = map(self._note, self.reasons, self.weak)
        texts = ["\n".join(filter(None, pair)) for pair in zip(notes, self.words, strict=True)]
        length = f"The whole video lasts {time_code(self.video.duration, 0)}."
        return [*interleaved(self.times, pictures, texts), length]

    def _note(self, reason: str, weak: bool) -> str:
        """Returns the sentence of a prompt that tells the answering model why a frame was picked.

        `reason` is the text of the facet that the frame was picked for, or "context". If it is "",
        so is the result. `weak` says whether the frame matches that facet poorly.
        """
        if reason in ("", CONTEXT):
            return reason and "Picked as context."
        purpose = "the question" if reason == self.query else f'"{shortened(reason, 100)}"'
        return f"Picked for {purpose}" + (", but it is a weak match." if weak else ".")

    def to_dict(self) -> dict[str, Any]:
        """Returns the selection as JSON values, as `framesel select --json` prints it."""
        scores = [None if np.isnan(score) else round(float(score), 6) for score in self.scores]
        columns = {"index": self.indices.tolist(), "time": self.times.round(6).tolist()}
        columns |= {"score": scores, "rank": self.ranks.tolist(), **self._further_columns()}
        if self.scorer:
            columns |= {"reason": self.reasons.tolist(), "weak": self.weak.tolist()}
        facets = [facet.to_dict() for query in self.asked for facet in query.facets]
        return {
            "video": self.video.path and str(self.video.path),
            "query": self.query,
            **({"facets": facets} if facets else {}),
            "duration": round(self.video.duration, 6),
            "method": self.method,
            "scorer": self.scorer,
            "frames_encoded": self.frames_encoded,
            **({"lost_spans": [list(span) for span in self.lost]} if self.lost else {}),
            "frames": [
                dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
            ],
        }

    def further_fields(self) -> dict[str, Any]:
        """Returns the optional fields that a keyframe file stores for this selection, by name.

        They are what is said or written at each frame, the share of its full size at which each
        frame should be shown, and the video's damaged time spans. Each is left out if it does not
        apply.
        """
        names = {
            "words": "keyframe_words",
            "scale": "keyframe_scales" if self.in_pixels else "keyframe_shares",
        }
        fields = {names[name]: column for name, column in self._further_columns().items()}
        return fields | ({"lost_spans": self.lost} if self.lost else {})

    def _further_columns(self) -> dict[str, list[Any]]:
        """Returns the optional lists of the JSON output, which have one value for each keyframe.

        "words" is what is said or written at each frame, and is present if any frame has such text.
        "scale" is the share of its full size at which to show each, and is present if any is not 1.
        """
        found = {"words": self.words.tolist()} if any(self.words) else {}
        return found | ({"scale": self.scales.tolist()} if self.is_scaled else {})

    def save(self, folder: PathLike) -> None:
        """Writes the frames, `selection.json`, `overview.png` and `report.html` into `folder`."""
        # This is imported here because Matplotlib is slow to import.
        from framesel_jax.report.export import save

        save([self.analysis()], Path(folder).expanduser())

    def _repr_html_(self) -> str:
        from framesel_jax.report.page import notebook_frame

        return notebook_frame(self.analysis())

    def analysis(self) -> Analysis:
        """Returns the `Analysis` of this selection, from which its chart and HTML report are drawn.

        It is made from the picked frames, the relevance curve and the selector that picked on it.
        """
        seen = (self.selector, self.fusion, self.timeline, self.candidates)
        facets = [
            facet.title for query in self.asked if not query.is_simple for facet in query.facets
        ]
        return analyse(self.title, self.to_dict(), self.video, self.span, *seen, facets)
