"""`answer`: asks a model the questions of some picks, and scores its replies."""

import collections
import functools
import logging
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, overload

from framesel_jax.ablation import journal, own_picks, paper, records, staleness
from framesel_jax.ablation.accuracy import AnswerSheet
from framesel_jax.ablation.answer_result import AnswerResult, ModelResult, output_folder
from framesel_jax.ablation.datasets.benchmark import Benchmark
from framesel_jax.ablation.datasets.manifest import Subset, benchmark_of
from framesel_jax.ablation.datasets.question import VideoFolder
from framesel_jax.ablation.estimate import Estimate, estimate_requests
from framesel_jax.ablation.journal import Journal, Request, Showing
from framesel_jax.ablation.own_picks import Picks, Questions
from framesel_jax.ablation.prompts import Prompter
from framesel_jax.ablation.requests import Asker
from framesel_jax.ablation.runs import read_runs
from framesel_jax.ablation.setting_data import choose_baseline
from framesel_jax.chat.models import MAX_TOKENS, ChatModel, connect
from framesel_jax.pipeline.recipe_fields import PAPER_TOKENS
from framesel_jax.support import files
from framesel_jax.support.errors import FrameselError, InputError
from framesel_jax.support.files import PathLike

NO_DIFFERENCE = dict.fromkeys(
    ["baseline_budget", "difference", "difference_low", "difference_high"]
)
_log = logging.getLogger(__name__)


class _Asking(NamedTuple):
    """How to send requests: a function that opens the model, and how many may run at once."""

    connect: functools.partial[ChatModel]
    concurrency: int


@overload
def answer(*arguments: Any, dry_run: Literal[True], **keywords: Any) -> Estimate: ...
@overload
def answer(*arguments: Any, **keywords: Any) -> AnswerResult: ...
def answer(  # type: ignore[misc]
    picks: Picks | Sequence[Picks] = (),
    model: str | None = None,
    video_dir: PathLike | None = None,
    out: PathLike | None = None,
    server: str | None = None,
    *,
    questions: Questions | None = None,
    blind: bool = False,
    samples: Sequence[PathLike] = (),
    baseline: str | None = None,
    names: Mapping[str, str] | None = None,
    subset: Mapping[str, Any] | None = None,
    limit: int | None = None,
    benchmark: Benchmark | str | None = None,
    tokens: int = PAPER_TOKENS,
    max_side: int | None = None,
    time_codes: bool = True,
    subtitles: PathLike | None = None,
    max_tokens: int | None = None,
    concurrency: int = 8,
    tables: bool = True,
    dry_run: bool = False,
) -> AnswerResult | Estimate:
    """Asks a model every question about the picked frames, and returns its accuracies.

    A set of frames that several settings share is asked about once. Every reply is kept in `out`,
    so a later call asks only what is missing. Another model's results there join the tables.

    Args:
      picks: what `sweep` returns, a sweep's folder, a keyframe file, or a list of these. Your own
        picks are a mapping from a name to the frame numbers [Q, K] or the `Keyframes` of each of
        the `questions`. Negative numbers are padding.
      model: its name on the `server`, or else a transformers model, which runs in this process.
      video_dir: the folder of videos.
      out: the folder for the replies and tables. Without one, nothing is kept.
      server: the URL of an OpenAI-compatible server, whose key is $OPENAI_API_KEY.
      questions: what your own picks are for: a store, a manifest, or some of a store's `questions`.
        By default they are those of a sweep among the `picks`.
      blind: whether to ask each question with no frames too.
      samples: sample logs of lmms-eval, each a further row. Logs alone need no model.
      baseline: the setting to compare with, if not `centred`, `uniform` or the first.
      names: what the printed tables call a setting or a model, such as {"wfs": "Ours"}.
      subset: the values that a row's fields must have, such as {"duration": ["medium", "long"]}.
      limit: the number of questions to take from the beginning of each file.
      benchmark: your own way to read, ask and score the questions.
      tokens: each frame is shrunk to this many tokens of 28 x 28 pixels. With 0 it is not.
      max_side: each frame is also shrunk to this many pixels on its longer side.
      time_codes: whether the model is told each frame's time.
      subtitles: "auto", "none" or a folder. By default they are as when the frames were picked.
      max_tokens: the longest reply, if not 8,192. One that is cut off has failed.
      concurrency: how many requests a server gets at once.
      tables: if false, only the replies are kept in `out`. That suits a training loop.
      dry_run: only count the requests, and return an `Estimate` of their time from a few.
    """
    part = Subset.of(subset, limit, benchmark)
    samples = [samples] if isinstance(samples, str | Path) else samples
    asking = _Asking(functools.partial(connect, model or "", server), concurrency)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(out or scratch).expanduser()
        writes = bool(out) and tables and not dry_run
        if out and tables:
            output_folder(folder)  # A clash shows before anything is paid for.
        paths = own_picks.as_files(
            picks, questions, part.benchmark, folder if writes else Path(scratch)
        )
        _check_inputs(paths, samples, model, video_dir)
        given: dict[str, Any] = {"picks": paths, "model": model, "video_dir": video_dir, "out": out}
        given |= {"server": server, "blind": blind, "samples": samples, "baseline": baseline}
        given |= {"names": names, "subset": subset, "limit": limit, "benchmark": benchmark}
        given |= {"tokens": tokens, "max_side": max_side, "time_codes": time_codes}
        given |= {"subtitles": subtitles, "max_tokens": max_tokens, "concurrency": concurrency}
        record = records.describe("answer", given, model=model or "")
        if dry_run:
            return _Study(record, part.benchmark).estimate(folder, asking)
        with journal.opened(folder) as replies:
            study = _Study(record, part.benchmark)
            staleness.warn_of_changed_stores(study.runs)
            baseline = choose_baseline(baseline, study.sheet.settings)
            others = _other_models(study, folder) if writes else []
            results = [other.result(baseline, replies, None) for other in others]
            result = AnswerResult([*results, study.result(baseline, replies, asking)], names or {})
            if writes:
                result.save(folder)
    for reason, count in collections.Counter(result.errors).most_common(10):
        _log.warning("%d answer(s) failed, and are not scored: %s", count, reason)
    return result


