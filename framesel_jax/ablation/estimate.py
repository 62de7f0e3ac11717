"""Estimates the time and disk space of a long run, by doing a small part of it as a trial."""

import collections
import dataclasses
import datetime
import itertools
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from framesel_jax.ablation.journal import Request
from framesel_jax.ablation.requests import Asker
from framesel_jax.chat.models import ChatModel
from framesel_jax.pipeline.engine.scheduler import Engine
from framesel_jax.pipeline.jobs import Job, open_for
from framesel_jax.pipeline.models import Models
from framesel_jax.pipeline.sampling.modes import MODES
from framesel_jax.pipeline.sampling.options import Sampling
from framesel_jax.pipeline.sampling.window import Window
from framesel_jax.selectors.protocols import Probes
from framesel_jax.support.errors import FrameselError, explain
from framesel_jax.support.threads import cores, in_parallel

# The trial covers this many batches of candidates, in a few excerpts from all over the videos.
TRIAL_BATCHES, EXCERPTS = 80, 4
# With a slow model, the trial is shortened to about this many seconds.
TRIAL_SECONDS = 30
# The fewest requests that are timed.
TRIAL_REQUESTS = 4
LISTED_PROBLEMS = 10
# The disk space of one reply in the journal, together with its row in answers.jsonl.
BYTES_PER_ANSWER = 600
JobWork = Callable[[Engine, Models, Job], Any]
Encode = Callable[[Job, Any], bytes]


@dataclasses.dataclass(frozen=True)
class Estimate:
    """The result of a dry run. Printing it gives a short report.

    Attributes:
      counts: how many questions, videos, frames or requests there are, by name.
      missing: each error that is already known, such as a missing file, with the number of results
        that it affects.
      disk: the bytes that the run would add, by where they would go.
      seconds: the time that the run would take on this machine, or None if the trial failed.
    """

    counts: Mapping[str, int]
    missing: collections.Counter[str]
    disk: Mapping[str, int]
    seconds: float | None

    def __str__(self) -> str:
        lines = [f"{name}: {count:,}" for name, count in self.counts.items()]
        lines.append(f"known to fail: {self.missing.total():,}")
        lines += [f"  {n} x {why}" for why, n in self.missing.most_common(LISTED_PROBLEMS)]
        lines += [f"disk for {place}: {size / 1e6:,.1f} MB" for place, size in self.disk.items()]
        if self.seconds is None:
            return "\n".join([*lines, "time: unknown, since the trial failed"])
        return "\n".join([*lines, f"time: {datetime.timedelta(seconds=round(self.seconds))}"])


class _Span(NamedTuple):
    """A stretch of one video, from `start` to `end` seconds, whose processing a dry run times.

    `job` names the video and its questions.

    `candidates` is the number of candidate frames in it. `rate` is the multiple of the sampling's
    `fps` at which that video is sampled.
    """

    job: Job
    start: float
    end: float
    candidates: float
    rate: float

    def opening(self, candidates: float) -> "_Span":
        """Returns the beginning of this span, cut to at most this number of `candidates`."""
        share = min(candidates / self.candidates, 1)
        end = self.start + share * (self.end - self.start)
        return self._replace(end=end, candidates=share * self.candidates)


