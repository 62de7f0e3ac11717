"""`SweepResult`: the frames and metrics of a sweep, as tables and as files."""

import functools
import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from filelock import FileLock

from framesel_jax.ablation import paper, provenance, records, tables, typeset
from framesel_jax.ablation.datasets.manifest import benchmark_of
from framesel_jax.ablation.datasets.question import Question
from framesel_jax.ablation.datasets.rows import Row, write_csv
from framesel_jax.ablation.keyframe_files import write_keyframes
from framesel_jax.ablation.results import StoreResult
from framesel_jax.ablation.runs import KEYFRAMES, SETTINGS, Run, earlier_sweep, sweep_files
from framesel_jax.ablation.setting_data import with_columns
from framesel_jax.ablation.shards import WHOLE, Shard
from framesel_jax.ablation.splits import Choice
from framesel_jax.selectors.base import Selector
from framesel_jax.selectors.parameters import code_in
from framesel_jax.support import files, plugin_state
from framesel_jax.support.errors import InputError, check_choice
from framesel_jax.support.outputs import OutputFolder

# Recall and UKSS come first, because they follow accuracy most closely.
PLOTTED = {
    title: title.lower() for title in ("Recall", "UKSS", "Precision", "Coverage", "Redundancy")
}
COLUMNS = {title: (metric, "all") for title, metric in PLOTTED.items()}
COLUMNS["Frames encoded"] = ("frames_encoded", "all")
WRITTEN = ["questions.csv", "metrics.csv", "chosen.csv", records.name("sweep")]
WRITTEN += [*tables.written("metrics"), f"{KEYFRAMES}/{SETTINGS}"]
# A note names at most this many sets of settings with identical picks, and this many of each.
LISTED = 5
_log = logging.getLogger(__name__)


class Presentation(NamedTuple):
    """How the picks of a sweep are reported.

    Attributes:
      published: files of keyframes, which become further settings.
      choice: how to keep only each method's best point of the grid, or None to keep all.
      baseline: the name of the setting that the others are compared with, or None for the default.
      names: what the printed tables call a setting, a method or a store.
      notes: the sentences below the printed tables.
    """

    published: Sequence[Run]
    choice: Choice | None
    baseline: str | None
    names: Mapping[str, str]
    notes: Sequence[str]


def output_folder(out: Path) -> OutputFolder:
    """Returns the object through which a sweep writes its keyframes and tables to the folder `out`.

    It raises an error if that would overwrite a file that is not an earlier output of a sweep.
    """
    return OutputFolder(out, "sweep", WRITTEN, earlier_sweep)