def _check_inputs(
    picks: Sequence[Path], samples: Sequence[PathLike], model: str | None, video_dir: object
) -> None:
    if not (picks or samples):
        raise InputError("expected a keyframe file, a sweep's folder or --samples, got none")
    if picks and not model:
        raise InputError("--model is required")
    if picks and not video_dir:
        raise InputError("--video_dir is required")


class _Study:
    """The questions, picked frames and model of one call of `answer`, ready to be asked and scored.

    It is built from `record`, the saved arguments of that call, so that an earlier call for another
    model can be scored just as the present one is. `own` is the user's `Benchmark` object, if any.
    It is passed separately because reading a record must never import code.
    """

    def __init__(self, record: records.Run, own: Benchmark | None) -> None:
        given = self._given = record["arguments"]
        self.own = own
        subset = Subset.of(given.get("subset"), given.get("limit"), own)
        paths = [records.located(record, path) for path in given.get("picks", ())]
        self.runs = [run for path in paths for run in read_runs(path, subset)]
        self.sheet = AnswerSheet(self.runs, own)
        self._videos = None
        if self.runs:
            self._videos = VideoFolder(records.located(record, given["video_dir"]))
            self.sheet.fail(staleness.replaced_videos(self.runs, self._videos))
            if given.get("blind"):
                self.sheet.add_blind()
        for path in given.get("samples", ()):
            self.sheet.add_samples(records.located(record, path))
        self.record: records.Run = record | {"questions": len(self.sheet.questions)}
        limits = given.get("tokens", PAPER_TOKENS), given.get("max_side")
        self._showing = Showing(record["model"], *limits, given.get("time_codes", True))

    @property
    def titles(self) -> set[str]:
        """The names of the benchmarks that the questions come from."""
        return {benchmark_of(question, self.own).title for question in self.sheet.questions}

    def estimate(self, out: Path, asking: _Asking) -> Estimate:
        """Estimates the time to ask the model all that has no saved reply in the folder `out`.

        It times a few real requests, and writes nothing. `asking` holds the function that opens the
        model, and the number of requests that may run at once.
        """
        choose_baseline(self._given.get("baseline"), self.sheet.settings)
        if self._videos is None:  # Logs alone need no request.
            return Estimate({"requests to make": 0}, collections.Counter(), {}, 0.0)
        asker = Asker(self._showing, Journal(out / journal.FILE, read_only=True), self._videos)
        requests = self._requests(self._prompter(self._videos))
        return estimate_requests(asker, list(requests.values()), *asking)

    def result(self, baseline: str, replies: Journal, asking: _Asking | None) -> ModelResult:
        """Gets the model's reply to every question, and returns the scores and their statistics.

        Replies are reused from the journal `replies`. `asking` says how to reach the model for the
        missing ones; if it is None, nothing is sent and they count as failed. `baseline` names the
        setting that the others are compared with.
        """
        sheet, record = self.sheet, self.record
        sent, worth_repeating = 0, False
        if self._videos is not None:
            prompter = self._prompter(self._videos)
            requests = self._requests(prompter)
            asker = Asker(self._showing, replies, self._videos)
            if asking:
                sent = asker.ask(requests.values(), *asking)
            else:
                asker.recall(requests.values())
            sheet.fill(requests, asker, f"not asked yet; run this with --model={record['model']}")
            worth_repeating = asker.worth_repeating
            record = record | {
                "settings": {**self._showing._asdict(), "subtitles": prompter.subtitles},
                "sent": replies.sent(self._showing, asker.replies),
                "prompt": next((request.prompt for request in requests.values()), ""),
                "keyframes": {str(run.path): files.digest(run.path) for run in self.runs},
            }
        if sheet.unkeyed and asking:
            _log.warning("%d questions have no right answer, and are left out", sheet.unkeyed)

        has_baseline = any(baseline in (s.name, s.over_seeds.name) for s in sheet.settings)
        comparison = sheet.compare(self._videos, self._showing, baseline if has_baseline else None)
        table = []
        for row in comparison.table():
            if not has_baseline:
                row |= {"baseline": baseline, **NO_DIFFERENCE}
            # A sweep records only the mean over all its questions.
            if row["metric"] != "frames_encoded" or row["breakdown"] in ("all", "benchmark"):
                table.append(row)
        table, answers = (
            [
                {"model": "" if row["setting"] in sheet.logged else record["model"], **row}
                for row in rows
            ]
            for rows in (table, sheet.rows())
        )
        paper.add_reported(table, self.titles)
        return ModelResult(
            answers, table, comparison, record, min(self.titles), sent, worth_repeating
        )

    def _prompter(self, videos: VideoFolder) -> Prompter:
        return Prompter(self.runs, videos, self._given.get("subtitles"), self.own)

    def _requests(self, prompter: Prompter) -> dict[Any, Request]:
        return self.sheet.requests(prompter, self._given.get("max_tokens") or MAX_TOKENS)