def estimate_jobs(
    jobs: Mapping[Job, Sampling],
    models: Models,
    work: JobWork,
    encode: Encode,
    *,
    counts: Mapping[str, int],
    missing: Iterable[str],
    picks: bool,
) -> Estimate:
    """Estimates the time and disk space of processing many videos, by timing a few short excerpts.

    A job is one video with its questions, and `jobs` maps each to how its frames are sampled.

    Args:
      jobs: the videos that are not done yet.
      models: the run's models. Their cache is filled and cleared, so it must be a temporary one.
      work: the function that the engine runs for each job.
      encode: the function that turns a job's result into the bytes that are stored.
      counts: counts that the caller already knows, with which the report begins.
      missing: a reason for each question that is already known to fail.
      picks: whether the results are picked frames, whose size does not grow with a video's length
        as that of scores does.
    """
    began = time.perf_counter()
    problems = collections.Counter(missing)
    videos = _survey(jobs, models, problems)
    candidates = _candidates(videos)
    counts = {**counts, "videos to do": len(videos), "candidate frames": int(candidates)}
    if not videos:
        return Estimate(counts, problems, {}, 0.0)

    trial = _Trial(models, work, encode)
    batch = max([models.count, *(scorer.batch_size for scorer in models.scorers)])
    try:
        # The first run loads and compiles, as the real one does once. The second times one batch.
        first = _excerpts(videos, batch, 1)
        trial.run(first)
        startup = time.perf_counter() - began
        one_batch = trial.run(first)
        if picks and _encodes_per_question(models):
            # This work is not proportional to a video's length, so one typical video is run whole.
            mean = candidates / len(videos)
            spans = [min(videos, key=lambda video: abs(video.candidates - mean))]
            seconds = trial.run(spans) * len(videos)
        else:
            batches = int(np.clip(TRIAL_SECONDS // one_batch, 2, TRIAL_BATCHES))
            spans = _excerpts(videos, batches * batch, int(np.clip(batches // 4, 1, EXCERPTS)))
            seconds = trial.extrapolate(spans, videos)
    except (FrameselError, OSError) as error:
        return Estimate(
            counts, problems + collections.Counter([f"in the trial: {explain(error)}"]), {}, None
        )
    scale = candidates / _candidates(spans)
    disk = {"the output": int(trial.stored * (len(videos) / len(spans) if picks else scale))}
    if models.cache:
        cached = sum(listing.size for listing in models.cache.listings())
        disk["the cache"] = int(min(cached * scale, models.cache.max_bytes))
    return Estimate(counts, problems, disk, max(startup - one_batch, 0) + seconds)


class _Trial:
    """A timer for a dry run, which really scores or picks frames on short excerpts of the videos.

    `work` is the function that processes one video with the `models`, and `encode` turns its result
    into the bytes that would be stored.

    Attributes:
      stored: the size, in bytes, of the results of the last `run`.
    """

    def __init__(self, models: Models, work: JobWork, encode: Encode) -> None:
        self._models, self._work, self._encode = models, work, encode
        self.stored = 0

    def run(self, spans: Sequence[_Span]) -> float:
        """Processes the video excerpts `spans` from an empty cache; returns the seconds taken."""
        models = self._models
        self.stored = 0
        if models.cache:
            models.cache.clear()
        engine = Engine()
        start = time.perf_counter()

        def work_on(span: _Span) -> Any:
            # An excerpt keeps the rate that adaptive sampling gives its whole video.
            changes = {"start": span.start, "end": span.end, "rates": (span.rate,) * 3}
            return self._work(engine, models.narrowed(models.count, **changes), span.job)

        for span, result, error in engine.run(spans, work_on):
            if error:
                raise error
            self.stored += len(self._encode(span.job, result))
        return time.perf_counter() - start

    def extrapolate(self, spans: Sequence[_Span], videos: Sequence[_Span]) -> float:
        """Estimates the seconds to process all `videos`, by timing the excerpts `spans` of them.

        The time is modelled as a cost for each frame, a cost for each video, and a cost for each
        question that is paid only when the question is first seen. To separate these, the first few
        frames of the spans are run twice, and then the whole spans once.
        """
        openings = [span.opening(self._models.count) for span in spans]
        covers_most = _candidates(spans) > _candidates(videos) / 2
        if covers_most or _candidates(spans) < 2 * _candidates(openings):
            return self.run(spans) * _candidates(videos) / _candidates(spans)
        with_new_questions = self.run(openings)
        with_known_questions = self.run(openings)
        further_seconds = max(self.run(spans) - with_known_questions, 0)
        per_frame = further_seconds / (_candidates(spans) - _candidates(openings))
        per_video = max(with_known_questions - per_frame * _candidates(openings), 0) / len(spans)
        questions = sum(len(job.queries) for job in {span.job for span in spans})
        per_question = max(with_new_questions - with_known_questions, 0) / questions
        return sum(
            per_video + per_frame * video.candidates + per_question * len(video.job.queries)
            for video in videos
        )


def _candidates(spans: Iterable[_Span]) -> float:
    return sum(span.candidates for span in spans)


def _survey(
    jobs: Mapping[Job, Sampling], models: Models, problems: collections.Counter[str]
) -> list[_Span]:
    """Opens each job's video, and returns the time range and candidate count of each readable one.

    `jobs` maps each video, with its questions, to how its frames are sampled. For a video that
    cannot be opened, `problems` counts the error message once for each of its questions.
    """

    def measure(job: Job) -> _Span | str:
        try:
            window = Window(open_for(job, models), jobs[job])
            return _Span(job, window.start, window.end, len(window.candidates()), window.rate)
        except (FrameselError, OSError) as error:
            return explain(error)

    found = list(in_parallel(measure, jobs, cores()))
    for job, result in zip(jobs, found, strict=True):
        if isinstance(result, str):
            problems[result] += len(job.queries)
    return [result for result in found if isinstance(result, _Span)]


def _encodes_per_question(models: Models) -> bool:
    """Returns whether, under the recipe of `models`, the question decides which frames are encoded.

    That is so if the sampling mode searches for each question, if the selector itself chooses
    frames to encode, or if a second model reranks the best frames.
    """
    mode = MODES[models.recipe.sampling.mode]
    method_probes = mode.LETS_METHODS_PROBE and isinstance(models.selector, Probes)
    return mode.PER_QUESTION or method_probes or models.recipe.rerank is not None


def _excerpts(videos: Sequence[_Span], candidates: float, count: int) -> list[_Span]:
    """Chooses `count` excerpts, evenly spread over all the `videos`, for a dry run to time.

    Together they hold about `candidates` candidate frames. The videos are treated as laid end to
    end, and an excerpt that crosses from one into the next is split, so more than `count` may be
    returned.
    """
    ends = np.cumsum([video.candidates for video in videos])
    part = ends[-1] / count
    if candidates >= ends[-1]:
        return list(videos)
    spans = []
    for middle in (np.arange(count) + 0.5) * part:
        low, high = middle - candidates / count / 2, middle + candidates / count / 2
        for number in range(np.searchsorted(ends, low, "right"), np.searchsorted(ends, high) + 1):
            video = videos[number]
            edges = np.array([low, high]) - (ends[number] - video.candidates)
            first, last = np.clip(edges, 0, video.candidates)
            period = (video.end - video.start) / video.candidates
            start, end = video.start + first * period, video.start + last * period
            spans.append(_Span(video.job, float(start), float(end), last - first, video.rate))
    return [span for span in spans if span.candidates >= 1] or [videos[0]]


def estimate_requests(
    asker: Asker, requests: Sequence[Request], connect: Callable[[], ChatModel], concurrency: int
) -> Estimate:
    """Estimates what sending all `requests` to a model would take, by sending one batch of them.

    The `asker`'s journal must be read-only, so that the dry run writes nothing.

    `asker` sends the requests, skipping those that have a saved reply. `connect` opens the model,
    and `concurrency` is the most requests that may run at once.
    """
    unasked = {
        path: usable
        for path, asked in asker.recall(requests).items()
        if (usable := asker.can_show(path, asked))
    }
    new = list(itertools.chain(*unasked.values()))
    counts = {
        "answers": len(requests),
        "requests to make": len(new),
        "videos to decode": len(unasked.keys() - {None}),
        "frames to send": sum(len(request.frames.indices) for request in new),
    }
    problems = collections.Counter(asker.errors[r] for r in requests if r in asker.errors)
    disk = {"the output": BYTES_PER_ANSWER * len(requests)}
    if not new:
        return Estimate(counts, problems, disk, 0.0)

    began = time.perf_counter()
    model = connect()

    def timed(batch: Sequence[Request]) -> float:
        start = time.perf_counter()
        asker.ask(batch, lambda: model, concurrency)
        return time.perf_counter() - start

    def cost(batch: Iterable[Request]) -> int:
        """Returns the size of the requests in frames. Each one's text counts as one more frame."""
        return sum(len(request.frames.indices) + 1 for request in batch)

    # A model is slow on its first request, so that one is left out of the batch.
    timed(new[:1])
    seconds = time.perf_counter() - began
    rest = new[1:]
    # A video's requests share its decoding, so the batch comes from as few videos as it can.
    size = max(concurrency if model.parallel else 1, TRIAL_REQUESTS)
    pool = rest[: max(size, len(rest) // len(unasked))]
    if batch := pool[:: max(1, len(pool) // size)][:size]:
        seconds += timed(batch) * cost(rest) / cost(batch)
    counts["requests made for this trial"] = 1 + len(batch)
    if failed := [
        f"in the trial: {asker.errors[r]}" for r in (new[0], *batch) if r in asker.errors
    ]:
        return Estimate(counts, problems + collections.Counter(failed), disk, None)
    return Estimate(counts, problems, disk, seconds)
