"""The measurements of one video's frames. A frame is decoded and measured when first needed."""

import collections
import contextlib
import functools
from collections.abc import Generator, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from framesel_jax.pipeline.cache import Cache
from framesel_jax.pipeline.engine.batcher import Order
from framesel_jax.pipeline.engine.scheduler import Engine, Stopped
from framesel_jax.pipeline.evidence.base import Evidence, Record
from framesel_jax.questions.query import Query
from framesel_jax.video.source import DecodedFrame, VideoSource

# The resized copies of one frame, keyed by the `resize` function that made each.
Sizes = dict[Any, np.ndarray]


class Need(NamedTuple):
    """A request that some frames of a video be measured.

    Attributes:
      frames: [n] the frame numbers.
      evidence: the kinds of evidence that must measure them now.
      later: the kinds that may measure them later. If there is room, the frames are kept in memory
        at the sizes that these need, to save decoding them again.
    """

    frames: np.ndarray
    evidence: Sequence[Evidence]
    later: Sequence[Evidence] = ()


Result = TypeVar("Result")
# A task written as a generator. It yields a `Need` whenever it needs frames measured, is resumed
# once they are, and finally returns its result.
Steps = Generator[Need, None, Result]


class VideoState:
    """Decodes and measures one video's frames on demand during a run, and keeps the results.

    It holds one record for each kind of evidence. Closing it saves them to the cache.

    Attributes:
      measured: how many frames were sent to each kind of evidence, keyed by `id(evidence)`.
    """

    def __init__(
        self, engine: Engine, video: VideoSource, queries: Sequence[Query], cache: Cache | None
    ) -> None:
        self.video, self._engine = video, engine
        self._queries, self._cache = list(dict.fromkeys(queries)), cache
        self.measured: collections.Counter[int] = collections.Counter()
        self._records: dict[int, Record] = {}
        self._held: dict[int, Sizes] = {}

    def record(self, evidence: Evidence) -> Record:
        """Returns the record of what `evidence` has measured in this video, opened on first use."""
        if id(evidence) not in self._records:
            self._records[id(evidence)] = evidence.open_for(self.video, self._queries, self._cache)
        return self._records[id(evidence)]

    def run(self, tasks: Sequence[Steps[Result]]) -> list[Result]:
        """Runs the generators `tasks` to their ends, and returns their results in the same order.

        A task, such as picking the frames for one question, yields a `Need` whenever it wants
        frames measured, and is resumed once they are. The tasks advance together, so that one pass
        over the video serves a request from each.
        """
        results: dict[int, Result] = {}
        while len(results) < len(tasks):
            needs = []
            for number, task in enumerate(tasks):
                try:
                    if number not in results:
                        with self._engine.turn:
                            needs.append(next(task))
                except StopIteration as finished:
                    results[number] = finished.value
            self.ensure(needs)
        return [results[number] for number in range(len(tasks))]

    def ensure(self, needs: Iterable[Need]) -> None:
        """Decodes and measures the frames that the `needs` ask for, in one pass over the video.

        Each need names some frame numbers and the kinds of evidence that must measure them.
        Measurements that are already in memory or in the cache are not made again.
        """
        kinds, asked = {}, collections.defaultdict(list)
        later: set[Any] = set()
        for need in needs:
            later.update(each.resize for each in need.later)
            for each in need.evidence:
                kinds[id(each)] = each
                asked[id(each)].append(need.frames)
        wanted = [(kinds[key], np.unique(np.concatenate(asked[key]))) for key in kinds]
        if not (gaps := self._gaps(wanted)):
            return
        records = [self.record(each) for each, _ in gaps]
        entries = sorted({r.entry for r in records if r.entry}, key=lambda entry: entry.folder)
        with contextlib.ExitStack() as claims:
            # Another job that uses the same cache entry waits here, and then finds the frames in
            # the cache instead of measuring them again.
            for folder in dict.fromkeys(entry.folder for entry in entries):
                claims.enter_context(self._engine.alone_with(folder))
            for entry in entries:
                entry.rescan()
            if gaps := self._gaps(gaps):
                self._measure(gaps, later)
            for record in records:
                record.flush()

    def _gaps(self, wanted: list[tuple[Evidence, np.ndarray]]) -> list[tuple[Evidence, np.ndarray]]:
        """Returns which of the `wanted` measurements of this video have not been made yet.

        Both lists hold pairs of a kind of evidence and frame numbers. A kind that has measured all
        its frames is left out.
        """
        gaps = [(each, self.record(each).missing(frames)) for each, frames in wanted]
        return [(each, frames) for each, frames in gaps if len(frames)]

    def close(self) -> None:
        """Saves the records to the cache, and frees the frames that were kept in memory."""
        self._engine.hold(-sum(map(_size, self._held.values())))
        self._held.clear()
        for record in self._records.values():
            record.close()

    def _measure(self, gaps: list[tuple[Evidence, np.ndarray]], later: set[Any]) -> None:
        """Decodes frames and has them measured in batches, returning once the results are stored.

        Args:
          gaps: pairs of a kind of evidence and the frame numbers that it must measure.
          later: resize functions whose output is kept in memory, if there is room, so that a later
            measurement need not decode the frames again.
        """
        wanted: dict[int, list[tuple[Order, Any]]] = collections.defaultdict(list)
        batchers = {}
        for evidence, frames in gaps:
            order = self._order(evidence, len(frames))
            batchers[order] = self._engine.batcher(evidence)
            for number in frames.tolist():
                wanted[number].append((order, evidence.resize))
        resizes = {number: {resize for _, resize in takers} for number, takers in wanted.items()}
        try:
            with contextlib.closing(self._resized(resizes, later)) as stream:
                for number, sizes in stream:
                    self._engine.check_running()
                    for order, resize in wanted[number]:
                        if order.error:
                            raise order.error
                        batchers[order].put(order, number, sizes[resize])
            self._engine.wait(batchers)
        finally:
            for order in batchers:  # After a failure, the frames still queued are not measured.
                order.fail(Stopped())

    def _order(self, evidence: Evidence, count: int) -> Order:
        """Returns an `Order`, which tracks the measuring of `count` frames by `evidence`.

        The frames are added to `self.measured`, and to the total of the evidence's progress bar.
        """
        self.measured[id(evidence)] += count
        progress = self._engine.progress
        if evidence.stage is None:
            return Order(self.record(evidence), count, lambda done: None)
        progress.update(evidence.stage, expected=count)
        report = functools.partial(progress.update, evidence.stage)
        return Order(self.record(evidence), count, report)

    def _resized(
        self, resizes: dict[int, set[Any]], later: set[Any]
    ) -> Generator[tuple[int, Sizes], None, None]:
        """Yields each frame's number and resized copies, starting with those already in memory.

        Args:
          resizes: for each frame number, the resize functions that are needed now.
          later: the resize functions whose results are kept in memory, if there is room.
        """

        def resized(number: int, picture: DecodedFrame) -> Sizes:
            return {each: picture.at(each) for each in resizes[number] | later}

        held = {number for number in resizes if resizes[number] <= set(self._held.get(number, ()))}
        for number in sorted(held):
            yield number, self._held[number]
        with contextlib.closing(self.video.stream_each(resizes.keys() - held, resized)) as decoded:
            for number, sizes in decoded:
                kept = {each: sizes[each] for each in later}
                if kept and number not in self._held and self._engine.hold(_size(kept)):
                    self._held[number] = kept
                yield number, sizes


def _size(sizes: Sizes) -> int:
    return sum(image.nbytes for image in sizes.values())
