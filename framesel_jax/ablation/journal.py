"""Every reply, kept as soon as it comes."""

import contextlib
import json
import logging
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from framesel_jax.ablation.datasets.runs import Recorded
from framesel_jax.chat import sizing
from framesel_jax.support import files
from framesel_jax.support.errors import InputError
from framesel_jax.video.source import VideoSource

FILE, LOCK = "replies.jsonl", ".framesel-answer.lock"
FORMAT, VERSION = "framesel-replies", 2
_log = logging.getLogger(__name__)


class Showing(NamedTuple):
    """Everything but the request itself that decides a reply. 0 `tokens` is full size."""

    model: str
    tokens: int
    max_side: int | None
    time_codes: bool

    def sized(self, video: VideoSource, frames: Recorded) -> list[sizing.Sized]:
        """Returns the frames with the sizes at which they are shown."""
        limits = self.max_side, self.tokens * sizing.PIXELS_PER_TOKEN or None
        return sizing.sized(video, frames.indices, frames.scales, *limits, frames.shares)


class Request(NamedTuple):
    """One `prompt` about some `frames` of a `video`, which a `lead` may come before."""

    video: str
    frames: Recorded
    prompt: str
    max_tokens: int
    lead: str = ""


@contextlib.contextmanager
def opened(folder: Path) -> Iterator["Journal"]:
    """The journal in `folder`. A second run waits for the first, and then finds its replies."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / LOCK)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        _log.warning("another run is writing to %s; waiting for it", folder)
        lock.acquire()
    try:
        yield Journal(folder / FILE)
    finally:
        lock.release()


class Journal:
    """Lines appended to `path`. One that was cut short is passed over, and the last of a key holds.

    Attributes:
      failed: the videos on which a model's requests have failed, as (model, video).
    """

    def __init__(self, path: Path, read_only: bool = False) -> None:
        self._path, self._read_only, self._lock = path, read_only, threading.Lock()
        self._lines: dict[str, dict[str, Any]] = {}
        self.failed: set[tuple[str, ...]] = set()
        first, *lines = (path.read_bytes() if path.exists() else b"").splitlines() or [b""]
        headers = [
            json.dumps({"format": FORMAT, "version": n}).encode() for n in range(VERSION, 0, -1)
        ]
        if path.is_symlink() or first not in (b"", *headers):
            raise InputError(f"{path} is not a list of replies that this release can add to")
        for line in lines:
            with contextlib.suppress(ValueError):
                entry = json.loads(line)
                if "failed" in entry:
                    self.failed.add(tuple(entry["failed"]))
                else:
                    self._lines[entry["key"]] = entry
        if first != headers[0] and not read_only:
            files.write_bytes(path, b"\n".join([headers[0], *lines]))

    def has(self, showing: Showing, request: Request) -> bool:
        """Returns whether there is a line for the request, even one that no longer holds."""
        return _key(showing, request) in self._lines

    def get(self, showing: Showing, request: Request, video: Path | None) -> str | None:
        """Returns the earlier reply, unless the `video` is there and has changed since."""
        return self.find(_key(showing, request), video)

    def find(self, key: str, video: Path | None) -> str | None:
        """Works like `get`, for a request's `key`."""
        line = self._lines.get(key)
        if line and line["reply"] and (video is None or files.matches(video, line["video"])):
            return str(line["reply"])
        return None

    def add(self, showing: Showing, request: Request, stamp: Any, reply: str | None) -> None:
        """Writes a reply through to the file. None takes an earlier one back."""
        entry = {
            "key": _key(showing, request),
            "model": showing.model,
            "video": stamp,
            "reply": reply,
        }
        self._lines[str(entry["key"])] = entry
        try:
            self._append(entry)
        except OSError:
            print(
                f"Add this line to {self._path} to keep it:\n{json.dumps(entry)}", file=sys.stderr
            )
            raise

    def note_failure(self, model: str, video: str) -> None:
        """So that the next run leaves this video for last."""
        if (model, video) not in self.failed:
            self.failed.add((model, video))
            self._append({"failed": [model, video]})

    def _append(self, entry: dict[str, Any]) -> None:
        if not self._read_only:
            with self._lock, self._path.open("a") as file:
                file.write(f"\n{json.dumps(entry)}")


def _key(showing: Showing, request: Request) -> str:
    """A reply that is whole does not depend on the room that it had."""
    return files.fingerprint(showing, request._replace(max_tokens=0))
