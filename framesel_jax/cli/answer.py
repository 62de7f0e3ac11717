"""`framesel answer`: asks a model each question with its keyframes, and tabulates accuracy."""

import collections
import functools
import logging
import sys
from pathlib import Path
from typing import Any, NamedTuple

from absl import flags

from framesel_jax.ablation import journal, records, typeset
from framesel_jax.ablation.accuracy import AnswerSheet
from framesel_jax.ablation.comparison import COSTS
from framesel_jax.ablation.setting import choose_baseline
from framesel_jax.ablation.comparison import without_seed
from framesel_jax.ablation.datasets.benchmark import Benchmark
from framesel_jax.ablation.datasets.manifest import benchmark_of
from framesel_jax.ablation.datasets.question import VideoFolder
from framesel_jax.ablation.datasets.rows import Row, write_csv, write_rows
from framesel_jax.ablation.runs import Run
from framesel_jax.ablation.runs import read_runs
from framesel_jax.ablation.estimate import Estimate, estimate_requests
from framesel_jax.ablation.prompts import Prompter
from framesel_jax.ablation.requests import Asker
from framesel_jax.chat.models import MAX_TOKENS, connect
from framesel_jax.cli import options, tables, usage
from framesel_jax.cli.define import Flags
from framesel_jax.support import files
from framesel_jax.support.errors import FrameselError, InputError
from framesel_jax.support.outputs import OutputFolder

WRITTEN = ["answers.jsonl", "comparison.csv", "accuracy.csv", records.name("answer")]
WRITTEN += tables.written("accuracy")
# These metrics are further columns of accuracy.csv, beside the accuracy.
BESIDE = ("lmms_eval_accuracy", *COSTS)
NO_DIFFERENCE = dict.fromkeys(["difference", "difference_low", "difference_high"], "")
_log = logging.getLogger(__name__)


class _Command(NamedTuple):
    """One `answer` command line, with its inputs loaded.

    Attributes:
      values: its parsed flags.
      record: the description of it that is saved with the results.
      runs: the keyframes of each setting and budget.
      sheet: the table of answers that is to be filled in.
      benchmark: the user's benchmark from --benchmark, or None.
    """

    values: flags.FlagValues
    record: records.Run
    runs: list[Run]
    sheet: AnswerSheet
    benchmark: Benchmark | None

    @property
    def settings(self) -> list[str]:
        return [setting for setting, _ in self.sheet.answers]

    @property
    def titles(self) -> set[str]:
        """The titles of the benchmarks that the questions come from."""
        return {benchmark_of(question, self.benchmark).title for question in self.sheet.questions}


class _Result(NamedTuple):
    """The result of one command line, and so of one model.

    Attributes:
      answers: its rows of answers.jsonl.
      table: its rows of comparison.csv.
      covered: the questions that have a value, by breakdown, group and metric.
      record: the description of the command that is saved with the results.
      worth_repeating: whether a request failed, so that running the command again may help.
    """

    answers: list[Row]
    table: list[Row]
    covered: dict[tuple[str, str, str], set[object]]
    record: records.Run
    worth_repeating: bool


def run(values: flags.FlagValues, arguments: list[str]) -> int:
    """Asks the questions, and writes the answers and tables. Returns 1 if any went unanswered.

    The tables also keep the rows of other models that were run into the same folder.
    """
    if not (arguments or values.samples):
        raise InputError("expected a keyframe file, a sweep's folder or --samples, got none")
    if arguments and not values.model:
        raise InputError("--model is required")
    out = options.required_path(values, "out")
    names = tables.display_names(values)
    # This refuses to overwrite other files now, before any request is paid for.
    OutputFolder(out, "answer", WRITTEN)
    record = records.describe(options.typed(values), model=values.model or "")
    if values.dry_run:
        return options.report_estimates({out: _estimate(_read(values, arguments, record), out)})
    with journal.opened(out) as replies:
        command = _read(values, arguments, record)
        baseline = choose_baseline(values.baseline, command.settings)
        _warn_of_replacing(command, out)
        others = [each for each in records.read(out, "answer") if each["model"] != record["model"]]
        recalled = [_recall(each, command, baseline, replies) for each in others]
        result = _answer(command, baseline, replies, asking=True)
        with OutputFolder(out, "answer", WRITTEN).writing() as staging:
            _write([*filter(None, recalled), result], min(command.titles), names, staging)
    print(f"Wrote {len(result.answers)} answers to {out}", file=sys.stderr)
    failures = collections.Counter(row["error"] for row in result.answers if "error" in row)
    advice = "; run this again to repeat the requests" if result.worth_repeating else ""
    return options.report_failures(failures, f"are not scored (*){advice}")


