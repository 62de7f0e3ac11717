"""Asking a model each distinct question once."""

import collections
import concurrent.futures
import functools
import itertools
import threading
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from tqdm import tqdm

from framesel_jax.ablation import migrate
from framesel_jax.ablation.datasets.question import VideoFolder
from framesel_jax.ablation.journal import Journal, Request, Showing
from framesel_jax.chat import sizing
from framesel_jax.chat.content import interleaved
from framesel_jax.chat.models import ChatModel
from framesel_jax.support import files
from framesel_jax.support.errors import DroppedImages, FrameselError, VideoError, explain
from framesel_jax.video.readers import open_video

# Requests that may wait behind those in flight, while the next video is decoded.
QUEUED_REQUESTS = 64
# So many failures in a row end a video's turn; over so many videos, they end the run.
MAX_FAILURES, MAX_FAILED_VIDEOS = 24, 3
NOT_ASKED = f"not asked, after {MAX_FAILURES} failures in a row"
# After Ctrl-C, the replies that come this soon are still kept.
FAREWELL_SECONDS = 1.0


class Asker:
    """Collects one model's `replies` and `errors` by request.

    Attributes:
      worth_repeating: whether a request failed, unlike a question that could not be asked at all.
    """

    def __init__(self, showing: Showing, journal: Journal, videos: VideoFolder) -> None:
        self._showing, self._journal, self._videos = showing, journal, videos
        self.replies: dict[Request, str] = {}
        self.errors: dict[Request, str] = {}
        self.worth_repeating = False
        # The video of each failure since the last success, and whatever must end the run.
        self._failures: list[str] = []
        self._fatal: BaseException | None = None

    def recall(self, requests: Iterable[Request]) -> dict[Path | None, list[Request]]:
        """Takes the replies that are kept. Returns the other requests, by their video if any."""
        unasked, requests = collections.defaultdict(list), dict.fromkeys(requests)
        unscaled = {request.video for request in requests if not request.frames.scales}
        for request in requests:
            path = None
            try:
                path = self._videos.find(request.video) if request.frames.indices else None
            except VideoError as error:
                self.errors[request] = str(error)
            asked = self._showing, request, path
            reply = self._journal.get(*asked) or migrate.earlier_reply(
                self._journal, *asked, beside_unscaled=request.video in unscaled
            )
            if reply:
                self.replies[request] = reply
                self.errors.pop(request, None)
            elif request not in self.errors:
                unasked[path].append(request)
        return unasked

    def ask(
        self, requests: Iterable[Request], connect: Callable[[], ChatModel], concurrency: int
    ) -> int:
        """Settles every request, decoding each video once. Returns how many were new."""
        unasked = self.recall(requests)
        if not (total := sum(map(len, unasked.values()))):
            return 0
        model, failed = connect(), self._journal.failed
        # Videos that failed before go last, so that they cannot stop the others again.
        order = sorted(unasked, key=lambda p: (self._showing.model, unasked[p][0].video) in failed)
        tasks = (task for path in order for task in self._tasks(model, path, unasked[path]))
        self._run(tasks, total, concurrency if model.parallel else 1)
        if isinstance(self._fatal, DroppedImages):
            for request in itertools.chain(*unasked.values()):
                if request in self.replies and len(request.frames.indices) >= self._fatal.images:
                    self._journal.add(self._showing, request, None, None)
        if self._fatal:
            raise self._fatal
        return total

    def _run(self, tasks: Iterable[Callable[[], None]], total: int, workers: int) -> None:
        pool, futures = concurrent.futures.ThreadPoolExecutor(workers), []
        room = threading.Semaphore(workers + QUEUED_REQUESTS)
        with tqdm(total=total, desc="Asking", unit=" questions", disable=None) as bar:
            try:
                for task in tasks:
                    room.acquire()
                    futures.append(pool.submit(task))
                    futures[-1].add_done_callback(lambda _: room.release())
                    futures[-1].add_done_callback(lambda _: bar.update())
                for future in futures:
                    future.result()
            finally:
                pool.shutdown(wait=False, cancel_futures=True)
                running = [future for future in futures if future.running()]
                concurrent.futures.wait(running, FAREWELL_SECONDS)

    def can_show(self, path: Path | None, requests: list[Request]) -> list[Request]:
        """Returns the `requests` whose frames the video at `path` has. The others get an error."""
        if path is None:
            return requests
        try:
            count = len(open_video(path, salvage=True))
        except (FrameselError, OSError) as error:
            self.errors |= dict.fromkeys(requests, explain(error))
            return []
        for request in requests:
            if not 0 <= request.frames.indices[0] <= request.frames.indices[-1] < count:
                self.errors[request] = f"a frame is not among the {count} of {path}"
        return [request for request in requests if request not in self.errors]

    def _tasks(
        self, model: ChatModel, path: Path | None, requests: list[Request]
    ) -> list[Callable[[], None]]:
        if path and self._gives_up(requests[0].video):
            self.errors |= dict.fromkeys(requests, NOT_ASKED)
            return []
        if path is None:
            return [functools.partial(self._settle, model, r, None, []) for r in requests]
        try:
            stamp, video = files.stamp(path), open_video(path, salvage=True)
            usable = self.can_show(path, requests)
            wanted = {request: self._showing.sized(video, request.frames) for request in usable}
            rendered = sizing.render(video, itertools.chain(*wanted.values()))
            pictures = {each: model.prepare(picture) for each, picture in rendered}
        except (FrameselError, OSError) as error:
            self.errors |= dict.fromkeys(requests, explain(error))
            return []
        tasks: list[Callable[[], None]] = []
        for request, sizes in wanted.items():
            frames, shown = request.frames, [pictures[each] for each in sizes]
            seconds = frames.times or video.times[list(frames.indices)]
            parts = interleaved(seconds, shown, frames.words, self._showing.time_codes)
            tasks.append(functools.partial(self._settle, model, request, stamp, parts))
        return tasks

    def _settle(self, model: ChatModel, request: Request, stamp: object, parts: list[Any]) -> None:
        if self._gives_up(request.video):
            self.errors[request] = NOT_ASKED
            return
        try:
            self._request(model, request, stamp, parts)
        except (DroppedImages, OSError) as error:  # Any further reply would be wrong, or be lost.
            self._fatal = self._fatal or error

    def _request(self, model: ChatModel, request: Request, stamp: object, parts: list[Any]) -> None:
        message = [request.lead, *parts] if request.lead else parts
        try:
            self.replies[request] = model.reply([*message, request.prompt], request.max_tokens)
        except DroppedImages:
            raise
        except FrameselError as error:
            self.errors[request] = str(error)
            self.worth_repeating = True
            self._failures.append(request.video)
            self._journal.note_failure(self._showing.model, request.video)
        else:
            self._failures = []
            self._journal.add(self._showing, request, stamp, self.replies[request])

    def _gives_up(self, video: str) -> bool:
        failures = self._failures
        everywhere = len(failures) >= MAX_FAILURES and len(set(failures)) >= MAX_FAILED_VIDEOS
        return bool(self._fatal) or everywhere or failures.count(video) >= MAX_FAILURES
