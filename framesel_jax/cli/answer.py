"""`framesel answer`."""

import collections
import dataclasses
import functools
import logging
import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from absl import flags

from framesel_jax import files
from framesel_jax.ablation import journal, records, typeset
from framesel_jax.ablation.accuracy import AnswerSheet
from framesel_jax.ablation.comparison import Comparison, choose_baseline
from framesel_jax.ablation.prompts import Prompter
from framesel_jax.ablation.requests import Asker
from framesel_jax.chat.models import MAX_TOKENS, connect
from framesel_jax.cli import options, tables, usage
from framesel_jax.cli.define import Flags
from framesel_jax.datasets.manifest import benchmark_of
from framesel_jax.datasets.question import VideoFolder
from framesel_jax.datasets.rows import Row, write_csv, write_rows
from framesel_jax.datasets.runs import read_runs
from framesel_jax.errors import FrameselError, InputError
from framesel_jax.storage.outputs import OutputFolder

WRITTEN = ["answers.jsonl", "comparison.csv", "accuracy.csv", records.name("answer")]
WRITTEN += tables.written("accuracy")
# These metrics are columns of accuracy.csv.
BESIDE = ("lmms_eval_accuracy", *typeset.COSTS)
_log = logging.getLogger(__name__)


class _Result(NamedTuple):
    """One model's `answers` and `table`, the `title` of its data set, and its `record`."""

    answers: list[Row]
    table: list[Row]
    title: str
    record: records.Run


def run(values: flags.FlagValues, arguments: list[str]) -> int:
    """Returns 1 if any question went unanswered."""
    if not (arguments or values.samples):
        raise InputError("expected a keyframe file, a sweep's folder or --samples, got none")
    if arguments and not values.model:
        raise InputError("--model is required")
    out, names = options.required_path(values, "out"), tables.display_names(values)
    OutputFolder(out, "answer", WRITTEN)  # A clash shows before anything is paid for.
    with journal.opened(out) as replies:
        record = records.describe(options.typed(values), model=values.model or "")
        result = _answer(values, arguments, record, replies, asking=True)
        earlier = [each for each in records.read(out, "answer") if each["model"] != record["model"]]
        results = [*filter(None, (_recall(each, values, replies) for each in earlier)), result]
        with OutputFolder(out, "answer", WRITTEN).writing() as staging:
            _write(results, names, staging)
    print(f"Wrote {len(result.answers)} answers to {out}", file=sys.stderr)
    if unreadable := sum(row["choice"] == "" for row in result.answers):
        print(f"{unreadable} replies name no option, and count as wrong", file=sys.stderr)
    failures = collections.Counter(row["error"] for row in result.answers if "error" in row)
    return options.report_failures(failures, "are not scored (*); run this again to ask them")


def _answer(
    values: flags.FlagValues,
    arguments: list[str],
    record: records.Run,
    replies: journal.Journal,
    asking: bool,
) -> _Result:
    """One command line's result. Unless it is `asking`, only the replies that are kept count."""
    subset = options.subset(values)
    runs = [run for path in arguments for run in read_runs(records.located(record, path), subset)]
    sheet, videos = AnswerSheet(runs, subset.benchmark), None
    showing = journal.Showing(values.model, values.tokens, values.max_side, values.time_codes)
    if values.blind and runs:
        sheet.add_blind()
    for path in values.samples:
        sheet.add_samples(records.located(record, path))
    choose_baseline(values.baseline, [setting for setting, _ in sheet.answers])
    if runs:
        folder = options.required_path(values, "video_dir")
        videos = VideoFolder(records.located(record, str(folder)))
        prompter = Prompter(runs, videos, values.subtitles, subset.benchmark)
        asker = Asker(showing, replies, videos)
        requests = sheet.requests(prompter, values.max_tokens or MAX_TOKENS)
        if asking:
            model = functools.partial(connect, values.model, values.server)
            new = asker.ask(requests.values(), model, values.concurrency)
            print(f"{new} answers needed a request", file=sys.stderr)
        else:
            asker.recall(requests.values())
        sheet.fill(requests, asker, f"not asked yet; run this with --model={values.model}")
        record = record | {
            "video_dir": values.video_dir,
            "settings": {**showing._asdict(), "temperature": 0, "subtitles": prompter.subtitles},
            "prompt": next((request.prompt for request in requests.values()), ""),
            "keyframes": {str(run.path): files.digest(run.path) for run in runs},
        }
    if sheet.unkeyed and asking:
        print(f"{sheet.unkeyed} questions have no right answer, and are left out", file=sys.stderr)

    def with_model(row: Row) -> Row:
        return {"model": "" if row["setting"] in sheet.logged else values.model, **row}

    answers = list(sheet.rows())
    table = _with_failures(sheet.compare(videos, showing, values.baseline), answers)
    title = benchmark_of(sheet.questions[0], subset.benchmark).title
    return _Result([*map(with_model, answers)], [*map(with_model, table)], title, record)