def _read(values: flags.FlagValues, arguments: list[str], record: records.Run) -> _Command:
    subset = options.subset(values)
    runs = [run for path in arguments for run in read_runs(records.located(record, path), subset)]
    sheet = AnswerSheet(runs, subset.benchmark)
    if values.blind and runs:
        sheet.add_blind()
    for path in values.samples:
        sheet.add_samples(records.located(record, path))
    record = record | {"questions": len(sheet.questions)}
    return _Command(values, record, runs, sheet, subset.benchmark)


def _estimate(command: _Command, out: Path) -> Estimate:
    values, _, runs, sheet, benchmark = command
    showing = journal.Showing(values.model, values.tokens, values.max_side, values.time_codes)
    choose_baseline(values.baseline, command.settings)
    if not runs:  # Logs alone need no request.
        return Estimate({"requests to make": 0}, collections.Counter(), {}, 0.0)
    videos = VideoFolder(options.required_path(values, "video_dir"))
    asker = Asker(showing, journal.Journal(out / journal.FILE, read_only=True), videos)
    prompter = Prompter(runs, videos, values.subtitles, benchmark)
    requests = list(sheet.requests(prompter, values.max_tokens or MAX_TOKENS).values())
    model = functools.partial(connect, values.model, values.server)
    return estimate_requests(asker, requests, model, values.concurrency)


def _warn_of_replacing(command: _Command, out: Path) -> None:
    earlier, now = records.read(out, "answer"), command.record
    if not earlier and (out / "accuracy.csv").exists():
        _log.warning(
            "this replaces a table that has no record. Its replies are kept: "
            "if it was another model's, run that command again to add its rows"
        )
    for then in earlier:
        if then["model"] == now["model"] and then.get("questions", 0) > now["questions"]:
            counts = f"over {then['questions']} questions by rows over {now['questions']}"
            _log.warning("this replaces the model's rows %s; its replies are kept", counts)


def _answer(command: _Command, baseline: str, replies: journal.Journal, asking: bool) -> _Result:
    """Gets and scores the answers of one command line.

    If `asking` is false, no request is made, and only the replies that are saved in `replies`
    count.
    """
    values, record, runs, sheet, benchmark = command
    showing = journal.Showing(values.model, values.tokens, values.max_side, values.time_codes)
    videos = None
    worth_repeating = False
    if runs:
        folder = options.required_path(values, "video_dir")
        videos = VideoFolder(records.located(record, str(folder)))
        prompter = Prompter(runs, videos, values.subtitles, benchmark)
        asker = Asker(showing, replies, videos)
        requests = sheet.requests(prompter, values.max_tokens or MAX_TOKENS)
        if asking:
            model = functools.partial(connect, values.model, values.server)
            new = asker.ask(requests.values(), model, values.concurrency)
            print(f"{new} answers needed a request", file=sys.stderr)
        else:
            asker.recall(requests.values())
        sheet.fill(requests, asker, f"not asked yet; run this with --model={values.model}")
        worth_repeating = asker.worth_repeating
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

    has_baseline = baseline in [*command.settings, *map(without_seed, command.settings)]
    comparison = sheet.compare(videos, showing, baseline if has_baseline else None)
    table = []
    for row in comparison.table():
        if not has_baseline:
            row |= {"baseline": baseline, "baseline_budget": "", **NO_DIFFERENCE}
        # A sweep records only the overall mean of the frames encoded, and none for each group.
        if row["metric"] != "frames_encoded" or row["breakdown"] == "all":
            table.append(with_model(row))
    answers = [with_model(row) for row in sheet.rows()]
    return _Result(answers, table, comparison.covered(), record, worth_repeating)


def _recall(
    record: records.Run, now: _Command, baseline: str, replies: journal.Journal
) -> _Result | None:
    """Rebuilds another model's result from its earlier command's `record` and saved replies.

    Returns None, with a warning, if its inputs can no longer be read. Refuses a record of another
    benchmark.
    """
    usage.answer(added := Flags([]))
    arguments = added.values(record["command"])[1:]
    name = record["model"] or "a log"
    benchmark = added.values.benchmark
    # This comes before `_read`, which imports the benchmark: a record must never cause an import.
    if benchmark != now.values.benchmark:
        scored = f"by --benchmark={benchmark}" if benchmark else "without --benchmark"
        raise InputError(f"this folder has {name}'s answers {scored}; do so too, or change --out")
    try:
        then = _read(added.values, arguments, record)
        if then.titles == now.titles:
            return _answer(then, baseline, replies, asking=False)
    except FrameselError as error:
        _log.warning("%s is left out of the table: %s", name, error)
        return None
    raise InputError(f"this folder has {name}'s answers on another benchmark; give another --out")


