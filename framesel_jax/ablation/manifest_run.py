"""What `extract` and `batch` share: a resumable run of a part of a manifest into one output."""

import collections
import contextlib
import dataclasses
import logging
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from framesel_jax.ablation import migrate, records, resumable
from framesel_jax.ablation.datasets.manifest import Subset, read_manifest
from framesel_jax.ablation.datasets.question import Question, VideoFolder, line_up
from framesel_jax.ablation.estimate import Encode, Estimate, JobWork
from framesel_jax.ablation.resumable import Ledger
from framesel_jax.ablation.shards import WHOLE, Shard
from framesel_jax.ablation.store import Location
from framesel_jax.pipeline.cache import Cache
from framesel_jax.pipeline.models import Models
from framesel_jax.pipeline.sampling.options import Sampling
from framesel_jax.pipeline.select import recipe_from
from framesel_jax.support import files

# The questions that runs with a subset have asked for.
ASKED, LOCK = "asked.json", ".lock"
_log = logging.getLogger(__name__)


def warn_of_failures(outcomes: Sequence[Location]) -> None:
    """Logs the commonest reasons why questions failed."""
    reasons = collections.Counter(location.error for location in outcomes if location.error)
    for reason, count in reasons.most_common(10):
        _log.warning("%d question(s) failed: %s", count, reason)


@contextlib.contextmanager
def models_for(
    progress: Path, defaults: Mapping[str, Any], given: Mapping[str, Any], dry_run: bool
) -> Iterator[Models]:
    """A context manager that yields the `Models` (recipe, scorers, selector) for a manifest.

    Each option of the recipe comes from `given`, or else from `defaults`. `progress` is the folder
    of the run's saved results; if a run was begun there, the defaults that it began with come next,
    so that it can resume. A `dry_run` gets a temporary cache, so that it leaves nothing behind.
    """
    resumed = migrate.resumed_defaults(progress / resumable.SETTINGS)
    # The benchmarks' main results are without subtitles.
    defaults = {"subtitles": "none", **resumed, **defaults}
    if isinstance(given.get("sampling"), Sampling):
        defaults = {name: each for name, each in defaults.items() if name not in vars(Sampling())}
    recipe = recipe_from(**{**defaults, **given})
    if not (dry_run and isinstance(recipe.cache, Cache)):
        yield Models(recipe)
        return
    with tempfile.TemporaryDirectory() as folder:
        cache = Cache(folder, recipe.cache.max_bytes / 1e9, recipe.cache.tokens)
        yield Models(dataclasses.replace(recipe, cache=cache))


class Task(NamedTuple):
    """What `extract` or `batch` computes for each video of a manifest, and how that is saved.

    `ManifestRun` carries it out. The output is a store or a keyframe file, and a ledger is the
    object that tracks which videos are finished.

    Attributes:
      progress: the folder that keeps each video's result, in a file with this `suffix`.
      settings: all that decides a result. A run resumes only under the same.
      work: computes a video's result.
      encode: turns that result into the bytes of its file.
      written: returns the questions that the output holds so far.
      write: writes the output from a ledger's results, and returns each question's outcome.
      records_in: the folder that gets the record of the run.
    """

    progress: Path
    suffix: str
    settings: Mapping[str, Any]
    work: JobWork
    encode: Encode
    written: Callable[[], Sequence[Question]]
    write: Callable[[Ledger], Sequence[Location]]
    records_in: Path


class ManifestRun:
    """A resumable run of `extract` or `batch` over the questions in the `subset` of a `manifest`.

    `task` says what to compute for each video with the `models`, and how to write the output, which
    is a store or a keyframe file. The output only grows: it holds this subset's questions, and
    those of every earlier or simultaneous run into the same output.
    """

    def __init__(
        self, manifest: Path, video_dir: Path, subset: Subset, models: Models, task: Task
    ) -> None:
        self._subset, self._models, self._task = subset, models, task
        self._videos = VideoFolder(video_dir)
        self._every = read_manifest(manifest, subset.benchmark)
        self._wanted = subset.positions(self._every)
        self._wanted_videos = {self._every[position].video for position in self._wanted}

    def estimate(self, picks: bool) -> Estimate:
        """Estimates the time and disk space that `run` would take, and writes nothing.

        `picks` is true if the results are picked frames, and false if they are scores, whose size
        grows with a video's length.
        """
        task = self._task
        resumable.check_settings(task.progress, task.settings)
        ledger = self._ledger(self._scope())
        return ledger.estimate(self._wanted_videos, task.work, task.encode, picks)

    def run(self, shard: Shard, record: records.Run) -> list[Location]:
        """Processes the unfinished videos of one `shard`, and rewrites the store or keyframe file.

        That output gets the results that all shards have finished so far. `record`, which describes
        this call, is saved too.

        Returns:
          For each of this shard's questions, where its result is or why it has none.
        """
        task, lock = self._task, FileLock(self._task.progress / LOCK)
        scope = self._scope()
        ledger = self._ledger(scope)  # A fault in the manifest shows before anything is written.
        task.progress.mkdir(parents=True, exist_ok=True)
        with lock:
            resumable.claim(task.progress, task.settings)
            if (now := self._scope(register=True)) != scope:
                scope, ledger = now, self._ledger(now)
            if shard != WHOLE:  # Should every shard be killed, the output says what is missing.
                task.write(ledger)
            mine = ledger.videos_of(self._wanted_videos, shard)
        ledger.run(mine, task.work, task.encode)
        with lock:
            if (now := self._scope()) != scope:
                done = dict(zip(scope, ledger.locations(), strict=True))
                ledger = self._ledger(now)
                ledger.known = {
                    n: done[at] for n, at in enumerate(now) if at in done and done[at].part
                }
            locations = task.write(ledger)
            if all(location.error != resumable.NOT_DONE for location in locations):
                for sizes in task.progress.glob(f"{resumable.SIZES}*"):
                    sizes.unlink()
            records.add(task.records_in, record, replacing=self._subset.is_everything)
        pairs = zip(ledger.questions, locations, strict=True)
        return [location for question, location in pairs if question.video in mine]

    def _ledger(self, positions: Sequence[int]) -> Ledger:
        questions = [self._every[position] for position in positions]
        task = self._task
        return Ledger(task.progress, task.suffix, questions, self._videos, self._models)

    def _scope(self, register: bool = False) -> list[int]:
        """Returns the positions in the manifest of the questions that the output should hold.

        They are this run's questions, and those that other runs into the same output have asked
        for. With `register`, the list is also saved to a file, so that simultaneous runs keep these
        questions when they rewrite the output.
        """
        if self._subset.is_everything:
            return self._wanted
        keys, path = _keys(self._every), self._task.progress / ASKED
        asked = {*(files.read_json(path) if path.exists() else ()), *_keys(self._task.written())}
        asked |= {keys[position] for position in self._wanted}
        if register:
            files.write_json(path, sorted(asked))
        return [position for position, key in enumerate(keys) if key in asked]


def _keys(questions: Sequence[Question]) -> list[str]:
    return [files.fingerprint(key)[:16] for key in line_up(questions)]
