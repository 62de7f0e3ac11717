"""Running the engine over a manifest, so that a killed run loses no finished work."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from framesel_jax.ablation import hosts
from framesel_jax.errors import InputError, VideoError, explain
from framesel_jax.pipeline.engine import Finished
from framesel_jax.pipeline.jobs import Job
from framesel_jax.storage import files
from framesel_jax.storage.manifest import Question, VideoFolder
from framesel_jax.storage.store import Location

FORMAT, VERSION = "framesel-progress", 2
SETTINGS = "settings.json"
# Version 1 listed a method's parameters among these.
_SETTINGS_1 = (
    "budget joint calibration decoder method mode fps rates share stride scorer model truncate "
    "rerank shortlist imported times"
)


def claim(folder: Path, settings: Mapping[str, Any]) -> None:
    """Records `settings` in `folder`, or checks that they are the ones already there."""
    settings = json.loads(json.dumps(settings))
    if not (folder / SETTINGS).exists():
        folder.mkdir(parents=True, exist_ok=True)
        content = {"format": FORMAT, "version": VERSION, "settings": settings}
        files.write_json(folder / SETTINGS, content, indent=2)
    earlier, now = _flat(earlier_settings(folder)), _flat(settings)
    for name in sorted(earlier.keys() | now.keys(), key=lambda name: (name != "method", name)):
        if earlier.get(name) != now.get(name):
            raise InputError(
                f"{folder} was made with other settings ({name} was {earlier.get(name)!r}, and is "
                f"now {now.get(name)!r}); choose another --out, or delete the earlier output"
            )


def earlier_settings(folder: Path) -> dict[str, Any]:
    """The settings recorded in `folder`, in today's form."""
    content = files.read_versioned(folder / SETTINGS, FORMAT, VERSION)
    settings = dict(content["settings"])
    if content["version"] == 1:
        parameters = {n: settings.pop(n) for n in list(settings) if n not in _SETTINGS_1.split()}
        if "method" in settings:
            settings["parameters"] = parameters
        if scorer := settings.pop("scorer", None):
            settings.setdefault("model", scorer)
    return settings


def _flat(settings: Mapping[str, Any]) -> dict[str, Any]:
    parameters = {f"the parameter {n}": v for n, v in settings.get("parameters", {}).items()}
    return {name: value for name, value in settings.items() if name != "parameters"} | parameters


class Ledger:
    """One part in `folder` for each video, named for the file's state and the queries.

    A rerun therefore skips what is done, and redoes a video that was replaced or has new questions.
    """

    def __init__(
        self, folder: Path, suffix: str, questions: Sequence[Question], videos: VideoFolder
    ) -> None:
        self._questions = questions
        # For each video, each distinct query's row in its part.
        self._rows: dict[str, dict[str, int]] = {}
        for question in questions:
            rows = self._rows.setdefault(question.video, {})
            rows.setdefault(question.query, len(rows))
        self._parts: dict[str, Path] = {}
        self._paths: dict[str, Path] = {}
        self._unfound: dict[str, str] = {}
        for video, rows in self._rows.items():
            try:
                self._paths[video] = videos.find(video)
                status = self._paths[video].stat()
            except (VideoError, OSError) as error:
                self._unfound[video] = str(error)
                continue
            name = files.fingerprint(video, status.st_size, status.st_mtime_ns, list(rows))
            self._parts[video] = folder / f"{name}{suffix}"

    def run(
        self,
        engine: Callable[[Iterable[Job]], Iterator[Finished[Job, Any]]],
        encode: Callable[[Job, Any], bytes],
    ) -> None:
        """Does this process's share of the unfinished videos, and writes each one's result."""
        number, count = hosts.shard()
        mine = list(self._parts.items())[number::count]
        jobs = {
            Job(self._paths[video], list(self._rows[video])): part
            for video, part in mine
            if not part.exists()
        }
        if done := len(mine) - len(jobs):
            print(f"Resuming: {done} of {len(mine)} videos are done.", file=sys.stderr)
        for job, result, error in tqdm(engine(jobs), total=len(jobs), unit=" videos", disable=None):
            if error:
                files.write_json(jobs[job].with_suffix(".error"), explain(error))
            else:
                files.write_bytes(jobs[job], encode(job, result))
                jobs[job].with_suffix(".error").unlink(missing_ok=True)

    def locations(self) -> list[Location]:
        """Where each question's result is, once every process has run."""
        errors = dict(self._unfound)
        for video, part in self._parts.items():
            if not part.exists():
                errors[video] = files.read_json(part.with_suffix(".error"))
        return [
            Location(None, error=errors[q.video])
            if q.video in errors
            else Location(self._parts[q.video].name, self._rows[q.video][q.query])
            for q in self._questions
        ]