def _recall(record: records.Run, now: flags.FlagValues, replies: journal.Journal) -> _Result | None:
    """The result of an earlier command line for another model, from the replies that are kept."""
    usage.answer(added := Flags([]))
    arguments = added.values(record["command"])[1:]
    if added.values.benchmark not in (None, now.benchmark):  # A record never imports code.
        raise InputError(
            f"this folder has {record['model']}'s answers by --benchmark={added.values.benchmark}; "
            "give that too, or another --out"
        )
    try:
        return _answer(added.values, arguments, record, replies, asking=False)
    except FrameselError as error:
        _log.warning("%s is left out of the table: %s", record["model"] or "a log", error)
        return None


def _write(results: list[_Result], names: dict[str, str], folder: Path) -> None:
    write_rows(folder / "answers.jsonl", (row for each in results for row in each.answers))
    records.write(folder, "answer", [each.record for each in results])
    # A log that several command lines name is still one row.
    table = list({_place(r, r["metric"]): r for each in results for r in each.table}.values())
    means = {_place(row, row["metric"]): row["mean"] for row in table}
    present = {row["metric"] for row in table}
    beside = [name for name in BESIDE if name in present or name in typeset.COSTS]
    accuracies = []
    for row in (row for row in table if row["metric"] == "accuracy"):
        own = {"accuracy" if name == "mean" else name: row[name] for name in row}
        del own["metric"]
        accuracies.append(own | {name: means.get(_place(row, name), "") for name in beside})
    if accuracies:
        write_csv(folder / "accuracy.csv", accuracies)
        write_csv(folder / "comparison.csv", table)
        models = ", ".join(filter(None, dict.fromkeys(row["model"] for row in table)))
        layout = typeset.Layout(table, names, [f"Answered by {models}."] if models else [])
        columns = _columns(results[-1].title, table)
        plotted = {"Accuracy": "accuracy", "Recall": "recall", "UKSS": "ukss"}
        print(tables.write(layout, columns, plotted, folder / "accuracy"))


def _place(row: Row, metric: str) -> tuple[Any, ...]:
    return row.get("model"), row["setting"], row["budget"], row["breakdown"], row["group"], metric


def _with_failures(comparison: Comparison, answers: list[Row]) -> list[Row]:
    """The comparison's rows, each with how many of its questions went unanswered."""
    failed = np.full((len(comparison.runs), len(comparison.questions)), np.nan)
    for row in answers:
        if "error" in row:
            failed[comparison.runs.index((row["setting"], row["budget"])), row["question"] - 1] = 1
    tally = dataclasses.replace(comparison, values={"failed": failed}).table()
    counts = {_place(row, ""): row["questions"] for row in tally}
    return [row | {"failed": counts.get(_place(row, ""), 0)} for row in comparison.table()]


def _columns(title: str, table: list[Row]) -> dict[str, tuple[str, str]]:
    """A column for each data set, or for one data set and each of its lengths."""

    def groups(breakdown: str) -> list[str]:
        return [*dict.fromkeys(row["group"] for row in table if row["breakdown"] == breakdown)]

    columns = {name: ("accuracy", name) for name in groups("benchmark")}
    if not columns:
        columns, lengths = {title: ("accuracy", "all")}, groups("duration")
        columns |= {name.capitalize(): ("accuracy", name) for name in lengths if len(lengths) > 1}
    further = ("Group score", "Recall", "UKSS", "Frames encoded", "Visual tokens")
    columns["As lmms-eval reads"] = ("lmms_eval_accuracy", "all")
    return columns | {name: (name.lower().replace(" ", "_"), "all") for name in further}
