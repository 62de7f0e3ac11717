"""`framesel answer`."""

import collections
import dataclasses
import sys
from pathlib import Path

import numpy as np
from absl import flags

from framesel_jax.ablation import plot, typeset
from framesel_jax.ablation.accuracy import AnswerSheet
from framesel_jax.ablation.comparison import Comparison, choose_baseline
from framesel_jax.ablation.requests import Asker, Journal, Showing
from framesel_jax.chat.models import connect
from framesel_jax.cli import options
from framesel_jax.datasets.manifest import BENCHMARKS
from framesel_jax.datasets.question import VideoFolder
from framesel_jax.datasets.rows import Row, write_csv, write_rows
from framesel_jax.datasets.runs import read_runs
from framesel_jax.errors import InputError
from framesel_jax.storage.outputs import OutputFolder

JOURNAL = "replies.jsonl"
WRITTEN = [
    "answers.jsonl",
    "comparison.csv",
    "accuracy.csv",
    "accuracy.md",
    "accuracy.tex",
    "accuracy.png",
]


def run(values: flags.FlagValues, arguments: list[str]) -> int:
    """Returns 1 if any question went unanswered."""
    if not arguments:
        raise InputError("expected a keyframe file or a sweep's folder, got none")
    out = options.required_path(values, "out")
    videos = VideoFolder(options.required_path(values, "video_dir"))
    if not values.model:
        raise InputError("--model is required")
    paths, subset = [Path(path).expanduser() for path in arguments], options.subset(values)
    sheet = AnswerSheet([run for path in paths for run in read_runs(path, subset)])
    for path in values.samples:
        sheet.add_samples(Path(path).expanduser())
    choose_baseline(values.baseline, [setting for setting, _ in sheet.answers])
    folder = OutputFolder(out, "answer", WRITTEN)
    showing = Showing(values.model, values.tokens, values.max_side, values.time_codes)
    journal = Journal(out / JOURNAL, showing)
    asker = Asker(lambda: connect(values.model, values.server), showing, journal, videos)
    asked = sheet.ask(asker, values.concurrency, values.max_tokens)

    answers, comparison = list(sheet.rows()), sheet.compare(videos, values.baseline)
    table = _with_failures(comparison, answers)
    renamed = [{"accuracy" if k == "mean" else k: v for k, v in row.items()} for row in table]
    accuracies = [row for row in renamed if row.pop("metric") == "accuracy"]
    with folder.writing() as staging:
        write_rows(staging / "answers.jsonl", answers)
        if accuracies:
            write_csv(staging / "accuracy.csv", accuracies)
            write_csv(staging / "comparison.csv", table)
            grid = typeset.grid(table, _columns(comparison, table), 100)
            typeset.write(grid, staging / "accuracy")
            plot.draw(table, ["accuracy", "recall", "ukss"], staging / "accuracy.png")
            print(typeset.text(grid))
    print(f"Wrote {len(answers)} answers to {out}; {asked} needed a request", file=sys.stderr)
    if unreadable := sum(row["choice"] == "" for row in answers):
        print(f"{unreadable} replies name no option, and count as wrong", file=sys.stderr)
    if sheet.unkeyed:
        print(f"{sheet.unkeyed} questions have no right answer, and are left out", file=sys.stderr)
    failures = collections.Counter(row["error"] for row in answers if "error" in row)
    return options.report_failures(failures, "are not scored (*); run this again to ask them")


def _with_failures(comparison: Comparison, answers: list[Row]) -> list[Row]:
    """The comparison's rows, each with how many of its questions went unanswered."""
    failed = np.full((len(comparison.runs), len(comparison.questions)), np.nan)
    for row in answers:
        if "error" in row:
            failed[comparison.runs.index((row["setting"], row["budget"])), row["question"] - 1] = 1

    def place(row: Row) -> tuple[object, ...]:
        return row["setting"], row["budget"], row["breakdown"], row["group"]

    tally = dataclasses.replace(comparison, values={"failed": failed}).table()
    counts = {place(row): row["questions"] for row in tally}
    return [row | {"failed": counts.get(place(row), 0)} for row in comparison.table()]


def _columns(comparison: Comparison, table: list[Row]) -> dict[str, tuple[str, str]]:
    """A column for each data set, or for one data set and each of its lengths."""

    def groups(breakdown: str) -> list[str]:
        return [*dict.fromkeys(row["group"] for row in table if row["breakdown"] == breakdown)]

    columns = {title: ("accuracy", title) for title in groups("benchmark")}
    if not columns:
        columns = {BENCHMARKS[comparison.questions[0].benchmark].title: ("accuracy", "all")}
        lengths = groups("duration")
        columns |= {name.capitalize(): ("accuracy", name) for name in lengths if len(lengths) > 1}
    return columns | {
        "Group score": ("group_score", "all"),
        "Recall": ("recall", "all"),
        "UKSS": ("ukss", "all"),
    }
