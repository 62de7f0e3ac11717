"""Saves each reply of a model as soon as it arrives, so that no request is paid for twice."""

import collections
import contextlib
import json
import logging
import sys
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from framesel_jax.ablation.datasets.recorded import Recorded
from framesel_jax.chat import sizing
from framesel_jax.chat.models import Reply
from framesel_jax.support import files
from framesel_jax.support.errors import InputError
from framesel_jax.video.source import VideoSource

FILE, LOCK = "replies.jsonl", ".framesel-answer.lock"
FORMAT, VERSION = "framesel-replies", 2
_log = logging.getLogger(__name__)


class Showing(NamedTuple):
    """The model and the way that frames are shown to it. With a request, they determine a reply.

    Attributes:
      model: the model's name.
      tokens: the most visual tokens for one frame, or 0 for no such limit.
      max_side: the most pixels on a frame's longer side, or None for no such limit.
      time_codes: whether each frame is preceded by its time.
    """

    model: str
    tokens: int
    max_side: int | None
    time_codes: bool

    def sized(self, video: VideoSource, frames: Recorded) -> list[sizing.Sized]:
        """Returns each frame's number with the (width, height) at which it is shown."""
        limits = self.max_side, self.tokens * sizing.PIXELS_PER_TOKEN or None
        return sizing.sized(video, frames.indices, frames.scales, *limits, frames.shares)


class Request(NamedTuple):
    """One message to a model: the text `lead`, some `frames` of a `video`, and then the `prompt`.

    `max_tokens` limits the length of the reply.
    """

    video: str
    frames: Recorded
    prompt: str
    max_tokens: int
    lead: str = ""


@contextlib.contextmanager
def opened(folder: Path) -> Iterator["Journal"]:
    """Opens the journal in `folder`, and holds a lock on it.

    A second run waits until the first has finished, and then reuses its replies.
    """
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
    """A file of a model's replies, with one JSON line appended for each.

    On reading, a line that was cut short is skipped, and the last line for a request counts.

    Attributes:
      failed: the videos on which a model's requests have failed, as (model, video).
    """

    def __init__(self, path: Path, read_only: bool = False) -> None:
        self._path, self._read_only = path, read_only
        self._lock = threading.Lock()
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
        """Returns whether the journal has any entry for `request`, even a withdrawn or stale one.

        `showing` names the model and how frames are shown to it, which is part of an entry's key.
        """
        return _key(showing, request) in self._lines

    def get(self, showing: Showing, request: Request, video: Path | None) -> str | None:
        """Returns the saved reply to `request`, or None if it has none or `video` has changed.

        `showing` names the model and how frames are shown to it, which the saved reply must match.

        If `video` is None, as when the file is gone, the reply is returned unchecked.
        """
        return self.find(_key(showing, request), video)

    def find(self, key: str, video: Path | None) -> str | None:
        """Returns the reply saved under the hash `key`, or None if there is no valid one.

        A reply is invalid if the file `video` has changed since it was saved. If `video` is None,
        that is not checked.
        """
        line = self._lines.get(key)
        if line and line["reply"] and (video is None or files.matches(video, line["video"])):
            return str(line["reply"])
        return None

    def sent(self, showing: Showing, requests: Iterable[Request]) -> list[dict[str, Any]]:
        """Counts the saved replies to `requests` by the generation options they were sent with.

        It returns a dict for each distinct set of options, such as a temperature, with their count
        under `replies`. Replies whose options were not saved are left out. `showing` names the
        model and how frames were shown to it.
        """
        lines = (self._lines.get(_key(showing, request), {}) for request in requests)
        known = (json.dumps(line["sent"]) for line in lines if line.get("sent") is not None)
        counts = collections.Counter(known)
        return [{**json.loads(sent), "replies": count} for sent, count in sorted(counts.items())]

    def add(self, showing: Showing, request: Request, stamp: Any, reply: Reply | None) -> None:
        """Appends a reply to the file at once. A `reply` of None withdraws an earlier one.

        `stamp` identifies the content of the video, as `files.stamp` gives it.

        `showing` names the model and how frames were shown to it. With `request`, it forms the key
        under which the reply is saved.
        """
        entry = {
            "key": _key(showing, request),
            "model": showing.model,
            "video": stamp,
            "reply": reply and reply.text,
            "sent": reply and reply.sent,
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
        """Records that a request on `video` failed, so that the next run asks about it last."""
        if (model, video) not in self.failed:
            self.failed.add((model, video))
            self._append({"failed": [model, video]})

    def _append(self, entry: dict[str, Any]) -> None:
        if not self._read_only:
            with self._lock, self._path.open("a") as file:
                file.write(f"\n{json.dumps(entry)}")


def _key(showing: Showing, request: Request) -> str:
    """Returns the hash under which a request's reply is saved.

    It leaves out `max_tokens`, since a complete reply does not depend on that limit.
    """
    return files.fingerprint(showing, request._replace(max_tokens=0))
