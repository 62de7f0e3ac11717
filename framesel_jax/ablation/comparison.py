"""Compares settings by their means and paired differences, with bootstrap intervals over videos."""

import collections
import dataclasses
import functools
from collections.abc import Iterator, Sequence

import jax
import jax.numpy as jnp
import numpy as np

from framesel_jax.ablation.datasets.benchmark import Benchmark
from framesel_jax.ablation.datasets.manifest import benchmark_of
from framesel_jax.ablation.datasets.question import Question, evidence_arrays, line_up
from framesel_jax.ablation.datasets.rows import Row
from framesel_jax.ablation.setting_data import Setting, choose_baseline
from framesel_jax.pipeline.sampling.options import DURATION_LIMITS
from framesel_jax.selectors import metrics

RESAMPLES = 1000
# With fewer videos than this, resampling them would claim far too much certainty.
MIN_VIDEOS = 10
# The number of questions that one compiled call measures.
BLOCK = 100
# The metrics that are averaged with a geometric mean.
GEOMETRIC = {"ukss"}
# The metrics of the picked frames alone, which need no reply from a model.
OF_FRAMES = ("recall", "ukss", "precision", "coverage", "redundancy")
COSTS = ("frames_encoded", "visual_tokens")
LENGTHS = ("short", "medium", "long")


