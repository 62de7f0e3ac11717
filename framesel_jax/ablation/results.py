"""What a sweep gives: selections, metrics with bootstrap intervals, and their files."""

import dataclasses
import functools
import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy

from framesel_jax.ablation.comparison import Comparison, selection_metrics
from framesel_jax.ablation.datasets.question import line_up
from framesel_jax.ablation.datasets.rows import Row, write_rows
from framesel_jax.ablation.datasets.runs import Run
from framesel_jax.ablation.store import Store
from framesel_jax.chat.content import shortened, word_limit
from framesel_jax.selectors import protocols
from framesel_jax.selectors.base import Selector
from framesel_jax.selectors.needs import reads
from framesel_jax.selectors.protocols import Probes, frames_for
from framesel_jax.selectors.saved import describe
from framesel_jax.support import files
from framesel_jax.support.errors import InputError

_log = logging.getLogger(__name__)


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
    """The `picks` at each budget, for the named `settings` in order.

    A setting is a selector, or a file of published picks. `durations` and `encoded` are [Q].
    """

    store: Store
    settings: dict[str, Selector | Path]
    picks: dict[int, Picks]
    durations: np.ndarray
    encoded: np.ndarray

    def __repr__(self) -> str:
        size = f"{len(self.settings)} settings, {len(self.store)} questions"
        return f"<SweepResult: {size}, budgets {list(self.picks)}>"

    def frames(self, setting: str, budget: int) -> np.ndarray:
        """[Q, budget] frame numbers in pick order, then -1."""
        frames, made = self.picks[budget].frames, self.settings[setting]
        count = frames_for(made, budget) if isinstance(made, Selector) else budget
        return np.asarray(frames[list(self.settings).index(setting), :, :count])

    def only(self, settings: Sequence[str], positions: Sequence[int]) -> "SweepResult":
        """These settings on these questions."""
        rows = np.ix_([list(self.settings).index(name) for name in settings], positions)
        picks = {k: Picks(*(array[rows] for array in each)) for k, each in self.picks.items()}
        kept, places = {name: self.settings[name] for name in settings}, list(positions)
        facts = self.durations[places], self.encoded[places]
        return SweepResult(self.store.only(positions), kept, picks, *facts)

    def with_published(self, run: Run) -> "SweepResult":
        """With the picks of a keyframe file as a further setting, at that file's budget."""
        pairs = zip(line_up(run.questions), run.frames, strict=True)
        recorded, identities = dict(pairs), line_up(self.store.questions)
        if not recorded.keys() & set(identities):
            raise InputError(f"no question of {run.path} is in the store {self.store.folder}")
        usable, outside = {}, 0
        for curve in self.store.curves(()):
            if (frames := recorded.get(identities[curve.position])) and frames.indices:
                times = frames.times or curve.times_of(frames.indices)
                if frames.indices[0] < 0 or max(times) > curve.duration:
                    outside += 1
                else:
                    usable[curve.position] = frames.indices, times
        if outside:
            problem = f"{run.path} has frames outside the video for {outside} questions"
            if not usable:
                raise InputError(problem)
            _log.warning("%s, which are left out", problem)
        picks = {}
        for budget, each in self.picks.items():
            added = Picks.empty(1, len(self.store), each.frames.shape[-1])
            for position, (indices, times) in usable.items() if budget == run.budget else ():
                added.frames[0, position, : len(indices)] = indices
                added.times[0, position, : len(indices)] = times
            picks[budget] = Picks(*map(np.concatenate, zip(each, added, strict=True)))
        settings = self.settings | {run.setting: run.path}
        return dataclasses.replace(self, settings=settings, picks=picks)

    def _frames_encoded(self) -> np.ndarray:
        """[S, Q] on each question's video."""
        return np.outer([*map(_share_encoded, self.settings.values())], self.encoded)

    def metrics(self, budget: int) -> dict[str, np.ndarray]:
        """Each metric as [S, Q], with NaN where it is undefined."""
        picks = self.picks[budget]
        measured = selection_metrics(picks.times, self.store.questions, self.durations)
        cost = np.where(np.isnan(picks.times).all(-1), np.nan, self._frames_encoded())
        return measured | {"redundancy": picks.redundancy, "frames_encoded": cost}

    def comparison(self, baseline: str | None = None) -> Comparison:
        """Every setting and budget, question by question."""
        runs = [(setting, budget) for budget in self.picks for setting in self.settings]
        each = [self.metrics(budget) for budget in self.picks]
        values = {name: np.concatenate([found[name] for found in each]) for name in each[0]}
        frames = np.concatenate([(p.frames >= 0).sum(-1).max(-1) for p in self.picks.values()])
        questions = self.store.questions
        return Comparison(questions, self.durations, runs, values, baseline, frames=frames)

    def table(self, seed: int = 0, baseline: str | None = None) -> list[Row]:
        """One row for each setting, budget, group of questions and metric.

        It has the mean and the paired difference to `baseline`, each with a 95% bootstrap
        interval that resamples whole videos, or questions in a group of fewer than ten videos.
        """
        return self.comparison(baseline).table(seed)

    def save_selections(self, folder: Path) -> None:
        """Writes `<setting>_k<budget>.json` for each setting and budget, and `settings.json`."""
        folder.mkdir(parents=True, exist_ok=True)
        index: dict[str, Row] = {}
        encoded = self._frames_encoded()
        worded = self.store.made.keys() & {"subtitles", "speech", "evidence"}
        parts = {location.part for location in self.store.locations if worded}
        words = {part: self.store.words(part) for part in parts if part}
        for place, (name, selector) in enumerate(self.settings.items()):
            stem = re.sub(r"[^\w=,.-]+", "_", name).strip("._")[:150]
            stem += f"_{place}" if stem.lower() in map(str.lower, index) else ""
            index[stem] = {"setting": name, "file": str(selector)}
            if isinstance(selector, Selector):
                described, cost = describe(selector), encoded[place]
                index[stem] = {**described.pop("parameters"), "setting": name, **described}
                if not np.isnan(cost).all():
                    index[stem]["frames_encoded"] = round(float(np.nanmean(cost)), 1)
            for budget, picks in self.picks.items():
                if (picks.frames[place] < 0).all():
                    continue
                rows = self._rows(picks.frames[place], picks.times[place], selector, budget, words)
                write_rows(folder / f"{stem}_k{budget}.json", rows)
        content = {"made": self.store.made, "files": index}
        files.write_json(folder / "settings.json", content, indent=2)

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
        return named | {"durations": self.durations[None], "encoded": self.encoded[None]}

    def _rows(
        self,
        frames: np.ndarray,
        times: np.ndarray,
        selector: Selector | Path,
        budget: int,
        words: dict[str, dict[int, str]],
    ) -> Iterator[Row]:
        scales = functools.cache(functools.partial(_shares, selector, budget))
        for position, question in enumerate(self.store.questions):
            part, _, error = self.store.locations[position]
            picked = frames[position][frames[position] >= 0]
            order, more = np.argsort(picked), {}
            if said := words.get(part or ""):
                texts = (said.get(frame, "") for frame in picked[order].tolist())
                more["keyframe_words"] = [shortened(t, word_limit(len(picked))) for t in texts]
            if (scales(len(picked)) != 1).any():
                more["keyframe_shares"] = scales(len(picked))[order].tolist()
            seconds = times[position][order].tolist()
            yield question.with_frames(picked[order].tolist(), seconds, error, **more)


def _share_encoded(setting: Selector | Path) -> float:
    """Of the store's frames. It cannot tell what a method that probes the video would encode."""
    if isinstance(setting, Path | Probes):
        return np.nan
    return float(reads(setting, "scores", "features"))


def _shares(setting: Selector | Path, budget: int, count: int) -> np.ndarray:
    """Of the usual size. Where a video gives fewer small frames than planned, they grow."""
    if isinstance(setting, Path):
        return np.ones(count)
    shares, planned = np.array(protocols.scales(setting, count), float), frames_for(setting, budget)
    if planned <= max(budget, count):
        return shares
    # A frame that reaches full size leaves the rest of its pixels to the others.
    for _ in np.unique(shares[shares < 1]):
        if (small := shares < 1).any():
            spare = budget - np.square(shares[~small]).sum()
            growth = np.sqrt(max(1, spare / np.square(shares[small]).sum()))
            shares[small] = np.minimum(1, growth * shares[small])
    return shares