class SweepResult:
    """The frames that each setting of a sweep picked, at each budget, with their metrics.

    Printing it gives the table of overall means. A method's `store` argument names one of several
    stores, and is not needed if there is only one.
    """

    def __init__(
        self,
        results: Mapping[str, StoreResult],
        presentation: Presentation,
        record: records.Run,
        shard: Shard,
    ) -> None:
        self._swept, self._presentation = results, presentation
        self._record, self._shard = record, shard
        self._saved: tuple[Path, dict[Path, str]] | None = None

    def __repr__(self) -> str:
        first = next(iter(self._shown.values()))
        size = f"{len(first.settings)} settings, {self.size} questions"
        return f"<SweepResult: {size}, budgets {list(first.picks)}>"

    def __str__(self) -> str:
        return typeset.text(self._layout.by_setting(COLUMNS))

    @property
    def size(self) -> int:
        """The number of questions that are reported, in all stores together."""
        return sum(len(result.store) for result in self._shown.values())

    @property
    def settings(self) -> dict[str, Selector | Path]:
        """The selector of each setting by name, or the path of a file of published keyframes."""
        result = self._of(None)
        return {each.name: made for each, made in zip(result.settings, result.made, strict=True)}

    @property
    def questions(self) -> list[Question]:
        """The Q questions, in the order of the arrays that `frames` and `metrics` return."""
        return self._of(None).store.questions

    @property
    def chosen(self) -> list[Row]:
        """The outcome of tuning parameters on the split `choose_on`, or [] if none was given.

        There is a dict for each combination of parameter values that was tried, with its metric on
        that split and whether it was `chosen` as its method's best.
        """
        return with_columns(self._reported[1])

    @property
    def errors(self) -> list[str]:
        """The reason for each question that has no scores, and so is in no table."""
        locations = (each for result in self._swept.values() for each in result.store.locations)
        return [location.error for location in locations if location.error]

    def frames(self, setting: str, budget: int, store: str | None = None) -> np.ndarray:
        """Returns a setting's frame numbers [Q, K] in the order of picking, padded with -1.

        K is the budget, except for a method that spends it on a larger number of smaller frames.
        """
        return self._of(store).picked(setting, budget).frames

    def times(self, setting: str, budget: int, store: str | None = None) -> np.ndarray:
        """Returns the times [Q, K] of the frames that `setting` picked for Q questions at `budget`.

        They are in seconds, in the order of picking, and padded with NaN. `store` names the store
        if the sweep had several.
        """
        return self._of(store).picked(setting, budget).times

    def metrics(self, budget: int, store: str | None = None) -> dict[str, np.ndarray]:
        """Returns the metrics of the frames picked at `budget`, such as recall, by their names.

        Each is an array [settings, questions], with NaN where it is undefined. `store` names the
        store if the sweep had several.
        """
        return self._of(store).metrics(budget)

    def table(self, seed: int = 0, baseline: str | None = None) -> list[Row]:
        """Returns a row for each store, setting, budget, group of questions and metric.

        The rows suit `pandas.DataFrame`. Each parameter is a column. A row has the mean and the
        paired difference to the baseline, each with a 95% bootstrap interval that is drawn with
        `seed`. The bootstrap resamples whole videos, or questions in a group of fewer than ten.
        """
        is_default = (seed, baseline) == (0, None)
        return with_columns(self._table if is_default else self._compare(seed, baseline))

    def save(self, out: files.PathLike) -> bool:
        """Writes the keyframes, tables, plots and record to the folder `out`.

        It returns False if this is a shard and others are still to come. The last shard that is
        saved in a folder writes the whole result there.
        """
        out = Path(out).expanduser()
        if self._shard == WHOLE:
            self._write(out)
            return True
        out.mkdir(parents=True, exist_ok=True)
        with FileLock(out / ".framesel-sweep.lock"):
            if shares := self._join_shards(out):
                self._write(out)
            for share in shares:  # They stay until now, in case this process is killed.
                share.unlink()
        return bool(shares)

    def _write(self, out: Path) -> None:
        earlier = _keyframe_digests(out)
        with output_folder(out).writing() as staging:
            self.write_keyframes(staging)
            write_csv(staging / "metrics.csv", self.table())
            write_csv(staging / "questions.csv", list(self._per_question()))
            if self.chosen:
                write_csv(staging / "chosen.csv", self.chosen)
            tables.write(self._layout, COLUMNS, PLOTTED, staging / "metrics")
            records.write(staging, [self._record])
        self._saved = out.absolute(), _keyframe_digests(out)
        is_changed = earlier and earlier != self._saved[1]
        if is_changed and OutputFolder(out, "answer", []).remove(records.name("answer")):
            _log.warning(
                "removed the earlier sweep's accuracies; the replies are kept for `answer`"
            )

    def saved_in(self) -> Path | None:
        """Returns the folder in which this result was saved, if that still has its keyframes."""
        if self._saved and _keyframe_digests(self._saved[0]) == self._saved[1]:
            return self._saved[0]
        return None

    def write_keyframes(self, out: Path) -> None:
        """Writes a keyframe file for each setting and budget into the folder `out`/keyframes.

        With several stores, each gets a subfolder there. No tables or plots are written.
        """
        for name, result in self._shown.items():
            write_keyframes(result, out / KEYFRAMES / (name if len(self._shown) > 1 else ""))

    def _of(self, store: str | None) -> StoreResult:
        if store is None and len(self._shown) > 1:
            stores = ", ".join(self._shown)
            raise InputError(f"the sweep has several stores, so name one of {stores}")
        check_choice("store", store or next(iter(self._shown)), self._shown)
        return self._shown[store or next(iter(self._shown))]

    @property
    def _shown(self) -> dict[str, StoreResult]:
        return self._reported[0]

    @functools.cached_property
    def _reported(self) -> tuple[dict[str, StoreResult], list[Row]]:
        """The results that the tables show, by store name, and the rows that document any tuning.

        Picks from the user's keyframe files are added as further settings. If parameters are tuned
        on a split, only each method's best values are kept, on the reporting split, and the list
        has a row for each combination that was tried. Otherwise the list is empty.
        """
        published, choice, *_ = self._presentation
        shown, chosen = {}, []
        for name, result in self._swept.items():
            for run in published:
                result = result.with_published(run._replace(setting=run.setting.on_store(name)))
            if choice:
                result, rows = choice.apply(result)
                chosen += rows
            shown[name] = result
        return shown, chosen

    @functools.cached_property
    def _table(self) -> list[Row]:
        return self._compare(0, None)

    def _compare(self, seed: int, baseline: str | None) -> list[Row]:
        table = []
        for result in self._shown.values():
            rows = result.comparison(baseline or self._presentation.baseline).table(seed)
            trained = provenance.trained_on(result.settings, result.store)
            same_as = {name: first for first, *rest in result.identical for name in rest}
            for row in rows:
                name = row["setting"].name
                row |= {"trained_on": trained.get(name, 0), "same_frames_as": same_as.get(name)}
            if any(setting.paper for setting in result.settings):
                paper.add_reported(rows, {benchmark_of(q).title for q in result.store.questions})
            table += rows
        return table

    def _per_question(self) -> Iterator[Row]:
        for result in self._shown.values():
            yield from result.comparison(None).per_question()

    @functools.cached_property
    def _layout(self) -> typeset.Layout:
        _, choice, _, names, notes = self._presentation
        notes = [*notes, *([str(choice)] if choice else [])]
        if self._shard != WHOLE:
            notes.append("These are only the videos of shard {}/{}.".format(*self._shard))
        for name, result in self._shown.items():
            where = f" on {name}" if len(self._shown) > 1 else ""
            notes += [*result.notes, *_notes_on_identical(result.identical, where)]
        return typeset.Layout(self._table, names, notes)

    def _join_shards(self, out: Path) -> list[Path]:
        """Saves this shard's picks in `out`, and merges in all others' if none is still to come.

        It returns the files of all the shards if so, and otherwise an empty list.
        """
        number, count = self._shard
        stores = [result.store.fingerprint() for result in self._swept.values()]
        made = [each for result in self._swept.values() for each in result.made]
        code = [code for each in made if isinstance(each, Selector) for code in code_in(each)]
        settings = self._record["arguments"], self._record["settings"]
        sweep = files.fingerprint(settings, stores, plugin_state.fingerprint(code))[:16]
        shares = {
            (name, shard): out / f".share-{sweep}-{place}-{shard}-of-{count}.safetensors"
            for place, name in enumerate(self._swept)
            for shard in range(count)
        }
        for name, result in self._swept.items():
            result.save_share(shares[name, number])
        if not all(map(Path.exists, shares.values())):
            return []
        for (name, _), path in shares.items():
            self._swept[name].absorb_share(path)
        self._shard = WHOLE
        for cached in ("_reported", "_table", "_layout"):
            vars(self).pop(cached, None)
        return list(shares.values())


def _notes_on_identical(identical: Sequence[Sequence[str]], where: str) -> list[str]:
    notes = []
    for names in identical[:LISTED]:
        more = f" and {len(names) - LISTED} more" if len(names) > LISTED else ""
        notes.append(f"These picked identical frames{where}: {'; '.join(names[:LISTED])}{more}.")
    if len(identical) > LISTED:
        notes.append(
            f"So did {len(identical) - LISTED} more sets; see same_frames_as in metrics.csv."
        )
    return notes


def _keyframe_digests(out: Path) -> dict[Path, str]:
    return {path.relative_to(out): files.digest(path) for path in sweep_files(out)}
