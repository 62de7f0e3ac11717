"""Processes a manifest's videos one by one, so that a killed run loses no finished work."""

import collections
import dataclasses
import json
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from framesel_jax.ablation import migrate
from framesel_jax.ablation.datasets.question import Question, VideoFolder
from framesel_jax.ablation.datasets.subtitle_files import find_named, named_subtitles
from framesel_jax.ablation.estimate import Encode, Estimate, JobWork, estimate_jobs
from framesel_jax.ablation.shards import WHOLE, Shard, share_of
from framesel_jax.ablation.store import Location
from framesel_jax.pipeline.engine.scheduler import Engine
from framesel_jax.pipeline.jobs import Job
from framesel_jax.pipeline.models import Models
from framesel_jax.pipeline.sampling.options import Sampling
from framesel_jax.questions.query import Query
from framesel_jax.selectors.oracle import wants_labels
from framesel_jax.support import files
from framesel_jax.support.errors import InputError, VideoError, explain
from framesel_jax.support.threads import cores, in_parallel
from framesel_jax.video.readers import rough_size
from framesel_jax.words.sources import SubtitleFile, files_for

FORMAT, VERSION = "framesel-progress", 4
NOT_DONE = "it is not done yet; run the command, or the shard that has it, again"
SETTINGS = "settings.json"
# The start of the name of a file with the sizes by which shards divide the videos.
SIZES = ".sizes-"
# Decoding this many pixels takes about as long as encoding one frame: a second of 720p.
PIXELS_FOR_ONE_ENCODING = 1280 * 720 * 30


def claim(folder: Path, settings: Mapping[str, Any]) -> None:
    """Ties the progress `folder` of a resumable run to its `settings`, so that results never mix.

    The first call saves the settings there. A later call raises an error if its settings differ.
    """
    if not (folder / SETTINGS).exists():
        folder.mkdir(parents=True, exist_ok=True)
        content = {"format": FORMAT, "version": VERSION, "settings": settings}
        files.write_json(folder / SETTINGS, content, indent=2)
    check_settings(folder, settings)
    content = files.read_json(folder / SETTINGS)
    if "plugins" in settings.keys() - content["settings"].keys():  # An earlier format lacked it.
        content["settings"]["plugins"] = settings["plugins"]
        files.write_json(folder / SETTINGS, content, indent=2)


def check_settings(folder: Path, settings: Mapping[str, Any]) -> None:
    """Refuses a `folder` that holds a run with other `settings`."""
    if not (folder / SETTINGS).exists():
        return
    settings = json.loads(json.dumps(settings))
    content = files.read_versioned(folder / SETTINGS, FORMAT, VERSION)
    earlier, now = _flat(migrate.progress_settings(content, settings)), _flat(settings)
    for name in sorted(
        earlier.keys() | now.keys(), key=lambda name: (name != "method", name == "plugins", name)
    ):
        if earlier.get(name) != now.get(name):
            before, after = earlier.get(name), now.get(name)
            if name == "plugins":
                raise InputError(
                    f"a plug-in's weights, or a module that it imports, changed since {folder} was "
                    "begun; choose another --out, or delete the earlier output. If its results are "
                    "the same, give it an `identity`"
                )
            if name == "model" and _differ_in_precision(before, after):
                name, before, after = (
                    "the precision",
                    str(before).split()[-1],
                    str(after).split()[-1],
                )
            raise InputError(
                f"{folder} was made with other settings ({name} was {before!r}, and is "
                f"now {after!r}); choose another --out, or delete the earlier output"
            )


def _differ_in_precision(before: str | None, after: str | None) -> bool:
    """Returns whether two models' identities differ only in their last word, the precision."""
    models = [(identity or "").rpartition(" ")[0] for identity in (before, after)]
    return models[0] == models[1] != ""


