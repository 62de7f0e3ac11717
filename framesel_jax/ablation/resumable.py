"""Running the engine over a manifest, so that a killed run loses no finished work."""

import json
import re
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
from framesel_jax.storage.files import PathLike
from framesel_jax.storage.manifest import Question, VideoFolder
from framesel_jax.storage.store import Location
from framesel_jax.words.sources import SubtitleFile, files_for, named_file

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
        # Its `auto` encoded every candidate, except for MEC.
        if settings.get("mode") == "auto" and settings.get("method") not in ("mec", "uniform"):
            settings["mode"] = "dense"
        if scorer := settings.pop("scorer", None):
            settings.setdefault("model", scorer)
    return settings


def earlier_defaults(folder: Path) -> dict[str, Any]:
    """What the defaults meant when a run in `folder` began, so that the same command resumes it."""
    if not (folder / SETTINGS).exists():
        return {}
    settings, first = earlier_settings(folder), files.read_json(folder / SETTINGS)["version"] == 1
    found = {"sampling": "dense"} if first and settings.get("mode") == "dense" else {}
    found |= {"method": "wfs"} if first and settings.get("method") == "wfs" else {}
    # The precision ends a built-in model's identity, and `auto` follows the machine.
    precision = re.search(r"\) (float32|bfloat16|int8)", settings.get("model", ""))
    return found | ({"dtype": precision[1]} if precision and not settings.get("rerank") else {})


def _flat(settings: Mapping[str, Any]) -> dict[str, Any]:
    parameters = {f"the parameter {n}": v for n, v in settings.get("parameters", {}).items()}
    return {name: value for name, value in settings.items() if name != "parameters"} | parameters


class Ledger:
    """One part in `folder` for each video and its queries, beside a note of the file it came from.

    A rerun skips what is done, even if the video is gone, and redoes one that was replaced.

    Attributes:
      unfound: why each video that has no part cannot be found.
    """

    def __init__(
        self,
        folder: Path,
        suffix: str,
        questions: Sequence[Question],
        videos: VideoFolder,
        subtitles: PathLike,
    ) -> None:
        self._folder, self._suffix, self._questions = folder, suffix, questions
        # For each video, each distinct query's row in its part.
        self._rows: dict[str, dict[str, int]] = {}
        for question in questions:
            rows = self._rows.setdefault(question.video, {})
            rows.setdefault(question.query, len(rows))
        self._paths: dict[str, Path] = {}
        self._subtitles: dict[str, SubtitleFile] = {}
        self._subtitle_folder = (
            None if subtitles in ("auto", "none") else Path(subtitles).expanduser()
        )
        self._with_subtitles = subtitles != "none"
        if self._subtitle_folder and not self._subtitle_folder.is_dir() and len(self._rows) > 1:
            raise InputError("for several videos, --subtitles must be auto or a folder")
        self.unfound: dict[str, str] = {}
        for video, question in {question.video: question for question in questions}.items():
            try:
                self._paths[video] = videos.find(video)
                if self._with_subtitles and (
                    named := named_file(question, videos, self._subtitle_folder)
                ):
                    self._subtitles[video] = named
            except (VideoError, OSError) as error:
                self._paths.pop(video, None)
                if not self._finished(video):
                    self.unfound[video] = str(error)

    def run(
        self,
        engine: Callable[[Iterable[Job]], Iterator[Finished[Job, Any]]],
        encode: Callable[[Job, Any], bytes],
    ) -> None:
        """Does this process's share of the unfinished videos, and writes each one's result."""
        number, count = hosts.shard()
        mine = [video for video in list(self._rows)[number::count] if video not in self.unfound]
        jobs = {
            Job(self._paths[v], list(self._rows[v]), self._subtitles.get(v)): v
            for v in mine
            if not self._is_current(v)
        }
        if done := len(mine) - len(jobs):
            print(f"Resuming: {done} of {len(mine)} videos are done.", file=sys.stderr)
        for job, result, error in tqdm(engine(jobs), total=len(jobs), unit=" videos", disable=None):
            video = jobs[job]
            self._file(video, ".source").unlink(missing_ok=True)
            if error:
                files.write_json(self._file(video, ".error"), explain(error))
            else:
                files.write_bytes(part := self._file(video, self._suffix), encode(job, result))
                self._note(video, part)

    def locations(self) -> list[Location]:
        """Where each question's result is, once every process has run."""
        found = {}
        for video in self._rows:
            if note := self._finished(video):
                found[video] = Location(note["part"])
            else:
                error = self.unfound.get(video) or files.read_json(self._file(video, ".error"))
                found[video] = Location(None, error=error)
        return [found[q.video]._replace(row=self._rows[q.video][q.query]) for q in self._questions]

    def _file(self, video: str, suffix: str) -> Path:
        return self._folder / (files.fingerprint(video, list(self._rows[video])) + suffix)

    def _finished(self, video: str) -> dict[str, Any] | None:
        path = self._file(video, ".source")
        note = files.read_json(path) if path.exists() else None
        return note if note and (self._folder / note["part"]).exists() else None

    def _note(self, video: str, part: Path) -> None:
        note = {
            "part": part.name,
            "video": files.stamp(self._paths[video]),
            "subtitles": self._subtitle_digests(video),
        }
        files.write_json(self._file(video, ".source"), note)
        self._file(video, ".error").unlink(missing_ok=True)

    def _subtitle_digests(self, video: str) -> list[str]:
        if not self._with_subtitles:
            return []
        named = self._subtitles[video].path if video in self._subtitles else self._subtitle_folder
        paths = [named] if named and named.is_file() else files_for(self._paths[video], named)
        return [files.digest(path) for path in paths]

    def _is_current(self, video: str) -> bool:
        if note := self._finished(video):
            return video not in self._paths or (
                files.matches(self._paths[video], note["video"])
                and note["subtitles"] == self._subtitle_digests(video)
            )
        # Version 1 named a part for the file's size and time.
        status = self._paths[video].stat()
        name = files.fingerprint(video, status.st_size, status.st_mtime_ns, list(self._rows[video]))
        old = self._folder / (name + self._suffix)
        if adopted := old.exists() and not self._file(video, ".error").exists():
            self._note(video, old)
        return adopted
