"""From recorded keyframes and a model's replies to accuracies."""

import collections
import contextlib
import functools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from framesel_jax.ablation.comparison import Comparison, selection_metrics
from framesel_jax.ablation.requests import Asker, Request
from framesel_jax.chat.models import without_thinking
from framesel_jax.datasets.manifest import BENCHMARKS, keys
from framesel_jax.datasets.question import Question, VideoFolder
from framesel_jax.datasets.rows import Row, read_rows
from framesel_jax.datasets.runs import Recorded, Run
from framesel_jax.errors import FrameselError, InputError
from framesel_jax.video.readers import open_video


class Attempt(NamedTuple):
    """What came of one question in one run: a `reply`, or else an `error`."""

    frames: Recorded | None
    reply: str | None = None
    error: str | None = None


class AnswerSheet:
    """The answers of several runs, lined up by question however their files are ordered.

    Attributes:
      questions: every question of any run that has a right answer.
      unkeyed: how many more were left out, since their data set gives none.
      answers: for each (setting, budget), the answers by the question's position.
    """

    def __init__(self, runs: Sequence[Run]) -> None:
        self.questions: list[Question] = []
        self.answers: dict[tuple[str, int], dict[int, Attempt]] = {}
        self._keys: list[str] = []
        positions: dict[Any, int] = {}
        unkeyed = set()
        for run in runs:
            answers, seen = {}, collections.Counter[Any]()
            letters = keys(run.questions, run.path)
            for question, frames, key in zip(run.questions, run.frames, letters, strict=True):
                seen[identity := (question.video, question.text, *question.options)] += 1
                if key is None:
                    unkeyed.add(identity)
                    continue
                if (identity, seen[identity]) not in positions:
                    positions[identity, seen[identity]] = len(self.questions)
                    self.questions.append(question)
                    self._keys.append(key)
                cause = str(question.field("error") or "no frames are recorded")
                error = None if frames.indices else cause
                answers[positions[identity, seen[identity]]] = Attempt(frames, None, error)
            # Runs of one name share a row if their questions differ, as across data sets.
            clash = answers.keys() & self.answers.get((run.setting, run.budget), {}).keys()
            name = f"{run.setting} ({run.path})" if clash else run.setting
            self.answers.setdefault((name, run.budget), {}).update(answers)
        self.unkeyed = len(unkeyed)
        if not self.questions:
            raise InputError("no question has a right answer to score against")

    def ask(self, asker: Asker, concurrency: int, max_tokens: int | None) -> int:
        """Fills in the replies. Returns how many requests were needed."""
        requests = {}
        for run, answers in self.answers.items():
            for position, (frames, _, error) in answers.items():
                if frames and not error:
                    question = self.questions[position]
                    benchmark = BENCHMARKS[question.benchmark]
                    asked = (benchmark.prompt(question), max_tokens or benchmark.reply_tokens)
                    requests[run, position] = Request(question.video, frames, *asked)
        needed = asker.ask(requests.values(), concurrency)
        for (run, position), request in requests.items():
            found = asker.replies.get(request), asker.errors.get(request)
            self.answers[run][position] = Attempt(request.frames, *found)
        return needed

    def add_samples(self, path: Path) -> None:
        """Adds a run from a log that lmms-eval wrote with --log_samples."""
        prompts = [BENCHMARKS[question.benchmark].prompt(question) for question in self.questions]
        places = collections.defaultdict(list)
        for position, question in enumerate(self.questions):
            ids = question.field("question_id"), question.field("id")
            for name in (prompts[position].strip(), *ids):
                places[str(name)].append(position)
        answers = self.answers.setdefault((path.stem, 0), {})
        for where, row in read_rows(path, lambda names: False):
            if "filtered_resps" not in row:
                raise InputError(f"{path}, {where}: it is not a sample log of lmms-eval")
            scored = [value for value in row.values() if isinstance(value, dict)]
            names = [each[key] for each in scored for key in ("question_id", "id") if key in each]
            names.append(str(row.get("input")).strip())
            matching = (position for name in names for position in places.get(str(name), ()))
            if unanswered := [position for position in matching if position not in answers]:
                reply = "".join(np.ravel(row["filtered_resps"])[:1])
                # lmms-eval logs a request that failed as an empty reply.
                failed = Attempt(None, None, "the logged reply is empty")
                answers[unanswered[0]] = Attempt(None, reply) if reply.strip() else failed
        if not answers:
            raise InputError(f"no question in {path} is among those of the keyframes")

    def rows(self) -> Iterator[Row]:
        """Each answer, as `answers.jsonl` holds it."""
        for (setting, budget), answers in self.answers.items():
            for position, (_, reply, error) in answers.items():
                question, key = self.questions[position], self._keys[position]
                choice = correct = None
                if reply is not None:
                    benchmark = BENCHMARKS[question.benchmark]
                    choice = benchmark.choice(question, without_thinking(reply))
                    correct = choice == key
                row = {"setting": setting, "budget": budget, "question": position + 1}
                row |= {"video": question.video, "text": question.text, "reply": reply}
                row |= {"choice": choice, "answer": key, "correct": correct}
                yield row | ({"error": error} if error else {})

    def compare(self, videos: VideoFolder, baseline: str | None) -> Comparison:
        """Accuracy, then the data sets' own scores, then the metrics of the frames."""
        runs, questions = list(self.answers), self.questions
        correct = np.full((len(runs), len(questions)), np.nan)
        places = {run: place for place, run in enumerate(runs)}
        for row in self.rows():
            if row["correct"] is not None:
                correct[places[row["setting"], row["budget"]], row["question"] - 1] = row["correct"]
        values = collections.defaultdict(lambda: np.full(correct.shape, np.nan), accuracy=correct)
        for name in dict.fromkeys(question.benchmark for question in questions):
            members = [p for p, question in enumerate(questions) if question.benchmark == name]
            for place, marks in enumerate(correct[:, members]):
                further = BENCHMARKS[name].further_scores([questions[p] for p in members], marks)
                for metric, scores in further.items():
                    values[metric][place, members] = scores
        times, durations = self._times(videos)
        measured = selection_metrics(times, questions, durations)
        return Comparison(questions, durations, runs, {**values, **measured}, baseline)

    def _times(self, videos: VideoFolder) -> tuple[np.ndarray, np.ndarray]:
        """The picks' seconds [R, Q, K] and the videos' [Q], or NaN where a video is gone."""
        most = max(
            len(a.frames.indices) for run in self.answers.values() for a in run.values() if a.frames
        )
        times = np.full((len(self.answers), len(self.questions), most), np.nan)
        durations = np.full(len(self.questions), np.nan)
        opened = functools.lru_cache(1)(lambda name: open_video(videos.find(name), salvage=True))
        for position in sorted(range(len(durations)), key=lambda p: self.questions[p].video):
            every = np.zeros(0)
            with contextlib.suppress(FrameselError):
                video = opened(self.questions[position].video)
                every, durations[position] = video.times, video.duration
            for row, answers in zip(times[:, position], self.answers.values(), strict=True):
                if frames := answers.get(position, Attempt(None)).frames:
                    known = frames.times or [every[i] for i in frames.indices if i < len(every)]
                    row[: len(known)] = known
        return times, durations
