"""`Evidence`, the base class of all that measures frames, and `Record`, which holds the results."""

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

# One video's part of a batch: its record, of whichever class the evidence opened, and the numbers
# [n] of its frames in the batch.
Portion = tuple[Any, np.ndarray]


class Evidence:
    """A kind of measurement of frames. Selectors find the result in `timeline.channels[name]`.

    A subclass defines `measure`. Evidence that needs no pictures, or that depends on the question,
    overrides `open` to return its own subclass of `Record`.

    Attributes:
      name: the name of the evidence and its channel. By default it is the class name in lower case.
      identity: text that changes whenever the measured values would. Setting it turns caching on.
      batch_size: the most frames in one call of `measure`. They may come from several videos.
      concurrency: how many calls may run at once, each on its own thread.
      resize: a function that is applied to each frame on a decoding thread, or None.
      stage: the label of its progress bar, or None for no bar.
      CHANNEL: the key in the result of `Record.relevance` whose array is added into the scores. By
        default it is `name`.
      WEIGHT: that channel's weight in the sum, where the scorer's is 1. The channel should reach 1
        at a certain match.
      NEEDS_PICTURES: whether it measures the pixels of the same frames that the scorer encodes.
      NEEDS_REPRESENTATIVES: whether the video is first scanned for its distinct pictures, which are
        passed to `Record.use_representatives`.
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
        """Measures a batch of video frames, the uint8 `images` [n, H, W, 3]. Subclasses define it.

        It returns a number [n] or a vector [n, W] for each frame, which selectors get as a channel.
        """
        raise InputError(f"the evidence {self.name} must define measure(images)")

    def open(self, video: VideoSource, queries: Sequence[str], cache: Cache | None) -> "Record":
        """Returns the `Record` that will hold this evidence's measurements of `video`.

        `queries` are the texts that the frames will be matched with, for a subclass that needs
        them. The `cache`, if given, keeps measurements between runs. It is called on a background
        thread.
        """
        return Record(self.entry(video, cache))

    def open_for(
        self, video: VideoSource, queries: Sequence[Query], cache: Cache | None
    ) -> "Record":
        """Returns one video's record by calling `open` with the text of each query.

        The engine calls this method. Scorers override it, since only they need the whole `Query`,
        which may be an image.
        """
        return self.open(video, [query.words for query in queries], cache)

    def entry(self, video: VideoSource, cache: Cache | None) -> Entry | None:
        """Returns the place in the cache that keeps this evidence's measurements of `video`.

        It is None if nothing can be cached: without a cache, without an `identity` that says when
        the measurements change, or for a video whose content cannot be hashed.
        """
        if cache and self.identity is not None and (content := video.content_key()):
            return cache.entry([content, self.cache_key], str(video.path or "-"), self.name)
        return None

    def fill(self, parts: Sequence[Portion], images: Sequence[np.ndarray]) -> None:
        """Measures one batch of `images`, and stores the results in the records of their videos.

        A batch may mix videos. `parts` has one (record, frame numbers) pair for each video, in the
        same order as the images.
        """
        values = checked(self.measure(np.stack(images)), (len(images),), f"{self.name}.measure", 1)
        distribute(parts, **{self.name: values})

    @property
    def cache_key(self) -> str:
        """The text that tells this evidence's cached measurements from those of other evidence.

        It is the evidence's name and its `identity` (a version text), since two kinds of evidence
        may have the same version text.
        """
        return f"{self.name} {self.identity}"

    @property
    def provenance(self) -> str:
        """A text that identifies this evidence's version, and is saved with a run's settings.

        An interrupted run resumes only if it is unchanged.
        """
        return plugins.describe(self) if self.identity is None else str(self.identity)


class Record:
    """The results of one kind of evidence for one video.

    Attributes:
      entry: the cache entry that stores them, or None.
      table: the per-frame values that do not depend on the question.
    """

    def __init__(self, entry: Entry | None = None, names: Sequence[str] = ()) -> None:
        self.entry, self.table = entry, FrameTable(entry, "frames", names)

    def missing(self, frames: np.ndarray) -> np.ndarray:
        """Returns the frame numbers that must still be decoded and measured for this record.

        Once they are, the record can give its values for all the frame numbers in `frames`.
        """
        return self.table.missing(frames)

    def channels(self, frames: np.ndarray) -> Arrays:
        """Returns the measurements that depend on no question, as arrays [n] or [n, W] by name.

        `frames` [n] are frame numbers that have already been measured.
        """
        return self.table.get(frames)

    def relevance(self, frames: np.ndarray, query: str) -> Arrays:
        """Returns how well each of the n `frames` matches the `query`, as channels [n] by name.

        There is usually one channel, with the evidence's name, which is added into the scores. Any
        others only reach the selector, in `timeline.channels`.
        """
        return {}

    def words(self, frames: np.ndarray, queries: Sequence[str], limit: int) -> list[str]:
        """Returns the text to show the answering model beside each of the frame numbers `frames`.

        It is "" by default. Subclasses return what is said or written there, in at most `limit`
        characters, and may use the question texts `queries` to choose what to keep.
        """
        return [""] * len(frames)

    def use_representatives(self, candidates: np.ndarray, representatives: np.ndarray) -> None:
        """Tells the record which frames look alike, so that it can measure each picture only once.

        `candidates` [N] are frame numbers, and `representatives` [N] gives the frame that stands
        for each. It is called before any measuring, if the evidence sets `NEEDS_REPRESENTATIVES`.
        By default it does nothing.
        """

    def flush(self) -> None:
        """Writes this record's new measurements to the disk cache, if it has a cache entry."""
        self.table.flush()

    def close(self) -> None:
        """Saves the new measurements to the cache, when the processing of the video ends.

        If the cache then exceeds its size limit, its least recently used entries are deleted.
        """
        self.flush()
        if self.entry and self.entry.bytes_written:
            self.entry.cache.trim(self.entry.bytes_written)


def as_evidence(kinds: Sequence[Evidence | str]) -> list[Evidence]:
    """Returns the user's evidence as validated instances.

    Each of the `kinds` is an instance, a class, or a reference to either, such as FILE.py:NAME.
    """
    listed = kinds if isinstance(kinds, list | tuple) else [kinds]
    found = [plugins.instance(each) for each in listed]
    for each in found:
        if not isinstance(each, Evidence):
            raise InputError(f"evidence must be an Evidence, or FILE.py:NAME of one; got {each!r}")
        check_batch_size(each.batch_size)
        checked_like(0.0, each.WEIGHT, f"{each.name}.WEIGHT", (0, np.inf))
    return found


def spans(parts: Sequence[Portion]) -> list[slice]:
    """Returns where each video's frames lie in a batch of images from several videos.

    Each of the `parts` is one video's record with its frame numbers, in the order of the batch.
    """
    ends = np.cumsum([len(frames) for _, frames in parts]).tolist()
    return [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]


def distribute(parts: Sequence[Portion], **arrays: np.ndarray) -> None:
    """Stores the measurements of a batch of frames in the records of the videos they came from.

    `parts` has one (record, frame numbers) pair for each video, in the order of the batch. Each of
    the named `arrays` has one row for each frame of the batch.
    """
    for (record, frames), rows in zip(parts, spans(parts), strict=True):
        record.table.add(frames, **{name: array[rows] for name, array in arrays.items()})