@dataclasses.dataclass(frozen=True)
class Comparison:
    """The metrics of R runs on Q questions, where a run is one setting at one budget.

    Attributes:
      questions: the Q questions.
      durations: [Q] the length of each question's video in seconds, or NaN.
      runs: the (setting, budget) of each run.
      values: each metric as [R, Q], with NaN where it is undefined.
      baseline: the name of the setting that the others are compared with, at the same budget.
      own: a user's benchmark, which replaces the built-in ones.
      frames: [R] the most frames that a run has for any question, which may exceed its budget.
      failed: [R, Q] whether a question went unanswered.
    """

    questions: Sequence[Question]
    durations: np.ndarray
    runs: Sequence[tuple[Setting, int]]
    values: dict[str, np.ndarray]
    baseline: str | None = None
    own: Benchmark | None = None
    frames: np.ndarray | None = None
    failed: np.ndarray | None = None

    def table(self, seed: int = 0) -> list[Row]:
        """Returns a row of statistics for each run, group of questions and metric.

        A row has the mean and the paired difference to the baseline, each with a 95% bootstrap
        interval that is drawn with `seed`. Runs that differ only in their selector's seed also get
        rows for their mean. A row's `setting` is a `Setting`, and an unknown value is None.
        """
        runs, members = self._runs_with_means()
        names = [q.video or str(q.field("video") or f"#{n}") for n, q in enumerate(self.questions)]
        videos = np.unique(names, return_inverse=True)[1]
        rows = []
        settings = [setting for setting, _ in runs]
        baseline = choose_baseline(self.baseline, settings)
        places = {(setting.name, budget): place for place, (setting, budget) in enumerate(runs)}
        # A baseline that has only one budget, such as an lmms-eval log, is used at every budget.
        of_baseline = [place for place, setting in enumerate(settings) if setting.name == baseline]
        only = of_baseline[0] if len(of_baseline) == 1 else -1
        bases = np.array([places.get((baseline, budget), only) for _, budget in runs])
        for breakdown, group, chosen in self._groups():
            for metric, every in self.values.items():
                values = np.stack([_mean_over(every[each][:, chosen], metric) for each in members])
                weights = self._weights(chosen, values) if "accuracy" in metric else 1.0
                means, differences = _with_differences(
                    values, bases, weights, videos[chosen], metric, seed
                )
                known = ~np.isnan(values)
                for place in np.flatnonzero(known.any(axis=1)).tolist():
                    (setting, budget), base = runs[place], bases[place]
                    row = {"setting": setting, "budget": budget, "breakdown": breakdown}
                    row |= {"group": group, "metric": metric, **_interval(means[place], "mean")}
                    row |= {"questions": int(known[place].sum()), "baseline": baseline}
                    row |= _interval(differences[place], "difference")
                    row["baseline_budget"] = runs[base][1] if base >= 0 else None
                    row["all_questions"] = bool((known[place] == known.any(axis=0)).all())
                    seeds = means[members[place], 0]
                    row["seeds"] = len(seeds)
                    row["seed_spread"] = (
                        float(seeds.std(ddof=1).round(5)) if len(seeds) > 1 else None
                    )
                    rows.append(row | self._counts(members[place], chosen, metric))
        order = {run: place for place, run in enumerate(sorted(runs, key=lambda run: run[1]))}
        return sorted(rows, key=lambda row: order[row["setting"], row["budget"]])

    def _counts(self, members: list[int], chosen: np.ndarray, metric: str) -> Row:
        """Returns the `frames` and `failed` fields for one row of the table of statistics.

        `members` are the indices of the runs that the row averages, and `chosen` are those of its
        questions. `frames` is the most frames that those runs picked for any question. `failed`
        counts the chosen questions that went unanswered, and is 0 if `metric` needs no answers. A
        field that is not known is left out.
        """
        counts = {}
        if self.frames is not None:
            counts["frames"] = int(self.frames[members].max())
        if self.failed is not None:
            needs_replies = metric not in (*OF_FRAMES, *COSTS)
            counts["failed"] = int(self.failed[members][:, chosen].sum()) if needs_replies else 0
        return counts

    def covered(self) -> dict[tuple[str, str, str], set[object]]:
        """Returns, for each group of questions and metric, the questions that any run measured.

        A key is (what the questions are grouped by, the group's label, the metric), such as
        ("duration", "long", "accuracy"). Each question is given as a tuple that identifies it
        across files, so that two comparisons can be checked for covering the same questions.
        """
        identities = line_up(self.questions)
        found = {}
        for breakdown, group, chosen in self._groups():
            for metric, values in self.values.items():
                known = chosen[~np.isnan(values[:, chosen]).all(axis=0)]
                found[breakdown, group, metric] = set[object](identities[n] for n in known)
        return found

    def _runs_with_means(self) -> tuple[list[tuple[Setting, int]], list[list[int]]]:
        """Returns the runs, followed by a mean run for each set that differs only in its seed.

        The second list gives, for each of these, the indices of the runs that it averages.
        """
        sets = collections.defaultdict(list)
        for place, (setting, budget) in enumerate(self.runs):
            sets[setting.over_seeds, budget].append(place)
        given = set(self.runs)
        means = {run: each for run, each in sets.items() if len(each) > 1 and run not in given}
        return [*self.runs, *means], [*([n] for n in range(len(self.runs))), *means.values()]

    def per_question(self) -> Iterator[Row]:
        """Yields a row of all metrics for each run and question. Questions are numbered from 1."""
        facts = [
            {"question": number, "id": q.id, "video": q.video, "text": q.identity[1]}
            for number, q in enumerate(self.questions, 1)
        ]
        for place, (setting, budget) in enumerate(self.runs):
            run = {"store": setting.store, "setting": setting.name, "budget": budget}
            columns = [each[place].round(5) for each in self.values.values()]
            cells = np.where(np.isnan(columns), "", np.array(columns, object)).T.tolist()
            for question, found in zip(facts, cells, strict=True):
                values = dict(zip(self.values, found, strict=True))
                yield run | question | values

    def _weights(self, members: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Returns the weight [R, n] of each of n questions in the accuracy of each of R runs.

        `members` are the indices of the questions, and `values` [R, n] are their scores. Each
        benchmark sets the weights of its questions, for example so that all its tasks count
        equally. In doing so it considers only those whose score in that run is not NaN.
        """
        questions = [self.questions[member] for member in members]
        weights = np.ones(values.shape)
        names = np.array([question.benchmark for question in questions])
        for name in set(names.tolist()):
            for row, known in zip(weights, ~np.isnan(values) & (names == name), strict=True):
                asked = [questions[n] for n in np.flatnonzero(known)]
                row[known] = benchmark_of(asked[0], self.own).weights(asked) if asked else 1
        return weights

    def _groups(self) -> Iterator[tuple[str, str, np.ndarray]]:
        """Yields each group of questions that gets its own statistics, as (kind, label, indices).

        The first group is ("all", "all", every index). Then the questions are grouped by
        "benchmark" if there are several, by "duration" and by "task", as in ("duration", "long",
        indices).
        """
        questions = self.questions
        yield "all", "all", np.arange(len(questions))
        lengths = np.array(LENGTHS)[np.searchsorted(DURATION_LIMITS, self.durations, "right")]
        lengths[np.isnan(self.durations)] = ""
        titles = [benchmark_of(question, self.own).title for question in questions]
        breakdowns = {
            "benchmark": titles if len(set(titles)) > 1 else [],
            "duration": [q.duration_group or n for q, n in zip(questions, lengths, strict=True)],
            "task": [question.task for question in questions],
        }
        for breakdown, labels in breakdowns.items():
            for label in sorted(set(map(str, labels)) - {""}, key=_label_order):
                yield breakdown, label, np.flatnonzero(np.array(labels) == label)


def _mean_over(seeds: np.ndarray, metric: str) -> np.ndarray:
    """Averages a metric's values [seeds, Q] over the seeds, geometrically for UKSS."""
    if len(seeds) == 1:
        return np.asarray(seeds[0])
    return np.asarray(np.exp(np.log(seeds).mean(0)) if metric in GEOMETRIC else seeds.mean(0))


def _with_differences(
    values: np.ndarray,
    bases: np.ndarray,
    weights: np.ndarray | float,
    videos: np.ndarray,
    metric: str,
    seed: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the bootstrap means of `values` [R, Q], and of their differences to a baseline.

    `bases` [R] gives the row of each run's baseline, or -1 if it has none. A difference uses only
    the questions that both rows have values for. Both results are [R, 1 + RESAMPLES].

    `values` holds the `metric` for R runs and Q questions, and `weights` weighs the questions.
    `videos` [Q] identifies each question's video, by which they are resampled with `seed`. Column 0
    of a result is the plain estimate, and the others are its bootstrap replicates.
    """
    paired = np.where(bases[:, None] < 0, np.nan, values[bases])
    both = np.where(np.isnan(values + paired), np.nan, [values, paired])
    means, paired_means, baseline_means = resampled(
        np.stack([values, *both]), weights, videos, metric in GEOMETRIC, seed
    )
    return means, paired_means - baseline_means


def selection_metrics(
    times: np.ndarray, questions: Sequence[Question], durations: np.ndarray
) -> dict[str, np.ndarray]:
    """Returns the evidence recall, UKSS, precision and coverage of R runs' picks, each as [R, Q].

    `times` [R, Q, K] are the picks' seconds, padded with NaN. `durations` [Q] are the videos'
    lengths in seconds. A question without picks gets NaN.
    """
    spans, scenes = evidence_arrays(questions)
    spans[spans[..., 0] > durations[:, None]] = np.nan  # No frame can lie past the video's end.
    # Coverage is of the part of the video that a question is about.
    starts = np.array([question.start or 0 for question in questions], float)
    ends = np.minimum([question.end or np.inf for question in questions], durations)
    count = len(questions)
    parts = collections.defaultdict(list)
    for start in range(0, count, BLOCK):
        block = np.arange(start, start + BLOCK) % count
        measured = _measure(
            times[:, block], spans[block], scenes[block], starts[block], ends[block]
        )
        for name, values in zip(("recall", "ukss", "precision", "coverage"), measured, strict=True):
            parts[name].append(np.asarray(values, float))
    unpicked = np.isnan(times).all(-1)
    return {n: np.where(unpicked, np.nan, np.hstack(each)[:, :count]) for n, each in parts.items()}


@jax.jit
def _measure(
    times: jax.Array, spans: jax.Array, scenes: jax.Array, starts: jax.Array, ends: jax.Array
) -> tuple[jax.Array, ...]:
    by_scene = metrics.evidence_recall(times, spans, scenes), metrics.ukss(times, spans, scenes)
    coverage = metrics.coverage(jnp.maximum(times - starts[:, None], 0), ends - starts)
    return *by_scene, metrics.precision(times, spans), coverage


def resampled(
    values: np.ndarray, weights: np.ndarray | float, videos: np.ndarray, geometric: bool, seed: int
) -> np.ndarray:
    """Returns the weighted mean of `values` [..., Q], followed by its bootstrap replicates.

    The result is [..., 1 + RESAMPLES], and NaN values are ignored. `videos` [Q] identifies each
    question's video. Whole videos are resampled, or single questions if there are fewer than
    `MIN_VIDEOS` videos. `geometric` asks for geometric means.
    """
    distinct, video = np.unique(videos, return_inverse=True)
    if len(distinct) < MIN_VIDEOS:
        distinct = video = np.arange(len(videos))
    weights = np.where(np.isnan(values), 0, weights)
    weighted = weights * np.nan_to_num(np.log(values) if geometric else values)
    order = np.argsort(video, kind="stable")
    starts = np.searchsorted(video[order], np.arange(len(distinct)))
    sums, counts = (np.add.reduceat(each[..., order], starts, -1) for each in (weighted, weights))
    draws = _draws(len(distinct), seed)
    with np.errstate(invalid="ignore"):
        means = (sums @ draws) / (counts @ draws)
    return np.asarray(np.exp(means) if geometric else means)


@functools.lru_cache(maxsize=1)
def _draws(videos: int, seed: int) -> np.ndarray:
    """Returns how often each video is drawn in each resample, as [videos, 1 + RESAMPLES].

    The first column is all ones, for the plain mean. It is cached because all the metrics of a
    group use the same draws.
    """
    drawn = np.random.default_rng(seed).multinomial(videos, np.full(videos, 1 / videos), RESAMPLES)
    return np.concatenate([np.ones((1, videos)), drawn]).T


def _interval(means: np.ndarray, name: str) -> Row:
    """Returns the table fields for an estimate and the two ends of its 95% bootstrap interval.

    `means` holds the estimate, followed by its bootstrap replicates. The fields are called `name`,
    `name`_low and `name`_high, or else mean, low and high if `name` is "mean". All are None if the
    estimate is NaN.
    """
    names = ("mean", "low", "high") if name == "mean" else (name, f"{name}_low", f"{name}_high")
    if np.isnan(means[0]):
        return dict.fromkeys(names)
    bounds = np.percentile(means[~np.isnan(means)], [2.5, 97.5])
    return dict(zip(names, np.round([means[0], *bounds], 5).tolist(), strict=True))


def _label_order(label: str) -> tuple[int, str]:
    """Returns the key by which the `label` of a group of questions is sorted in a table.

    The labels "short", "medium" and "long" come in that order, numbers by their value, and other
    labels alphabetically.
    """
    if label in LENGTHS:
        return LENGTHS.index(label), ""
    return (int(label), "") if label.isdecimal() else (0, label)