def _other_models(study: _Study, out: Path) -> list[_Study]:
    """Returns the earlier calls of `answer` that asked other models and wrote to the folder `out`.

    Their results will share a table with those of the present call, `study`. It warns if that call
    will replace a table that has no record, or results of its own model that cover more questions.
    """
    earlier, now = records.read(out, "answer"), study.record
    if not earlier and (out / "accuracy.csv").exists():
        _log.warning(
            "this replaces a table that has no record. Its replies are kept: "
            "if it was another model's, run that command again to add its rows"
        )
    others: list[_Study] = []
    for then in earlier:
        if then["model"] != now["model"]:
            others += _recalled(then, study)
        elif then.get("questions", 0) > now["questions"]:
            counts = f"over {then['questions']} questions by rows over {now['questions']}"
            _log.warning("this replaces the model's rows %s; its replies are kept", counts)
    return others


def _recalled(record: records.Run, now: _Study) -> list[_Study]:
    """Rebuilds an earlier call of `answer` from its `record`, so that its model can join the table.

    It returns a list of that one call, or warns and returns an empty list if its files cannot be
    read. It raises an error if that call used another benchmark than the present call, `now`.
    """
    name, benchmark = record["model"] or "a log", record["arguments"].get("benchmark")
    if _class_of(benchmark) != _class_of(now.record["arguments"].get("benchmark")):
        scored = f"by --benchmark={benchmark}" if benchmark else "without --benchmark"
        raise InputError(f"this folder has {name}'s answers {scored}; do so too, or change --out")
    try:
        then = _Study(record, now.own)
    except FrameselError as error:
        _log.warning("%s is left out of the table: %s", name, error)
        return []
    if then.titles != now.titles:
        raise InputError(
            f"this folder has {name}'s answers on another benchmark; give another --out"
        )
    return [then]


def _class_of(benchmark: str | dict[str, str] | None) -> str | None:
    """Returns the class name of the user's `benchmark` as a run's record gives it, or None if none.

    The record holds either the text FILE.py:NAME or a dict with a `name`. The file is ignored,
    since its path can be spelled in several ways.
    """
    return (
        benchmark["name"]
        if isinstance(benchmark, dict)
        else benchmark and benchmark.rpartition(":")[2]
    )
