"""Processes a manifest's videos one by one, so that a killed run loses no finished work."""

import collections
import functools
import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from framesel_jax.ablation import hosts, migrate
from framesel_jax.ablation.datasets.question import Question, VideoFolder
from framesel_jax.ablation.datasets.subtitle_files import find_named, named_subtitles
from framesel_jax.ablation.estimate import Encode, Estimate, JobWork, estimate_jobs
from framesel_jax.ablation.store import Location
from framesel_jax.pipeline.engine.scheduler import Engine
from framesel_jax.pipeline.jobs import Job
from framesel_jax.pipeline.models import Models
from framesel_jax.questions.query import Query
from framesel_jax.selectors.oracle import wants_labels
from framesel_jax.support import files
from framesel_jax.support.errors import InputError, VideoError, explain
from framesel_jax.words.sources import SubtitleFile, files_for

FORMAT, VERSION = "framesel-progress", 3
SETTINGS = "settings.json"


def claim(folder: Path, settings: Mapping[str, Any]) -> None:
    """Records `settings` in `folder`, or checks that they equal the ones already recorded there."""
    if not (folder / SETTINGS).exists():
        folder.mkdir(parents=True, exist_ok=True)
        content = {"format": FORMAT, "version": VERSION, "settings": settings}
        files.write_json(folder / SETTINGS, content, indent=2)
    check_settings(folder, settings)


def check_settings(folder: Path, settings: Mapping[str, Any]) -> None:
    """Refuses a `folder` that holds a run with other `settings`."""
    if not (folder / SETTINGS).exists():
        return
    settings = json.loads(json.dumps(settings))
    content = files.read_versioned(folder / SETTINGS, FORMAT, VERSION)
    earlier, now = _flat(migrate.progress_settings(content)), _flat(settings)
    for name in sorted(earlier.keys() | now.keys(), key=lambda name: (name != "method", name)):
        if earlier.get(name) != now.get(name):
            before, after = earlier.get(name), now.get(name)
            if name == "model" and before and after and before.split()[:-1] == after.split()[:-1]:
                name, before, after = "the precision", before.split()[-1], after.split()[-1]
            raise InputError(
                f"{folder} was made with other settings ({name} was {before!r}, and is "
                f"now {after!r}); choose another --out, or delete the earlier output"
            )


