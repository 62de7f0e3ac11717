"""`Evidence`: one kind of thing that can be known about a video's frames."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np

from framesel_jax.pipeline.cache import Cache, Entry
from framesel_jax.pipeline.frame_table import FrameTable
from framesel_jax.questions.query import Query
from framesel_jax.support import plugins
from framesel_jax.support.arrays import Arrays, checked
from framesel_jax.support.checks import checked_like
from framesel_jax.support.errors import InputError, check_batch_size
from framesel_jax.video.source import VideoSource

# A record, of whatever type its evidence opened, and its frames [n] in a batch.
Portion = tuple[Any, np.ndarray]


class Evidence:
    """Measures frames. Selectors find the result in `timeline.channels[name]`.

    A subclass defines `measure`. Evidence that needs no pictures, or that depends on the question,
    overrides `open` to return a `Record` of its own.

    Attributes:
      name: by default the class's, in lower case.
      identity: text that changes whenever the values would. Setting it turns caching on.
      batch_size: the most frames in one call. They may come from several videos.
      concurrency: how many calls may run at once, each on its own thread.
      resize: applied to each frame on a decoding thread, if not None.
      stage: what the progress bar calls its work; None for no bar.
      CHANNEL: which of its records' `relevance` counts in the scores, if not that of its name.
      WEIGHT: how much, beside 1 for the pictures. The channel should reach 1 at a sure match.
      NEEDS_PICTURES: whether it looks at frames. If so, it sees those that the scorer does.
      NEEDS_REPRESENTATIVES: whether its records are first told the distinct pictures.
    """

    CHANNEL: ClassVar[str] = ""
    WEIGHT: ClassVar[float] = 1.0
    NEEDS_PICTURES: ClassVar[bool] = True
    NEEDS_REPRESENTATIVES: ClassVar[bool] = False

    name: str
    identity: str | None = None
    batch_size: int = 16
    concurrency: int = 1
    resize: Callable[[np.ndarray], np.ndarray] | None = None
    stage: str | None = "Measuring"

    def __init_subclass__(cls) -> None:
        if "name" not in vars(cls):
            cls.name = cls.__name__.lower()

    def measure(self, images: np.ndarray) -> Any:
        """uint8 [n, H, W, 3] to numbers [n] or [n, W]."""
        raise InputError(f"the evidence {self.name} must define measure(images)")

    def open(self, video: VideoSource, queries: Sequence[str], cache: Cache | None) -> "Record":
        """What is known of one video. It is called on a background thread."""
        return Record(self.entry(video, cache))

    def open_for(
        self, video: VideoSource, queries: Sequence[Query], cache: Cache | None
    ) -> "Record":
        """What the engine calls. Only a scorer needs more of a query than its words."""
        return self.open(video, [query.words for query in queries], cache)

    def entry(self, video: VideoSource, cache: Cache | None) -> Entry | None:
        """This evidence's own place in the cache, if both it and the video can be identified."""
        if cache and self.identity is not None and (content := video.content_key()):
            return cache.entry([content, self.cache_key], str(video.path or "-"), self.name)
        return None

    def fill(self, parts: Sequence[Portion], images: Sequence[np.ndarray]) -> None:
        """Measures one batch, which holds the frames of each of `parts` in turn."""
        values = checked(self.measure(np.stack(images)), (len(images),), f"{self.name}.measure", 1)
        distribute(parts, **{self.name: values})

    @property
    def cache_key(self) -> str:
        """Keeps two kinds apart even if they give one identity, such as "v1"."""
        return f"{self.name} {self.identity}"

    @property
    def provenance(self) -> str:
        """What a resumed run must find unchanged."""
        return plugins.describe(self) if self.identity is None else str(self.identity)


class Record:
    """What one kind of evidence knows about one video.

    Attributes:
      entry: its place in the cache, or None.
      table: the values that do not depend on the question.
    """

    def __init__(self, entry: Entry | None = None, names: Sequence[str] = ()) -> None:
        self.entry, self.table = entry, FrameTable(entry, "frames", names)

    def missing(self, frames: np.ndarray) -> np.ndarray:
        """Those of `frames` that must be decoded and measured."""
        return self.table.missing(frames)

    def channels(self, frames: np.ndarray) -> Arrays:
        """Arrays [n] or [n, W] by name, for `frames` that are not missing."""
        return self.table.get(frames)

    def relevance(self, frames: np.ndarray, query: str) -> Arrays:
        """Arrays [n] by name that depend on the `query`, higher where a frame matches it better."""
        return {}

    def words(self, frames: np.ndarray, queries: Sequence[str], limit: int) -> list[str]:
        """The text that travels with each frame. Past `limit` characters it will be cut."""
        return [""] * len(frames)

    def use_representatives(self, candidates: np.ndarray, representatives: np.ndarray) -> None:
        """Gives the frame [N] that shows the picture of each of the `candidates` [N]."""

    def flush(self) -> None:
        """Saves what is not yet in the cache."""
        self.table.flush()

    def close(self) -> None:
        """Called when the job ends."""
        self.flush()
        if self.entry and self.entry.bytes_written:
            self.entry.cache.trim(self.entry.bytes_written)


def as_evidence(kinds: Sequence[Evidence | str]) -> list[Evidence]:
    """A user's kinds of evidence, each an instance, a class or a reference to either."""
    listed = kinds if isinstance(kinds, list | tuple) else [kinds]
    found = [plugins.instance(each) for each in listed]
    for each in found:
        if not isinstance(each, Evidence):
            raise InputError(f"evidence must be an Evidence, or FILE.py:NAME of one; got {each!r}")
        check_batch_size(each.batch_size)
        checked_like(0.0, each.WEIGHT, f"{each.name}.WEIGHT", (0, np.inf))
    return found


def spans(parts: Sequence[Portion]) -> list[slice]:
    """Where each of `parts` lies in its batch."""
    ends = np.cumsum([len(frames) for _, frames in parts]).tolist()
    return [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]


def distribute(parts: Sequence[Portion], **arrays: np.ndarray) -> None:
    """Gives each record its rows of a batch's `arrays`."""
    for (record, frames), rows in zip(parts, spans(parts), strict=True):
        record.table.add(frames, **{name: array[rows] for name, array in arrays.items()})
