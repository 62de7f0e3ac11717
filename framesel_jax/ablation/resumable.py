"""Running something on each video of a manifest, so that a killed run loses no finished work."""

import json
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from framesel_jax.ablation import hosts
from framesel_jax.errors import InputError, VideoError
from framesel_jax.io import files
from framesel_jax.io.manifest import Question, VideoFolder
from framesel_jax.io.store import Location

FORMAT, VERSION = "framesel-progress", 1
SETTINGS = "settings.json"

Work = Callable[[Path, list[str]], bytes]


def claim(folder: Path, settings: Mapping[str, Any]) -> None:
    """Records `settings` in `folder`, or checks that they are the ones already there."""
    settings = json.loads(json.dumps(settings))
    if not (folder / SETTINGS).exists():
        folder.mkdir(parents=True, exist_ok=True)
        content = {"format": FORMAT, "version": VERSION, "settings": settings}
        files.write_json(folder / SETTINGS, content, indent=2)
    earlier = files.read_versioned(folder / SETTINGS, FORMAT, VERSION)["settings"]
    for name in sorted(earlier.keys() | settings.keys()):
        if earlier.get(name) != settings.get(name):
            raise InputError(
                f"{folder} was made with other settings ({name} was {earlier.get(name)!r}, and is "
                f"now {settings.get(name)!r}); choose another --out, or delete the earlier output"
            )


class Job:
    """One part in `folder` for each video, named for the file's state and the queries.

    A rerun therefore skips what is done, and redoes a video that was replaced or has new questions.
    """

    def __init__(
        self, folder: Path, suffix: str, questions: Sequence[Question], videos: VideoFolder
    ) -> None:
        self._folder, self._questions = folder, questions
        self._queries: dict[str, list[str]] = {}
        for question in questions:
            queries = self._queries.setdefault(question.video, [])
            if question.query not in queries:
                queries.append(question.query)
        self._parts: dict[str, Path] = {}
        self._unfound: dict[str, str] = {}
        self.paths: dict[str, Path] = {}
        for video, queries in self._queries.items():
            try:
                self.paths[video] = videos.find(video)
                status = self.paths[video].stat()
            except (VideoError, OSError) as error:
                self._unfound[video] = str(error)
                continue
            name = files.fingerprint(video, status.st_size, status.st_mtime_ns, queries)
            self._parts[video] = folder / f"{name}{suffix}"

    def run(self, work: Work) -> None:
        """Does this process's share of the unfinished videos. One that fails stops no other."""
        number, count = hosts.shard()
        mine = list(self._parts.items())[number::count]
        remaining = [(video, part) for video, part in mine if not part.exists()]
        if len(remaining) < len(mine):
            print(
                f"Resuming: {len(mine) - len(remaining)} of {len(mine)} videos are done.",
                file=sys.stderr,
            )
        for video, part in tqdm(remaining, unit=" videos", disable=None):
            try:
                result = work(self.paths[video], self._queries[video])
            except (VideoError, InputError) as error:
                files.write_json(part.with_suffix(".error"), str(error))
            else:
                files.write_bytes(part, result)
                part.with_suffix(".error").unlink(missing_ok=True)

    def locations(self) -> list[Location]:
        """Where each question's result is, once every process has run."""
        errors = dict(self._unfound)
        for video, part in self._parts.items():
            if not part.exists():
                errors[video] = files.read_json(part.with_suffix(".error"))
        return [
            Location(None, error=errors[q.video])
            if q.video in errors
            else Location(self._parts[q.video].name, self._queries[q.video].index(q.query))
            for q in self._questions
        ]
