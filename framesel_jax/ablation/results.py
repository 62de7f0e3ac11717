"""What a sweep gives: selections, metrics with bootstrap intervals, and their files."""

import dataclasses
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
import safetensors.numpy

from framesel_jax import metrics
from framesel_jax.pipeline.sampling import DURATION_LIMITS
from framesel_jax.selectors.base import Selector
from framesel_jax.selectors.saved import describe
from framesel_jax.storage import files
from framesel_jax.storage.store import Store
from framesel_jax.storage.tables import Row, write_rows

METRICS = ("recall", "precision", "coverage", "redundancy")
RESAMPLES = 1000
# With fewer videos than this, resampling them would claim far too much certainty.
MIN_VIDEOS = 10
# Questions measured in one call, and resamples drawn in one.
BLOCK = 100


class Picks(NamedTuple):
    """For S settings and Q questions at one budget.

    Attributes:
      frames: [S, Q, K] the video's frame numbers in pick order, then -1.
      times: [S, Q, K] their seconds, then NaN.
      redundancy: [S, Q], NaN without features.
    """

    frames: np.ndarray
    times: np.ndarray
    redundancy: np.ndarray

    @classmethod
    def empty(cls, settings: int, questions: int, budget: int) -> "Picks":
        """Nothing picked yet."""
        shape = (settings, questions, budget)
        return cls(np.full(shape, -1, np.int32), np.full(shape, np.nan), np.full(shape[:2], np.nan))


@dataclasses.dataclass(frozen=True, repr=False)
class SweepResult:
    """The `picks` at each budget, for the named `settings` in order."""

    store: Store
    settings: dict[str, Selector]
    picks: dict[int, Picks]
    durations: np.ndarray

    def __repr__(self) -> str:
        size = f"{len(self.settings)} settings, {len(self.store)} questions"
        return f"<SweepResult: {size}, budgets {list(self.picks)}>"

    def frames(self, setting: str, budget: int) -> np.ndarray:
        """[Q, budget] frame numbers in pick order, then -1."""
        return np.asarray(self.picks[budget].frames[list(self.settings).index(setting)])

    def metrics(self, budget: int) -> dict[str, np.ndarray]:
        """Each metric as [S, Q], with NaN where it is undefined."""
        questions, picks = self.store.questions, self.picks[budget]
        spans = np.full((len(questions), max(1, *(len(q.evidence) for q in questions)), 2), np.nan)
        for rows, question in zip(spans, questions, strict=True):
            rows[: len(question.evidence)] = np.reshape(question.evidence, (-1, 2))
        # No frame can lie in a span past the video's end, nor in a video that failed.
        spans[~(spans[..., 0] <= self.durations[:, None])] = np.nan
        starts = range(0, len(questions), BLOCK)
        blocks = [np.arange(start, start + BLOCK) % len(questions) for start in starts]
        parts = [_measure(picks.times[:, b], spans[b], self.durations[b]) for b in blocks]
        joined = [
            np.concatenate(each, axis=1)[:, : len(questions)] for each in zip(*parts, strict=True)
        ]
        return dict(zip(METRICS, [*joined, picks.redundancy], strict=True))

    def table(self, seed: int = 0) -> list[Row]:
        """One row for each setting, budget, group of questions and metric.

        `low` and `high` bound a 95% bootstrap interval that resamples whole videos, or
        questions in a group of fewer than ten videos.
        """
        videos = np.unique(
            [location.part or "" for location in self.store.locations], return_inverse=True
        )[1]
        rows = []
        for budget in self.picks:
            values = np.stack(list(self.metrics(budget).values()), axis=1)
            for breakdown, group, members in self._groups():
                summary = _bootstrap(values[..., members], videos[members], seed)
                for (setting, metric), count in np.ndenumerate(summary[0]):
                    if count:
                        mean, low, high = summary[1:, setting, metric].round(5).tolist()
                        rows.append(
                            {
                                "setting": list(self.settings)[setting],
                                "budget": budget,
                                "breakdown": breakdown,
                                "group": group,
                                "metric": METRICS[metric],
                                "mean": mean,
                                "low": low,
                                "high": high,
                                "questions": int(count),
                            }
                        )
        return rows

    def save_selections(self, folder: Path) -> None:
        """Writes `<setting>_k<budget>.json` for each setting and budget, and `settings.json`."""
        folder.mkdir(parents=True, exist_ok=True)
        index: dict[str, Row] = {}
        for place, (name, selector) in enumerate(self.settings.items()):
            stem = re.sub(r"[^\w=,.-]+", "_", name).strip("._")[:150]
            stem += f"_{place}" if stem.lower() in map(str.lower, index) else ""
            described = describe(selector)
            index[stem] = {**described.pop("parameters"), "setting": name, **described}
            for budget, picks in self.picks.items():
                write_rows(
                    folder / f"{stem}_k{budget}.json",
                    self._rows(picks.frames[place], picks.times[place]),
                )
        files.write_json(
            folder / "settings.json", {"made": self.store.made, "files": index}, indent=2
        )

    def save_share(self, path: Path) -> None:
        """Writes the questions that this process did, for another to absorb."""
        files.write_bytes(path, safetensors.numpy.save(self._arrays()))

    def absorb_share(self, path: Path) -> None:
        """Adds the questions that another process did, and removes its file."""
        theirs = safetensors.numpy.load(path.read_bytes())
        done = ~np.isnan(theirs["durations"][0])
        for name, array in self._arrays().items():
            array[:, done] = theirs[name][:, done]
        path.unlink()

    def _arrays(self) -> dict[str, np.ndarray]:
        """Views of every array, with questions on the second axis."""
        named = {f"{k}/{name}": a for k, p in self.picks.items() for name, a in p._asdict().items()}
        return named | {"durations": self.durations[None]}

    def _rows(self, frames: np.ndarray, times: np.ndarray) -> Iterator[Row]:
        for question, location, f, t in zip(
            self.store.questions, self.store.locations, frames, times, strict=True
        ):
            yield question.with_frames(
                sorted(f[f >= 0].tolist()), sorted(t[f >= 0].tolist()), location.error
            )

    def _groups(self) -> Iterator[tuple[str, str, np.ndarray]]:
        questions = self.store.questions
        yield "all", "all", np.arange(len(questions))
        lengths = np.array(["short", "medium", "long"])[
            np.searchsorted(DURATION_LIMITS, self.durations, "right")
        ]
        durations = [
            q.duration_group or length for q, length in zip(questions, lengths, strict=True)
        ]
        for breakdown, labels in (("duration", durations), ("task", [q.task for q in questions])):
            for label in filter(None, dict.fromkeys(map(str, labels))):
                yield breakdown, label, np.flatnonzero(np.array(labels) == label)