def _write(results: list[_Result], title: str, names: dict[str, str], folder: Path) -> None:
    write_rows(folder / "answers.jsonl", (row for each in results for row in each.answers))
    records.write(folder, "answer", [each.record for each in results])
    _mark_partial_rows(results)
    # A log that several command lines name is still one row.
    table = list({_cell_key(r, r["metric"]): r for each in results for r in each.table}.values())
    means = {_cell_key(row, row["metric"]): row["mean"] for row in table}
    present = {row["metric"] for row in table}
    beside = [name for name in BESIDE if name in present or name in COSTS]
    accuracies = []
    for row in (row for row in table if row["metric"] == "accuracy"):
        renamed = {"accuracy" if name == "mean" else name: row[name] for name in row}
        del renamed["metric"]
        accuracies.append(renamed | {name: means.get(_cell_key(row, name), "") for name in beside})
    if accuracies:
        write_csv(folder / "accuracy.csv", accuracies)
        write_csv(folder / "comparison.csv", table)
        layout = typeset.Layout(table, names, _notes(results, names))
        columns = _columns(title, table)
        plotted = {"Accuracy": "accuracy", "Recall": "recall", "UKSS": "ukss"}
        print(tables.write(layout, columns, plotted, folder / "accuracy"))


def _cell_key(row: Row, metric: str) -> tuple[Any, ...]:
    """Returns the key that identifies the value of `metric` for a row of the table."""
    return row.get("model"), row["setting"], row["budget"], row["breakdown"], row["group"], metric


def _mark_partial_rows(results: list[_Result]) -> None:
    """Clears `all_questions` in the rows of a model that lacks questions that another one has."""
    every = collections.defaultdict[tuple[str, str, str], set[object]](set)
    for result in results:
        for place, questions in result.covered.items():
            every[place] |= questions
    for result in results:
        partial = {place for place, found in result.covered.items() if found != every[place]}
        for row in result.table:
            if (row["breakdown"], row["group"], row["metric"]) in partial:
                row["all_questions"] = False


def _notes(results: list[_Result], names: dict[str, str]) -> list[str]:
    """Returns the notes for the table.

    They say which models answered, how their inputs differed, and how many replies name no option.
    """
    asked = [each.record for each in results if "settings" in each.record]
    models = {str(each["model"]): each["settings"] for each in asked}
    shown = {names.get(model, model): settings for model, settings in models.items()}
    notes = [f"Answered by {', '.join(shown)}."] if shown else []
    for flag in ("tokens", "max_side", "time_codes", "subtitles"):
        if len({settings[flag] for settings in shown.values()}) > 1:
            each = ", ".join(f"{settings[flag]} for {model}" for model, settings in shown.items())
            notes.append(f"The models differ in {flag}: {each}.")
    for result in results:
        if unread := sum(row["choice"] == "" for row in result.answers):
            model = result.record["model"] or "the logs"
            whose = f" of {names.get(model, model)}" if len(results) > 1 else ""
            notes.append(f"{unread} replies{whose} name no option, and count as wrong.")
    return notes


def _columns(title: str, table: list[Row]) -> dict[str, tuple[str, str]]:
    """Returns the metric and the group of each column of the table, by the column's heading.

    Accuracy gets a column for each benchmark. With only one benchmark, it gets an overall column
    and one for each class of video duration. The other metrics follow.
    """

    def groups(breakdown: str) -> list[str]:
        return [*dict.fromkeys(row["group"] for row in table if row["breakdown"] == breakdown)]

    columns = {name: ("accuracy", name) for name in groups("benchmark")}
    if not columns:
        columns = {title: ("accuracy", "all")}
        lengths = groups("duration")
        columns |= {name.capitalize(): ("accuracy", name) for name in lengths if len(lengths) > 1}
    further = ("Group score", "Recall", "UKSS", "Frames encoded", "Visual tokens")
    columns["As lmms-eval reads"] = ("lmms_eval_accuracy", "all")
    return columns | {name: (name.lower().replace(" ", "_"), "all") for name in further}
