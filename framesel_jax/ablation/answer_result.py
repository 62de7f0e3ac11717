"""`AnswerResult`: the accuracies of one or more models, as tables and as files."""

import collections
import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from framesel_jax.ablation import records, tables, typeset
from framesel_jax.ablation.comparison import COSTS, Comparison
from framesel_jax.ablation.datasets.rows import Row, write_csv, write_rows
from framesel_jax.ablation.setting_data import with_columns
from framesel_jax.support.errors import InputError
from framesel_jax.support.outputs import OutputFolder

WRITTEN = ["answers.jsonl", "comparison.csv", "accuracy.csv", records.name("answer")]
WRITTEN += tables.written("accuracy")
# These metrics are columns of accuracy.csv.
BESIDE = ("lmms_eval_accuracy", *COSTS)
PLOTTED = {"Accuracy": "accuracy", "Recall": "recall", "UKSS": "ukss"}


class ModelResult(NamedTuple):
    """The outcome of one call of `answer`, for one model.

    Attributes:
      answers: a row for each setting, budget and question, with the reply and its score.
      table: the statistics of every metric.
      comparison: every metric of each question.
      record: the record of the call.
      title: the name of the benchmark.
      requests: how many requests had to be sent.
      worth_repeating: whether a request failed that may succeed in another call.
    """

    answers: list[Row]
    table: list[Row]
    comparison: Comparison
    record: records.Run
    title: str
    requests: int
    worth_repeating: bool


def output_folder(out: Path) -> OutputFolder:
    """Returns the object through which `answer` writes its tables and plots to the folder `out`.

    It raises an error if that would overwrite a file that is not an earlier output of `answer`.
    """
    return OutputFolder(out, "answer", WRITTEN)


