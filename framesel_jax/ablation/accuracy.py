"""Computes accuracies from recorded keyframes and a model's replies."""

import collections
import contextlib
import functools
import math
import numbers
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from framesel_jax.ablation.comparison import Comparison, selection_metrics
from framesel_jax.ablation.datasets.benchmark import Benchmark
from framesel_jax.ablation.datasets.manifest import benchmark_of, keys
from framesel_jax.ablation.datasets.question import Question, VideoFolder, line_up
from framesel_jax.ablation.datasets.recorded import Recorded
from framesel_jax.ablation.datasets.rows import Row
from framesel_jax.ablation.journal import Request, Showing
from framesel_jax.ablation.logs import Sample, read_samples
from framesel_jax.ablation.prompts import Prompter
from framesel_jax.ablation.requests import Asker
from framesel_jax.ablation.runs import Run
from framesel_jax.ablation.setting_data import Setting
from framesel_jax.chat.models import check_complete, without_thinking
from framesel_jax.chat.sizing import PIXELS_PER_TOKEN
from framesel_jax.support.errors import FrameselError, InputError, ModelError
from framesel_jax.video.readers import open_video

BLIND = (Setting("blind"), 0)
# A setting and its budget.
Key = tuple[Setting, int]


class Attempt(NamedTuple):
    """The outcome of one question in one run: the model's `reply`, or else an `error`.

    Both are None until the model is asked. `frames` is None if the reply comes from a log.
    """

    frames: Recorded | None
    reply: str | None = None
    error: str | None = None


