"""Sends questions and their frames to a model, asking each distinct request only once."""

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

# How many requests may be queued behind those in flight, while the next video is decoded.
QUEUED_REQUESTS = 64
# After MAX_FAILURES failures in a row on one video, its other requests are skipped. If that many
# failures in a row involve MAX_FAILED_VIDEOS videos, all other requests are skipped.
MAX_FAILURES, MAX_FAILED_VIDEOS = 24, 3
NOT_ASKED = f"not asked, after {MAX_FAILURES} failures in a row"
# After Ctrl-C, replies that arrive within this many seconds are still saved.
SHUTDOWN_SECONDS = 1.0


class Asker:
    """A client that sends requests to one model, and reuses the replies that the journal holds.

    Attributes:
      replies: the model's reply to each request that has one.
      errors: the error message of each request that failed or could not be made.
      worth_repeating: whether a call to the model failed, so that another run may succeed. A
        request that could not be made at all, as for a missing video, does not count.
    """

    def __init__(self, showing: Showing, journal: Journal, videos: VideoFolder) -> None:
        self._showing, self._journal, self._videos = showing, journal, videos
        self.replies: dict[Request, str] = {}
        self.errors: dict[Request, str] = {}
        self.worth_repeating = False
        # The video of each failure since the last success.
        self._failures: list[str] = []
        # An error that must end the run.
        self._fatal: BaseException | None = None

    def recall(self, requests: Iterable[Request]) -> dict[Path | None, list[Request]]:
        """Fills `replies` from the journal, and returns the requests that must still be sent.

        These are grouped by the path of their video, which is None for those without frames. A
        request with no saved reply whose video is missing goes into `errors`.
        """
        unasked = collections.defaultdict(list)
        requests = dict.fromkeys(requests)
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
        """Gets a reply or an error for every request, and returns how many had to be sent.

        Each video is decoded once. `connect` opens the model, and is called only if there is
        something to send. Up to `concurrency` requests run at once, if the model allows it.
        """
        unasked = self.recall(requests)
        if not (total := sum(map(len, unasked.values()))):
            return 0
        model = connect()
        failed = self._journal.failed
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
        pool = concurrent.futures.ThreadPoolExecutor(workers)
        futures = []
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
                concurrent.futures.wait(running, SHUTDOWN_SECONDS)

    def can_show(self, path: Path | None, requests: list[Request]) -> list[Request]:
        """Returns the `requests` whose frames exist in the video. The others go into `errors`."""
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
        """Decodes the frames that `requests` need from the video at `path`, ready for sending.

        It returns one function without arguments for each request, which sends it to the `model`.
        `path` is None for requests without frames. A request that cannot be sent gets an entry in
        `errors` instead.
        """
        if path and self._gives_up(requests[0].video):
            self.errors |= dict.fromkeys(requests, NOT_ASKED)
            return []
        if path is None:
            return [
                functools.partial(self._send_unless_stopped, model, r, None, []) for r in requests
            ]
        try:
            stamp = files.stamp(path)
            video = open_video(path, salvage=True)
            usable = self.can_show(path, requests)
            wanted = {request: self._showing.sized(video, request.frames) for request in usable}
            rendered = sizing.render(video, itertools.chain(*wanted.values()))
            pictures = {each: model.prepare(picture) for each, picture in rendered}
        except (FrameselError, OSError) as error:
            self.errors |= dict.fromkeys(requests, explain(error))
            return []
        tasks: list[Callable[[], None]] = []
        for request, sizes in wanted.items():
            frames = request.frames
            shown = [pictures[each] for each in sizes]
            seconds = frames.times or video.times[list(frames.indices)]
            parts = interleaved(seconds, shown, frames.words, self._showing.time_codes)
            tasks.append(functools.partial(self._send_unless_stopped, model, request, stamp, parts))
        return tasks

    def _send_unless_stopped(
        self, model: ChatModel, request: Request, stamp: object, parts: list[Any]
    ) -> None:
        """Sends `request` to the `model`, unless earlier failures have ruled out its video.

        A skipped request gets an entry in `errors`. An error that must end the whole run, such as a
        full disk, is saved to be raised later. `parts` are the message's frames and the texts
        between them, and `stamp` identifies the video's content in the journal.
        """
        if self._gives_up(request.video):
            self.errors[request] = NOT_ASKED
            return
        try:
            self._send(model, request, stamp, parts)
        except (DroppedImages, OSError) as error:  # Any further reply would be wrong, or be lost.
            self._fatal = self._fatal or error

    def _send(self, model: ChatModel, request: Request, stamp: object, parts: list[Any]) -> None:
        """Sends a request, and records its reply or its error.

        `parts` are its frames and the texts between them. `stamp` identifies the video's content.
        """
        message = [request.lead, *parts] if request.lead else parts
        try:
            reply = model.reply([*message, request.prompt], request.max_tokens)
        except DroppedImages:
            raise
        except FrameselError as error:
            self.errors[request] = str(error)
            self.worth_repeating = True
            self._failures.append(request.video)
            self._journal.note_failure(self._showing.model, request.video)
        else:
            self._failures = []
            self.replies[request] = reply.text
            self._journal.add(self._showing, request, stamp, reply)

    def _gives_up(self, video: str) -> bool:
        """Returns whether a fatal error or too many failures rule out more requests on `video`."""
        failures = self._failures
        everywhere = len(failures) >= MAX_FAILURES and len(set(failures)) >= MAX_FAILED_VIDEOS
        return bool(self._fatal) or everywhere or failures.count(video) >= MAX_FAILURES
