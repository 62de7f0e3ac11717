"""Asking a model each distinct question once, and keeping every reply as soon as it comes."""

import collections
import contextlib
import functools
import itertools
import json
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from framesel_jax import files
from framesel_jax.chat import sizing
from framesel_jax.chat.content import interleaved
from framesel_jax.chat.models import ChatModel
from framesel_jax.datasets.question import VideoFolder
from framesel_jax.datasets.runs import Recorded
from framesel_jax.errors import FrameselError, InputError, VideoError, explain
from framesel_jax.storage import migrate
from framesel_jax.video.readers import open_video

FORMAT, VERSION = "framesel-replies", 1
# Requests that may wait behind those in flight, while the next video is decoded.
QUEUED_REQUESTS = 64
# So many failures in a row mean that the rest would fail too.
MAX_FAILURES_IN_A_ROW = 24


class Showing(NamedTuple):
    """Everything but the request itself that decides a reply. 0 `tokens` is full size."""

    model: str
    tokens: int
    max_side: int | None
    time_codes: bool


class Request(NamedTuple):
    """One `prompt` about some `frames` of a `video`."""

    video: str
    frames: Recorded
    prompt: str
    max_tokens: int


class Journal:
    """Replies, appended to `path` a line at a time. A line that was cut short is passed over."""

    def __init__(self, path: Path, showing: Showing) -> None:
        self._path, self._showing, self._lock = path, showing, threading.Lock()
        self._lines: dict[str, dict[str, Any]] = {}
        lines = path.read_bytes().splitlines() if path.exists() else []
        header = json.dumps({"format": FORMAT, "version": VERSION}).encode()
        if path.is_symlink() or lines[:1] not in ([], [header]):
            raise InputError(f"{path} is not a list of replies that this release can add to")
        for line in lines[1:]:
            with contextlib.suppress(ValueError):
                entry = json.loads(line)
                self._lines[entry["key"]] = entry
        if not lines:
            path.parent.mkdir(parents=True, exist_ok=True)
            files.write_bytes(path, header)

    def get(self, request: Request, video: Path | None) -> dict[str, Any] | None:
        """The line of the earlier reply, unless the `video` is there and has changed since."""
        line = self._lines.get(self._key(request))
        return line if line and (video is None or files.matches(video, line["video"])) else None

    def add(self, request: Request, stamp: files.Stamp, reply: str) -> None:
        """Writes a reply through to the file."""
        line = json.dumps({"key": self._key(request), "video": stamp, "reply": reply, "version": 2})
        with self._lock, self._path.open("a") as file:
            file.write(f"\n{line}")

    def _key(self, request: Request) -> str:
        return files.fingerprint(self._showing, request)


class Asker:
    """Collects `replies` and `errors` by request. The model is connected only if it is needed."""

    def __init__(
        self,
        connect: Callable[[], ChatModel],
        showing: Showing,
        journal: Journal,
        videos: VideoFolder,
    ) -> None:
        self._connect, self._showing = functools.cache(connect), showing
        self._journal, self._videos, self._failures_in_a_row = journal, videos, 0
        self.replies: dict[Request, str] = {}
        self.errors: dict[Request, str] = {}

    def ask(self, requests: Iterable[Request], concurrency: int) -> int:
        """Settles every request, decoding each video once. Returns how many were new."""
        unasked = self._unasked(requests)
        if not (total := sum(map(len, unasked.values()))):
            return 0
        workers = concurrency if self._connect().parallel else 1
        pool, room = ThreadPoolExecutor(workers), threading.Semaphore(workers + QUEUED_REQUESTS)
        futures: list[Future[None]] = []
        with tqdm(total=total, desc="Asking", unit=" questions", disable=None) as bar:
            try:
                for path, waiting in unasked.items():
                    for task in self._tasks(path, waiting):
                        room.acquire()
                        futures.append(pool.submit(task))
                        futures[-1].add_done_callback(lambda _: room.release())
                        futures[-1].add_done_callback(lambda _: bar.update())
                for future in futures:
                    future.result()
            finally:  # After Ctrl-C, the requests in flight are still awaited and kept.
                pool.shutdown(cancel_futures=True)
        return total

    def _unasked(self, requests: Iterable[Request]) -> dict[Path, list[Request]]:
        unasked = collections.defaultdict(list)
        requests = dict.fromkeys(requests)
        unscaled = {request.video for request in requests if not request.frames.scales}
        for request in requests:
            path, problem = None, ""
            try:
                path = self._videos.find(request.video)
            except VideoError as error:
                problem = str(error)
            line, limit = self._journal.get(request, path), self._showing.tokens
            if line and path and request.video in unscaled and request.frames.scales:
                line = migrate.unless_skewed(
                    line, self._pixels(request, path), limit * sizing.PIXELS_PER_TOKEN
                )
            if line:
                self.replies[request] = line["reply"]
            elif path is None:
                self.errors[request] = problem
            else:
                unasked[path].append(request)
        return unasked

    def _pixels(self, request: Request, path: Path) -> int:
        """In the largest of a request's frames that have their own sizes."""
        video, frames = open_video(path, salvage=True), request.frames
        wanted = sizing.sized(video, frames.indices, frames.scales, self._showing.max_side)
        return max(width * height for _, (width, height) in wanted)

    def _tasks(self, path: Path, requests: list[Request]) -> list[Callable[[], None]]:
        model, (_, tokens, max_side, timed) = self._connect(), self._showing
        try:
            self._check_patience()
            stamp, video = files.stamp(path), open_video(path, salvage=True)
            for request in requests:
                if not 0 <= request.frames.indices[0] <= request.frames.indices[-1] < len(video):
                    self.errors[request] = f"a frame is not among the {len(video)} of {path}"
            requests = [request for request in requests if request not in self.errors]
            limits = max_side, tokens * sizing.PIXELS_PER_TOKEN or None
            wanted = {
                request: sizing.sized(video, request.frames.indices, request.frames.scales, *limits)
                for request in requests
            }
            rendered = sizing.render(video, itertools.chain(*wanted.values()))
            pictures = {each: model.prepare(picture) for each, picture in rendered}
        except (FrameselError, OSError) as error:
            self.errors |= dict.fromkeys(requests, explain(error))
            return []

        def task(request: Request) -> None:
            indices, times, words, _ = request.frames
            seconds = times or video.times[list(indices)]
            shown = [pictures[each] for each in wanted[request]]
            parts = [*interleaved(seconds, shown, words, timed), request.prompt]
            try:
                self._check_patience()
                self.replies[request] = model.reply(parts, request.max_tokens)
            except FrameselError as error:
                self.errors[request] = str(error)
                self._failures_in_a_row += 1
            else:
                self._journal.add(request, stamp, self.replies[request])
                self._failures_in_a_row = 0

        return [functools.partial(task, request) for request in requests]

    def _check_patience(self) -> None:
        if self._failures_in_a_row >= MAX_FAILURES_IN_A_ROW:
            raise FrameselError(f"not asked, after {MAX_FAILURES_IN_A_ROW} failures in a row")