class AnswerSheet:
    """One model's answers in several runs, matched by question however their files are ordered.

    A run is one setting at one budget. `own` is a user's benchmark, which replaces the built-in
    ones.

    Attributes:
      questions: every question, from any run, whose right answer is known.
      unkeyed: the number of questions that were left out because their data set gives no answer.
      answers: for each (setting, budget), the attempts by the question's index in `questions`.
      logged: the settings that come from lmms-eval's logs, whose model is not known.
    """

    def __init__(self, runs: Sequence[Run], own: Benchmark | None = None) -> None:
        self.questions: list[Question] = []
        self.answers: dict[Key, dict[int, Attempt]] = {}
        self.logged: set[Setting] = set()
        self._keys: list[str] = []
        self._positions: dict[Any, int] = {}
        # For each run, its mean frames encoded and its file's folder, by the question's index.
        self._costs: dict[Key, dict[int, float | None]] = collections.defaultdict(dict)
        self._folders: dict[Key, dict[int, str]] = collections.defaultdict(dict)
        self._own = own
        self._from_logs = not runs
        unkeyed = set()
        for run in runs:
            answers = {}
            right_answers = keys(run.questions, run.path, own)
            for number, identity in enumerate(line_up(run.questions)):
                question, frames = run.questions[number], run.frames[number]
                key = right_answers[number]
                if key is None:
                    unkeyed.add(identity)
                    continue
                cause = str(question.field("error") or "no frames are recorded")
                attempt = Attempt(frames, None, None if frames.indices else cause)
                answers[self._position(identity, question, key)] = attempt
            # Runs with the same name are merged if they share no question, as across data sets.
            clash = answers.keys() & self.answers.get((run.setting, run.budget), {}).keys()
            setting = run.setting.replace(suffix=f" ({run.path})") if clash else run.setting
            self._add((setting, run.budget), answers, run)
        self.unkeyed = len(unkeyed)
        if runs and not self.questions:
            raise InputError("no question has a right answer to score against")

    def _add(self, key: Key, answers: dict[int, Attempt], run: Run) -> None:
        """Stores the `answers` of a `run` under `key`, which is its (setting, budget).

        `answers` maps each question's index to its attempt. Answers that the same key already has,
        from another data set, are kept.
        """
        earlier = next((setting for setting, _ in self.answers if (setting, _) == key), None)
        if earlier and earlier.store != run.setting.store and not earlier.shows_store:
            merged = earlier.replace(store="")
            self.answers = {
                (merged, k) if s == merged else (s, k): a for (s, k), a in self.answers.items()
            }
        self.answers.setdefault(key, {}).update(answers)
        self._costs[key] |= dict.fromkeys(answers, run.frames_encoded)
        self._folders[key] |= dict.fromkeys(answers, str(run.path.parent))

    @property
    def settings(self) -> list[Setting]:
        """The setting of each run."""
        return [setting for setting, _ in self.answers]

    def fail(self, errors: Mapping[tuple[str, str], str]) -> None:
        """Marks the answers about certain videos as failed, so that they are not requested.

        `errors` maps (the folder of a run's keyframe file, a video's name) to the error message
        that each of that run's questions on that video gets.
        """
        for run, answers in self.answers.items() if errors else ():
            for position, folder in self._folders[run].items():
                if error := errors.get((folder, self.questions[position].video)):
                    answers[position] = Attempt(None, None, error)

    def _position(self, identity: Any, question: Question, key: str) -> int:
        """Returns the index of `question` in this sheet's list, and appends it first if it is new.

        `identity` is the value by which the question is recognised across files, and `key` is its
        right answer.
        """
        if identity not in self._positions:
            self._positions[identity] = len(self.questions)
            self.questions.append(question)
            self._keys.append(key)
        return self._positions[identity]

    def add_blind(self) -> None:
        """Adds the baseline run in which the model is asked every question without frames."""
        nothing = Attempt(Recorded((), (), (), ()))
        self.answers[BLIND] = dict.fromkeys(range(len(self.questions)), nothing)
        self._costs[BLIND] = dict.fromkeys(range(len(self.questions)), 0)

    def requests(self, prompter: Prompter, max_tokens: int) -> dict[tuple[Key, int], Request]:
        """Returns the message to send to the model for each question of each run.

        The keys are ((setting, budget), index of the question). Questions that have already failed,
        or whose reply came from a log, are left out. `prompter` builds each message, and if it
        cannot, the question is marked as failed with that error. `max_tokens` limits the length of
        a reply.
        """
        found = {}
        for run, answers in self.answers.items():
            for position, (frames, _, error) in answers.items():
                try:
                    if frames and not error:
                        question = self.questions[position]
                        found[run, position] = prompter.request(question, frames, max_tokens)
                except FrameselError as problem:
                    answers[position] = Attempt(frames, None, str(problem))
        return found

    def fill(self, requests: dict[tuple[Key, int], Request], asker: Asker, otherwise: str) -> None:
        """Copies the `asker`'s reply or error for each of the `requests` into `answers`.

        `otherwise` is the error message for a request that has neither.
        """
        for (run, position), request in requests.items():
            reply = asker.replies.get(request)
            error = None if reply else asker.errors.get(request, otherwise)
            self.answers[run][position] = Attempt(request.frames, reply, error)

    def add_samples(self, path: Path) -> None:
        """Adds the replies in an lmms-eval log as a further run, with a budget of 0.

        If the sheet was made without keyframe files, the log's questions are added too.
        """
        samples = read_samples(path)
        taken = {setting.name for setting in self.settings}
        names = path.stem, f"{path.parent.name}/{path.stem}"
        name = next((name for name in names if name not in taken), str(path))
        self.logged.add(setting := Setting.named(name))
        answers = self.answers.setdefault((setting, 0), {})
        for position, sample in self._match_samples(samples):
            try:
                answers[position] = Attempt(None, check_complete(sample.reply))
            except ModelError as error:  # lmms-eval logs a request that failed as an empty reply.
                answers[position] = Attempt(None, None, f"in the log, {error}")
        if not answers:
            raise InputError(f"no question in {path} is among those of the keyframes")

    def _match_samples(self, samples: list[Sample]) -> Iterator[tuple[int, Sample]]:
        """Matches the lines of an lmms-eval log, the `samples`, with this sheet's questions.

        It yields (index of the question, sample) for each match, found by the question's id or
        prompt. If the sheet was made from logs alone, an unknown question is added to it.
        """
        if self._from_logs:
            identities = line_up([sample.question for sample in samples])
            for identity, sample in zip(identities, samples, strict=True):
                yield self._position(identity, sample.question, sample.key), sample
            return
        places = collections.defaultdict(list)
        taken = set()
        for position, question in enumerate(self.questions):
            for name in (benchmark_of(question, self._own).prompt(question).strip(), question.id):
                places[name].append(position)
        for sample in samples:
            if free := [p for name in sample.names for p in places[name] if p not in taken]:
                taken.add(free[0])
                yield free[0], sample

    def rows(self) -> Iterator[Row]:
        """Yields a dict for each run and question, with the model's reply and its score.

        Besides the `Setting`, the budget and the question, it has the `reply`, the option that this
        chooses (`choice`), the right `answer`, whether the choice is `correct`, and any `error`.
        """
        for (setting, budget), answers in self.answers.items():
            for position, (_, reply, error) in answers.items():
                question, key = self.questions[position], self._keys[position]
                row: Row = {"setting": setting, "budget": budget, "question": position + 1}
                row |= {"id": question.id, "video": question.video, "text": question.text}
                row |= {"reply": reply, "choice": None, "answer": key, "correct": None}
                if reply is not None:
                    benchmark = benchmark_of(question, self._own)
                    said = without_thinking(reply)
                    row["choice"] = benchmark.choice(question, said)
                    row["correct"] = self._score(benchmark, question, row["choice"], key)
                    if (lmms_choice := benchmark.lmms_choice(question, said)) is not None:
                        row["lmms_eval_choice"] = lmms_choice
                yield row | ({"error": error} if error else {})

    @staticmethod
    def _score(benchmark: Benchmark, question: Question, choice: str, key: str) -> bool | float:
        score = benchmark.score(question, choice, key)
        if not isinstance(score, numbers.Real | np.bool_) or not 0 <= float(score) <= 1:
            raise InputError(
                f"{benchmark.name}.score must give a number from 0 to 1, got {score!r}"
            )
        return score if isinstance(score, bool) else float(score)

    def compare(
        self, videos: VideoFolder | None, showing: Showing, baseline: str | None
    ) -> Comparison:
        """Returns the comparison of all runs, question by question.

        Its metrics are, in order: the accuracy, the accuracy as lmms-eval would read the replies if
        that differs, the data sets' other scores, the metrics of the picked frames, and the costs.

        `videos` is where the videos are found, if anywhere. `showing` gives the size at which
        frames were shown to the model, from which their tokens are counted. `baseline` names the
        setting that the others are compared with, or is None for the default.
        """
        runs, questions = list(self.answers), self.questions
        unknown = np.full((len(runs), len(questions)), np.nan)
        values: dict[str, np.ndarray] = collections.defaultdict(unknown.copy)
        correct, lmms_correct = values["accuracy"], values["lmms_eval_accuracy"]
        failed = np.zeros(unknown.shape, bool)
        places = {run: place for place, run in enumerate(runs)}
        for row in self.rows():
            place = places[row["setting"], row["budget"]], row["question"] - 1
            failed[place] = "error" in row
            if row["correct"] is not None:
                correct[place] = row["correct"]
            if "lmms_eval_choice" in row:
                lmms_correct[place] = row["lmms_eval_choice"] == row["answer"]
        if not (np.abs(correct - lmms_correct) > 0).any():
            del values["lmms_eval_accuracy"]
        for name in dict.fromkeys(question.benchmark for question in questions):
            members = [p for p, question in enumerate(questions) if question.benchmark == name]
            benchmark = benchmark_of(questions[members[0]], self._own)
            for number, marks in enumerate(correct[:, members]):
                further = benchmark.further_scores([questions[p] for p in members], marks)
                for metric, scores in further.items():
                    values[metric][number, members] = scores
        times, durations, tokens = self._times_and_tokens(videos, showing)
        costs = np.array(
            [[*map(self._costs[run].get, range(len(questions)))] for run in runs], float
        )
        values |= selection_metrics(times, questions, durations)
        values["frames_encoded"] = np.where(np.isnan(correct), np.nan, costs)
        values["visual_tokens"] = tokens
        frames = (~np.isnan(times)).sum(axis=-1).max(axis=-1)
        return Comparison(
            questions, durations, runs, dict(values), baseline, self._own, frames, failed
        )

    def _times_and_tokens(
        self, videos: VideoFolder | None, showing: Showing
    ) -> tuple[np.ndarray, ...]:
        """Returns the picks' times, the videos' durations, and the visual tokens that were shown.

        For R runs and Q questions, the shapes are [R, Q, K], [Q] and [R, Q]. Times and durations
        are in seconds, and whatever is unknown is NaN.

        `videos` is where the videos are found, and `showing` gives the size at which the model saw
        their frames.
        """
        attempts = (each for run in self.answers.values() for each in run.values())
        most = max([1, *(len(each.frames.indices) for each in attempts if each.frames)])
        times = np.full((len(self.answers), len(self.questions), most), np.nan)
        durations, tokens = times[0, :, 0].copy(), times[..., 0].copy()
        opened = functools.lru_cache(1)(lambda path: open_video(path, salvage=True))
        for position in sorted(range(len(durations)), key=lambda p: self.questions[p].video):
            video = None
            with contextlib.suppress(FrameselError):
                video = opened(videos.find(self.questions[position].video)) if videos else None
            for number, answers in enumerate(self.answers.values()):
                if not (frames := answers.get(position, Attempt(None)).frames):
                    continue
                known = list(frames.times)
                if video:
                    durations[position] = video.duration
                    if not all(0 <= index < len(video) for index in frames.indices):
                        continue
                    known = known or [video.times[index] for index in frames.indices]
                    sizes = [size for _, size in showing.sized(video, frames)]
                    tokens[number, position] = sum(map(math.prod, sizes)) / PIXELS_PER_TOKEN
                times[number, position, : len(known)] = known
        return times, durations, tokens