def _flat(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a run's `settings` with the selector's nested "parameters" moved to the top level.

    Each gets the key "the parameter NAME", so that an error can name the one that has changed.
    """
    parameters = {f"the parameter {n}": v for n, v in settings.get("parameters", {}).items()}
    return {name: value for name, value in settings.items() if name != "parameters"} | parameters


def _query(question: Question, number: int, labelled: bool) -> Query:
    """Converts a manifest's `question` to the `Query` that frames are scored and picked for.

    It carries the labelled evidence spans only if `labelled`, which is for an oracle selector.
    `number` is the question's number in the manifest, for error messages.
    """
    try:
        # If the query ends with unlabelled options, only the row's list shows where each begins.
        ends_with_options = question.options and question.query.endswith(" ".join(question.options))
        options = question.options if ends_with_options else ()
        labels = question.spans if labelled else None
        return Query(question.query, question.facets, options=options, labels=labels)
    except InputError as error:
        raise InputError(f"question {number}: {error}") from None


class _Work(NamedTuple):
    """One video with the `queries` that a resumable run processes together and saves in one file.

    `video` is its name in the manifest. The queries share the same `subtitles` file and the same
    `span`, the (start, end) seconds that they ask about, where None means no limit.

    `name` is the stem of the files that hold its result. `path` is the video file, or None if the
    video or the subtitles were not found.
    """

    name: str
    video: str
    queries: tuple[Query, ...]
    path: Path | None
    subtitles: SubtitleFile | None
    span: tuple[float | None, float | None]


class Ledger:
    """The progress of a resumable run, which is kept as files in `folder`.

    Each video's result is one file with the given `suffix`, called a part. A `.source` file beside
    it identifies the video and the subtitles that it was made from. A video that failed has an
    `.error` file. A rerun skips the finished videos, even if they have been deleted, and redoes
    those whose video or subtitles have changed.

    Attributes:
      questions: the questions that the output holds.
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
        self.questions = questions
        self._folder, self._suffix, self._models = folder, suffix, models
        labelled = wants_labels(models.selector)
        self._queries = [_query(q, number, labelled) for number, q in enumerate(questions, 1)]
        self._with_subtitles = models.recipe.subtitles != "none"
        self._subtitles = models.recipe.subtitles_path
        groups: dict[str, dict[Any, list[int]]] = collections.defaultdict(dict)
        for position, question in enumerate(questions):
            named = named_subtitles(question) if self._with_subtitles else None
            groups[question.video].setdefault((named, (question.start, question.end)), []).append(
                position
            )
        if self._subtitles and not self._subtitles.is_dir() and len(groups) > 1:
            raise InputError("for several videos, --subtitles must be auto or a folder")
        self.unfound: dict[int, str] = {}
        # Results that this run got before another one added questions to their videos.
        self.known: dict[int, Location] = {}
        self._work: dict[int, _Work] = {}
        for video, group in groups.items():
            for (named, span), positions in group.items():
                queries = tuple(dict.fromkeys(self._queries[place] for place in positions))
                asked = [repr((q, q.labels)) if q.facets or q.labels else q.text for q in queries]
                key: list[Any] = [video, asked]
                key += [named] if len({each for each, _ in group}) > 1 else []
                key += [span] if span != (None, None) else []
                work = _Work(files.fingerprint(*key), video, queries, None, None, span)
                try:
                    found = (
                        find_named(named[0], named[1], videos, self._subtitles) if named else None
                    )
                    work = work._replace(path=videos.find(video), subtitles=found)
                except (VideoError, OSError) as error:
                    if not self._source_note(work):
                        self.unfound |= dict.fromkeys(positions, str(error))
                self._work |= dict.fromkeys(positions, work)

    def estimate(
        self, videos: Collection[str], work: JobWork, encode: Encode, picks: bool
    ) -> Estimate:
        """Estimates the time and disk space to process the unfinished `videos`, saving no result.

        `work` is the function that computes one video's result, and `encode` turns that into the
        bytes to store. `picks` is true if the results are picked frames, and false if they are
        scores, whose size grows with a video's length.
        """
        files.check_writable(self._folder)
        found = self._found_among(videos)
        jobs = {job: self._sampling(each) for job, each in self._unfinished(found).items()}
        wanted = [place for place, each in self._work.items() if each.video in videos]
        counts = {"questions": len(wanted), "videos": len(videos)}
        counts["videos done"] = len(found) - len(jobs)
        missing = [self.unfound[place] for place in wanted if place in self.unfound]
        return estimate_jobs(
            jobs, self._models, work, encode, counts=counts, missing=missing, picks=picks
        )

    def videos_of(self, videos: Collection[str], shard: Shard) -> set[str]:
        """Returns the names among `videos` that `shard` must process.

        The videos are divided by their length and resolution, so that all shards take about as
        long. The first shard saves these sizes for the others, so that all agree on the division
        even if a video is deleted or changed meanwhile. Call it under the folder's lock.
        """
        if shard == WHOLE:
            return set(videos)
        saved = self._folder / f"{SIZES}{files.fingerprint(sorted(videos))[:16]}"
        if saved.exists():
            return share_of(files.read_json(saved), shard)
        works = [work for work in dict.fromkeys(self._work.values()) if work.video in videos]
        amounts = dict.fromkeys(videos, 0.0)
        for work, amount in zip(works, in_parallel(self._amount, works, cores()), strict=True):
            amounts[work.video] += amount
        files.write_json(saved, amounts)
        return share_of(amounts, shard)

    def _amount(self, work: _Work) -> float:
        """Returns a relative measure of how long `work`, one video with its questions, takes to do.

        It is the seconds of video that are asked about, weighted up for a video with more pixels to
        decode. It serves to balance the shards.
        """
        seconds, pixels_a_second = rough_size(work.path) if work.path else (0, 0)
        start, end = work.span
        seconds = max(min(seconds, end or seconds) - (start or 0), 0)
        return 1 + seconds * (1 + pixels_a_second / PIXELS_FOR_ONE_ENCODING)

    def _sampling(self, work: _Work) -> Sampling:
        """Returns the options for sampling frames for `work`, one video with its questions.

        They are the recipe's, with the start and end narrowed to the time range that is asked
        about.
        """
        sampling, (start, end) = self._models.recipe.sampling, work.span
        ends = [each for each in (end, sampling.end) if each is not None]
        start = max(start or 0, sampling.start or 0) or None
        return dataclasses.replace(sampling, start=start, end=min(ends, default=None))

    def _found_among(self, videos: Iterable[str]) -> list[_Work]:
        """Returns the units of work, each one video with its questions, for the named `videos`.

        A unit is left out if it has no saved result and its video or subtitle file cannot be found.
        """
        wanted = set(videos)
        found = (work for place, work in self._work.items() if place not in self.unfound)
        return [work for work in dict.fromkeys(found) if work.video in wanted]

    def _unfinished(self, works: Iterable[_Work]) -> dict[Job, _Work]:
        return {
            Job(work.path, work.queries, work.subtitles): work
            for work in works
            if work.path and not (self._is_current(work, work.path) or self._old_part(work))
        }

    def run(self, videos: Collection[str], do: JobWork, encode: Encode) -> None:
        """Processes those of the `videos` that are unfinished, and writes each one's result.

        `do` computes the result of a job, and `encode` turns that into the bytes to write.

        A job is one video with its questions. A video that fails gets a file with its error
        instead.
        """
        mine = self._found_among(videos)
        for work in mine:
            if old := self._old_part(work):
                self._mark_finished(work, old, self._sources(work))
        jobs = self._unfinished(mine)
        engine = Engine(progress=True)
        if done := len(mine) - len(jobs):
            print(f"Resuming: {done} of {len(mine)} videos are done.", file=sys.stderr)

        def do_unless_changed(job: Job) -> tuple[Any, dict[str, Any]]:
            work, models = jobs[job], self._models
            if work.span != (None, None):
                models = models.narrowed(models.count, **vars(self._sampling(work)))
            sources = self._sources(work)
            result = do(engine, models, job)
            if self._sources(work) != sources:
                raise VideoError(f"{work.video} or its subtitles changed meanwhile; run this again")
            return result, sources

        finished = engine.run(jobs, do_unless_changed)
        for job, found, error in tqdm(finished, total=len(jobs), unit=" videos", disable=None):
            work = jobs[job]
            self._file(work, ".source").unlink(missing_ok=True)
            if error:
                files.write_json(self._file(work, ".error"), explain(error))
            elif found:
                part = self._file(work, self._suffix)
                files.write_bytes(part, encode(job, found[0]))
                self._mark_finished(work, part, found[1])

    def locations(self) -> list[Location]:
        """Returns, for each question, the file and row that hold its result, or why it has none."""
        notes = {work: self._source_note(work) for work in set(self._work.values())}
        found = []
        for position, query in enumerate(self._queries):
            work = self._work[position]
            if note := notes[work]:
                found.append(Location(note["part"], work.queries.index(query)))
            else:
                error = self.unfound.get(position) or self._error(work)
                found.append(self.known.get(position) or Location(None, error=error))
        return found

    def without_result(self, locations: Sequence[Location]) -> list[int]:
        """Returns the positions of the questions that may keep a result from an earlier output.

        Their video is gone, or has gained questions and is not yet done again. `locations` is what
        the method of that name returned.
        """
        waiting = (place for place, each in enumerate(locations) if each.error == NOT_DONE)
        return [*self.unfound, *waiting]

    def _error(self, work: _Work) -> str:
        path = self._file(work, ".error")
        return str(files.read_json(path)) if path.exists() else NOT_DONE

    def _file(self, work: _Work, suffix: str) -> Path:
        return self._folder / (work.name + suffix)

    def _source_note(self, work: _Work) -> dict[str, Any] | None:
        """Returns the saved note that marks `work`, one video with its questions, as finished.

        The note is the content of a `.source` file, which names the result file and identifies the
        video and subtitles that it was made from. It is None if either file is missing.
        """
        path = self._file(work, ".source")
        note = files.read_json(path) if path.exists() else None
        return note if note and (self._folder / note["part"]).exists() else None

    def _sources(self, work: _Work) -> dict[str, Any]:
        """Returns fingerprints of the video and subtitle files of `work`, as they are now.

        `work` is one video with its questions. The fingerprints are saved with its result, so that
        a later change to those files is noticed.
        """
        assert work.path
        return {"video": files.stamp(work.path), "subtitles": self._subtitle_state(work, work.path)}

    def _mark_finished(self, work: _Work, part: Path, sources: dict[str, Any]) -> None:
        """Marks `work`, one video with its questions, as finished, and removes any saved error.

        It writes a `.source` file that names the result file `part` and holds `sources`, the
        fingerprints of the video and subtitles that the result was made from.
        """
        assert work.path
        note = {"part": part.name, "name": work.video, "path": str(work.path.resolve()), **sources}
        files.write_json(self._file(work, ".source"), note)
        self._file(work, ".error").unlink(missing_ok=True)

    def _subtitle_state(self, work: _Work, video: Path) -> list[Any]:
        """Returns a list that changes when the subtitles of the video file `video` change.

        It has the hash of each subtitle file, followed by their time offset if that is not 0.
        `work`, the video with its questions, may name the file to use. The list is empty if the run
        uses no subtitles.
        """
        if not self._with_subtitles:
            return []
        named, offset = work.subtitles or (self._subtitles, 0)
        paths = [named] if named and named.is_file() else files_for(video, named)
        digests = [files.digest(path) for path in paths]
        return [*digests, offset] if offset else digests

    def _is_current(self, work: _Work, video: Path) -> bool:
        """Returns whether `work`, one video with its questions, has an up-to-date saved result.

        It is up to date if neither the file `video` nor its subtitles have changed since it was
        made.
        """
        if not (note := self._source_note(work)):
            return False
        same_subtitles = note["subtitles"] == self._subtitle_state(work, video)
        return same_subtitles and files.matches(video, note["video"])

    def _old_part(self, work: _Work) -> Path | None:
        """Returns an older release's result file for `work`, one video with its questions.

        Such a file is named as in version 1 of the progress format. The result is None if there is
        none, if the video is missing, or if a result or an error is saved in the current format.
        """
        if not work.path or self._source_note(work) or self._file(work, ".error").exists():
            return None
        name = migrate.part_name(work.video, work.path, map(str, work.queries))
        old = self._folder / (name + self._suffix)
        return old if old.exists() else None