class AnswerResult:
    """A model's answers about some picks, with its accuracies. Printing it gives their table.

    The tables also have the rows of any other model that answered into the same folder.

    Attributes:
      requests: how many requests were sent, because their replies were not yet kept.
      worth_repeating: whether a request failed that may succeed in another call.
    """

    def __init__(self, results: Sequence[ModelResult], names: Mapping[str, str]) -> None:
        self._results, self._latest, self._names = results, results[-1], names
        self.requests, self.worth_repeating = self._latest.requests, self._latest.worth_repeating
        _mark_other_questions(results)
        # A log that several calls name is still one row.
        rows = (row for result in results for row in result.table)
        self._table = list({_place(row, row["metric"]): row for row in rows}.values())

    def __repr__(self) -> str:
        return f"<AnswerResult: {len(self._latest.answers)} answers, {len(self.errors)} failed>"

    def __str__(self) -> str:
        return typeset.text(self._layout.by_setting(self._columns())) if self.table() else ""

    @property
    def answers(self) -> list[Row]:
        """A row for each setting, budget and question, with the `reply` and if it is `correct`."""
        return _named(self._latest.answers)

    @property
    def errors(self) -> list[str]:
        """The reason for each answer that failed, and so is not scored."""
        return [row["error"] for row in self._latest.answers if "error" in row]

    def correct(self, setting: str, budget: int | None = None) -> np.ndarray:
        """Returns a setting's score on each question, [Q], from 0 to 1, or NaN if it has none.

        The questions are in the order in which they were given. `budget` is needed only if the
        setting has several.
        """
        comparison = self._latest.comparison
        places = [
            place
            for place, (each, frames) in enumerate(comparison.runs)
            if each.name == setting and budget in (None, frames)
        ]
        if len(places) != 1:
            known = ", ".join(f"{each.name} at {frames}" for each, frames in comparison.runs)
            raise InputError(f"name one setting and budget of these: {known}")
        return np.asarray(comparison.values["accuracy"][places[0]])

    def table(self) -> list[Row]:
        """Returns a row of accuracy for each model, setting, budget and group of questions.

        The rows suit `pandas.DataFrame`. Each parameter is a column. A row has the `accuracy` and
        its paired `difference` to the baseline, each with a 95% bootstrap interval, and the costs.
        """
        means = {_place(row, row["metric"]): row["mean"] for row in self._table}
        present = {row["metric"] for row in self._table}
        beside = [name for name in BESIDE if name in present or name in COSTS]
        accuracies = []
        for row in self._table:
            if row["metric"] == "accuracy":
                own = {"accuracy" if name == "mean" else name: row[name] for name in row}
                del own["metric"]
                accuracies.append(own | {name: means.get(_place(row, name)) for name in beside})
        return with_columns(accuracies)

    def comparison(self) -> list[Row]:
        """Returns a dict of statistics for each model, setting, budget, question group and metric.

        The metrics are the accuracy and all others, such as the recall of the picked frames. Each
        dict has the `mean` and the paired `difference` to the baseline, each with a 95% bootstrap
        interval.
        """
        return with_columns(self._table)

    def save(self, out: Path) -> None:
        """Writes the answers, tables, plots and record to the folder `out`."""
        with output_folder(out).writing() as staging:
            answers = [row for result in self._results for row in result.answers]
            write_rows(staging / "answers.jsonl", _named(answers))
            records.write(staging, [result.record for result in self._results])
            if accuracies := self.table():
                write_csv(staging / "accuracy.csv", accuracies)
                write_csv(staging / "comparison.csv", self.comparison())
                tables.write(self._layout, self._columns(), PLOTTED, staging / "accuracy")

    @functools.cached_property
    def _layout(self) -> typeset.Layout:
        return typeset.Layout(self._table, self._names, self._notes())

    def _notes(self) -> list[str]:
        """Returns the footnotes for the table of accuracies.

        They name the models that answered and any difference in how frames were shown to them. They
        also count the replies that name no option, and those that were not sampled at temperature
        0.
        """
        names = self._names
        asked = [result.record for result in self._results if "settings" in result.record]
        shown = {names.get(each["model"], each["model"]): each["settings"] for each in asked}
        notes = [f"Answered by {', '.join(shown)}."] if shown else []
        for flag in ("tokens", "max_side", "time_codes", "subtitles"):
            if len({settings[flag] for settings in shown.values()}) > 1:
                each = ", ".join(
                    f"{settings[flag]} for {model}" for model, settings in shown.items()
                )
                notes.append(f"The models differ in {flag}: {each}.")
        for result in self._results:
            model = result.record["model"] or "the logs"
            whose = f" of {names.get(model, model)}" if len(self._results) > 1 else ""
            if unread := sum(row["choice"] == "" for row in result.answers):
                notes.append(f"{unread} replies{whose} name no option, and count as wrong.")
            sent = result.record.get("sent", ())
            if sampled := sum(each["replies"] for each in sent if "temperature" not in each):
                notes.append(f"{sampled} replies{whose} were not at temperature 0.")
        return notes

    def _columns(self) -> dict[str, tuple[str, str]]:
        """Returns the printed table's columns, as a map from title to (metric, group of questions).

        With several benchmarks, each gets a column of accuracy. A single benchmark gets one
        overall, and one for each class of video length. Further metrics, such as recall and costs,
        follow.
        """

        def groups(breakdown: str) -> list[str]:
            found = (row["group"] for row in self._table if row["breakdown"] == breakdown)
            return list(dict.fromkeys(found))

        columns = {name: ("accuracy", name) for name in groups("benchmark")}
        if not columns:
            columns = {self._latest.title: ("accuracy", "all")}
            if len(lengths := groups("duration")) > 1:
                columns |= {name.capitalize(): ("accuracy", name) for name in lengths}
        columns["As lmms-eval reads"] = ("lmms_eval_accuracy", "all")
        further = ("Group score", "Recall", "UKSS", "Frames encoded", "Visual tokens")
        return columns | {name: (name.lower().replace(" ", "_"), "all") for name in further}


def _named(rows: Sequence[Row]) -> list[Row]:
    return [row | {"setting": row["setting"].name} for row in rows]


def _place(row: Row, metric: str) -> tuple[Any, ...]:
    return row["model"], row["setting"], row["budget"], row["breakdown"], row["group"], metric


def _mark_other_questions(results: Sequence[ModelResult]) -> None:
    """Flags the table rows of each model that lacks some questions that another model answered.

    `results` has one entry for each model. The field `all_questions` of such a row is set to False
    in place, so that the printed table warns that the rows are not comparable.
    """
    if len(results) == 1:
        return
    covered = [result.comparison.covered() for result in results]
    every = collections.defaultdict[tuple[str, str, str], set[object]](set)
    for each in covered:
        for place, questions in each.items():
            every[place] |= questions
    for result, own in zip(results, covered, strict=True):
        partial = {place for place, questions in own.items() if questions != every[place]}
        for row in result.table:
            if (row["breakdown"], row["group"], row["metric"]) in partial:
                row["all_questions"] = False