def _flat(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the settings with the method's nested parameters moved to the top level."""
    parameters = {f"the parameter {n}": v for n, v in settings.get("parameters", {}).items()}
    return {name: value for name, value in settings.items() if name != "parameters"} | parameters


def _query(question: Question, number: int, labelled: bool) -> Query:
    """Returns the pipeline's query for a question, with the evidence spans only if `labelled`."""
    try:
        # If the query ends with unlabelled options, only the row's list shows where each begins.
        ends_with_options = question.options and question.query.endswith(" ".join(question.options))
        options = question.options if ends_with_options else ()
        labels = question.spans if labelled else None
        return Query(question.query, question.facets, options=options, labels=labels)
    except InputError as error:
        raise InputError(f"question {number}: {error}") from None


class _Work(NamedTuple):
    """One unit of work: the `queries` on one `video` whose rows name the same `subtitles`.

    `name` is the stem of the files that hold its result. `path` is the video file, or None if the
    video or the subtitles were not found.
    """

    name: str
    video: str
    queries: tuple[Query, ...]
    path: Path | None
    subtitles: SubtitleFile | None


class Ledger:
    """The progress of a resumable run, which is kept as files in `folder`.

    Each video's result is one file with the given `suffix`, called a part. A `.source` file beside
    it identifies the video and the subtitles that it was made from. A video that failed has an
    `.error` file. A rerun skips the finished videos, even if they have been deleted, and redoes
    those whose video or subtitles have changed.

    Attributes:
      unfound: an error message for each question that has no result and whose video or subtitles
        cannot be found, by the question's position in the manifest.
    """

    def __init__(
        self,
        folder: Path,
        suffix: str,
        questions: Sequence[Question],
        videos: VideoFolder,
        models: Models,
    ) -> None:
        self._folder, self._suffix, self._models = folder, suffix, models
        labelled = wants_labels(models.selector)
        self._queries = [_query(q, number, labelled) for number, q in enumerate(questions, 1)]
        self._with_subtitles = models.recipe.subtitles != "none"
        self._subtitles = models.recipe.subtitles_path
        groups: dict[str, dict[Any, list[int]]] = collections.defaultdict(dict)
        for position, question in enumerate(questions):
            named = named_subtitles(question) if self._with_subtitles else None
            groups[question.video].setdefault(named, []).append(position)
        if self._subtitles and not self._subtitles.is_dir() and len(groups) > 1:
            raise InputError("for several videos, --subtitles must be auto or a folder")
        self.unfound: dict[int, str] = {}
        self._work: dict[int, _Work] = {}
        for video, by_subtitles in groups.items():
            for named, positions in by_subtitles.items():
                queries = tuple(dict.fromkeys(self._queries[place] for place in positions))
                asked = [repr((q, q.labels)) if q.facets or q.labels else q.text for q in queries]
                key = (video, asked, named) if len(by_subtitles) > 1 else (video, asked)
                work = _Work(files.fingerprint(*key), video, queries, None, None)
                try:
                    found = (
                        find_named(named[0], named[1], videos, self._subtitles) if named else None
                    )
                    work = work._replace(path=videos.find(video), subtitles=found)
                except (VideoError, OSError) as error:
                    if not self._source_note(work):
                        self.unfound |= dict.fromkeys(positions, str(error))
                self._work |= dict.fromkeys(positions, work)

    def estimate(self, work: JobWork, encode: Encode, picks: bool) -> Estimate:
        """Estimates the time and disk space that `run` would take, without writing any result.

        The arguments are passed on to `estimate_jobs`.
        """
        files.check_writable(self._folder)
        videos = list(dict.fromkeys(each.video for each in self._work.values()))
        found = self._found_among(videos)
        jobs = list(self._unfinished(found))
        counts = {"questions": len(self._queries), "videos": len(videos)}
        counts["videos done"] = len(found) - len(jobs)
        return estimate_jobs(
            jobs,
            self._models,
            work,
            encode,
            counts=counts,
            missing=self.unfound.values(),
            picks=picks,
        )

    def _found_among(self, videos: Iterable[str]) -> list[_Work]:
        """Returns the work on `videos` whose files were found, or which is finished."""
        wanted = set(videos)
        found = (work for place, work in self._work.items() if place not in self.unfound)
        return [work for work in dict.fromkeys(found) if work.video in wanted]

    def _unfinished(self, works: Iterable[_Work]) -> dict[Job, _Work]:
        return {
            Job(work.path, work.queries, work.subtitles): work
            for work in works
            if work.path and not (self._is_current(work, work.path) or self._old_part(work))
        }

    def run(self, do: JobWork, encode: Encode) -> None:
        """Processes this process's share of the unfinished videos, and writes each one's result.

        `do` computes the result of a job, and `encode` turns that into the bytes to write.
        """
        number, count = hosts.shard()
        videos = list(dict.fromkeys(work.video for work in self._work.values()))
        mine = self._found_among(videos[number::count])
        for work in mine:
            if old := self._old_part(work):
                self._mark_finished(work, old)
        jobs = self._unfinished(mine)
        engine = Engine(progress=True)
        if done := len(mine) - len(jobs):
            print(f"Resuming: {done} of {len(mine)} videos are done.", file=sys.stderr)
        finished = engine.run(jobs, functools.partial(do, engine, self._models))
        for job, result, error in tqdm(finished, total=len(jobs), unit=" videos", disable=None):
            work = jobs[job]
            self._file(work, ".source").unlink(missing_ok=True)
            if error:
                files.write_json(self._file(work, ".error"), explain(error))
            else:
                part = self._file(work, self._suffix)
                files.write_bytes(part, encode(job, result))
                self._mark_finished(work, part)

    def locations(self) -> list[Location]:
        """Returns where each question's result is, or its error, once every process has run."""
        notes = {work: self._source_note(work) for work in set(self._work.values())}
        found = []
        for position, query in enumerate(self._queries):
            work = self._work[position]
            if note := notes[work]:
                found.append(Location(note["part"], work.queries.index(query)))
            else:
                error = self.unfound.get(position) or files.read_json(self._file(work, ".error"))
                found.append(Location(None, error=error))
        return found

    def _file(self, work: _Work, suffix: str) -> Path:
        return self._folder / (work.name + suffix)

    def _source_note(self, work: _Work) -> dict[str, Any] | None:
        """Returns the content of the `.source` file of `work`, or None if it is not finished."""
        path = self._file(work, ".source")
        note = files.read_json(path) if path.exists() else None
        return note if note and (self._folder / note["part"]).exists() else None

    def _mark_finished(self, work: _Work, part: Path) -> None:
        """Writes the `.source` file that says which video and subtitles `part` was made from."""
        assert work.path
        note = {"part": part.name, "video": files.stamp(work.path)}
        note["subtitles"] = self._subtitle_state(work, work.path)
        files.write_json(self._file(work, ".source"), note)
        self._file(work, ".error").unlink(missing_ok=True)

    def _subtitle_state(self, work: _Work, video: Path) -> list[Any]:
        """Returns the hash of each subtitle file of `work`, followed by their offset if not 0."""
        if not self._with_subtitles:
            return []
        named, offset = work.subtitles or (self._subtitles, 0)
        paths = [named] if named and named.is_file() else files_for(video, named)
        digests = [files.digest(path) for path in paths]
        return [*digests, offset] if offset else digests

    def _is_current(self, work: _Work, video: Path) -> bool:
        """Returns whether `work` is finished, and its video and subtitles are unchanged since."""
        if not (note := self._source_note(work)):
            return False
        same_subtitles = note["subtitles"] == self._subtitle_state(work, video)
        return same_subtitles and files.matches(video, note["video"])

    def _old_part(self, work: _Work) -> Path | None:
        """Returns the result file that version 1 of the progress format left for `work`, if any."""
        if not work.path or self._source_note(work) or self._file(work, ".error").exists():
            return None
        name = migrate.part_name(work.video, work.path, map(str, work.queries))
        old = self._folder / (name + self._suffix)
        return old if old.exists() else None