@jax.jit
def _measure(times: jax.Array, spans: jax.Array, durations: jax.Array) -> tuple[jax.Array, ...]:
    recall, precision = metrics.evidence_recall(times, spans), metrics.precision(times, spans)
    return recall, precision, metrics.coverage(times, durations)


def _bootstrap(values: np.ndarray, videos: np.ndarray, seed: int) -> np.ndarray:
    """[4, ...] the count, mean, low and high of `values` [..., Q], ignoring NaN."""
    distinct, video = np.unique(videos, return_inverse=True)
    if len(distinct) < MIN_VIDEOS:
        distinct = video = np.arange(len(videos))
    flat = values.reshape(-1, values.shape[-1]).T
    sums, counts = np.zeros((2, len(distinct), flat.shape[1]))
    np.add.at(sums, video, np.nan_to_num(flat))
    np.add.at(counts, video, ~np.isnan(flat))
    mean = sums.sum(0) / np.maximum(counts.sum(0), 1)
    random, means = np.random.default_rng(seed), []
    for _ in range(RESAMPLES // BLOCK):
        draws = random.multinomial(len(distinct), np.full(len(distinct), 1 / len(distinct)), BLOCK)
        drawn = draws @ counts
        means.append(np.where(drawn > 0, draws @ sums / np.maximum(drawn, 1), mean))
    low, high = np.percentile(np.concatenate(means), [2.5, 97.5], axis=0)
    return np.stack([counts.sum(0), mean, low, high]).reshape(4, *values.shape[:-1])
