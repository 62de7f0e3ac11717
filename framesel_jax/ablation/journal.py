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

from framesel_jax import files
from framesel_jax.chat.models import check_whole
from framesel_jax.datasets.runs import Recorded
from framesel_jax.errors import InputError, UnusableReply
from framesel_jax.storage import migrate

FILE, LOCK = "replies.jsonl", ".framesel-answer.lock"
FORMAT, VERSION = "framesel-replies", 2
_log = logging.getLogger(__name__)


class Showing(NamedTuple):
    """Everything but the request itself that decides a reply. 0 `tokens` is full size."""

    model: str
    tokens: int
    max_side: int | None
    time_codes: bool


class Request(NamedTuple):
    """One `prompt` about some `frames` of a `video`, which a `lead` may come before."""

    video: str
    frames: Recorded
    prompt: str
    max_tokens: int
    lead: str = ""


class Kept(NamedTuple):
    """A `reply`, and whether it is from version 1 of the file."""

    reply: str
    is_old: bool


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
        headers = [json.dumps({"format": FORMAT, "version": n}).encode() for n in (VERSION, 1)]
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

    def get(self, showing: Showing, request: Request, video: Path | None) -> Kept | None:
        """The earlier reply, unless the `video` is there and has changed since."""
        key = _key(showing, request)
        keys = [key] if key in self._lines else migrate.reply_keys(showing, request)
        for line in filter(None, map(self._lines.get, keys)):
            is_old = line["key"] != key
            usable = line["reply"] and (not is_old or _was_whole(line["reply"]))
            if usable and (video is None or files.matches(video, line["video"])):
                return Kept(line["reply"], is_old)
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


def _was_whole(reply: str) -> bool:
    try:
        return not migrate.reply_is_broken_off(check_whole(reply))
    except UnusableReply:
        return False


def _key(showing: Showing, request: Request) -> str:
    """A reply that is whole does not depend on the room that it had."""
    return files.fingerprint(showing, request._replace(max_tokens=0))
