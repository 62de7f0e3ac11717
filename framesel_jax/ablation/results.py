"""The result of a sweep: the picked frames, their metrics with intervals, and the saved files."""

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
    """The frames that S settings picked for Q questions at one budget.

    Attributes:
      frames: [S, Q, K] the frame numbers in the order of picking, padded with -1.
      times: [S, Q, K] the frames' times in seconds, padded with NaN.
      redundancy: [S, Q] the redundancy of each selection, or NaN if there are no features.
    """

    frames: np.ndarray
    times: np.ndarray
    redundancy: np.ndarray

    @classmethod
    def empty(cls, settings: int, questions: int, budget: int) -> "Picks":
        """Returns arrays of the given sizes that hold only padding."""
        shape = (settings, questions, budget)
        return cls(np.full(shape, -1, np.int32), np.full(shape, np.nan), np.full(shape[:2], np.nan))


@dataclasses.dataclass(frozen=True, repr=False)
class SweepResult:
    """The frames that each setting of a sweep picked, at each budget, for a store's Q questions.

    Attributes:
      store: the store that was swept.
      settings: each setting by name, in the order of the rows of `picks`. A setting is a selector,
        or the path of a file of published picks.
      picks: the picked frames, by budget.
      durations: [Q] the length of each question's video, in seconds.
      encoded: [Q] how many frames of each question's video the scorer encoded for the store.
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
        """Returns a setting's frame numbers [Q, K] in the order of picking, padded with -1.

        K is the budget, except for a method that spends it on a larger number of smaller frames.
        """
        frames, made = self.picks[budget].frames, self.settings[setting]
        count = frames_for(made, budget) if isinstance(made, Selector) else budget
        return np.asarray(frames[list(self.settings).index(setting), :, :count])

    def only(self, settings: Sequence[str], positions: Sequence[int]) -> "SweepResult":
        """Returns the result for only the named `settings` and the questions at `positions`."""
        rows = np.ix_([list(self.settings).index(name) for name in settings], positions)
        picks = {k: Picks(*(array[rows] for array in each)) for k, each in self.picks.items()}
        kept = {name: self.settings[name] for name in settings}
        places = list(positions)
        facts = self.durations[places], self.encoded[places]
        return SweepResult(self.store.only(positions), kept, picks, *facts)

    def with_published(self, run: Run) -> "SweepResult":
        """Returns a copy that has the picks of a keyframe file as one more setting.

        They are added at that file's budget only. Questions with frames outside their video are
        left out, with a warning.
        """
        pairs = zip(line_up(run.questions), run.frames, strict=True)
        recorded = dict(pairs)
        identities = line_up(self.store.questions)
        if not recorded.keys() & set(identities):
            raise InputError(f"no question of {run.path} is in the store {self.store.folder}")
        usable = {}
        outside = 0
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
        """Returns how many frames [S, Q] each setting needs encoded for each question, or NaN."""
        return np.outer([*map(_share_encoded, self.settings.values())], self.encoded)

    def metrics(self, budget: int) -> dict[str, np.ndarray]:
        """Returns each metric at `budget` as [settings, questions], with NaN where undefined."""
        picks = self.picks[budget]
        measured = selection_metrics(picks.times, self.store.questions, self.durations)
        cost = np.where(np.isnan(picks.times).all(-1), np.nan, self._frames_encoded())
        return measured | {"redundancy": picks.redundancy, "frames_encoded": cost}

    def comparison(self, baseline: str | None = None) -> Comparison:
        """Returns the metrics of every setting and budget on each question, as a `Comparison`."""
        runs = [(setting, budget) for budget in self.picks for setting in self.settings]
        each = [self.metrics(budget) for budget in self.picks]
        values = {name: np.concatenate([found[name] for found in each]) for name in each[0]}
        frames = np.concatenate([(p.frames >= 0).sum(-1).max(-1) for p in self.picks.values()])
        questions = self.store.questions
        return Comparison(questions, self.durations, runs, values, baseline, frames=frames)

    def table(self, seed: int = 0, baseline: str | None = None) -> list[Row]:
        """Returns one row for each setting, budget, group of questions and metric.

        A row has the mean and the paired difference to `baseline`, each with a 95% bootstrap
        interval that is drawn with `seed`. The bootstrap resamples whole videos, or questions in a
        group of fewer than ten videos.
        """
        return self.comparison(baseline).table(seed)

    def save_selections(self, folder: Path) -> None:
        """Writes `<setting>_k<budget>.json` for each setting and budget, and `settings.json`."""
        folder.mkdir(parents=True, exist_ok=True)
        index: dict[str, Row] = {}
        encoded = self._frames_encoded()
        has_words = self.store.made.keys() & {"subtitles", "speech", "evidence"}
        parts = {location.part for location in self.store.locations if has_words}
        words = {part: self.store.words(part) for part in parts if part}
        for place, (name, selector) in enumerate(self.settings.items()):
            stem = re.sub(r"[^\w=,.-]+", "_", name).strip("._")[:150]
            stem += f"_{place}" if stem.lower() in map(str.lower, index) else ""
            index[stem] = {"setting": name, "file": str(selector)}
            if isinstance(selector, Selector):
                described = describe(selector)
                cost = encoded[place]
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
        """Writes this process's results to `path`, for another process to `absorb_share`."""
        files.write_bytes(path, safetensors.numpy.save(self._arrays()))

    def absorb_share(self, path: Path) -> None:
        """Merges in the results that another process saved to `path`, and removes that file."""
        theirs = safetensors.numpy.load(path.read_bytes())
        done = ~np.isnan(theirs["durations"][0])
        for name, array in self._arrays().items():
            array[:, done] = theirs[name][:, done]
        path.unlink()

    def _arrays(self) -> dict[str, np.ndarray]:
        """Returns writable views of all result arrays by name, with questions on axis 1."""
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
        """Yields the rows of one keyframe file, given a setting's `frames` and `times` [Q, K]."""
        scales = functools.cache(functools.partial(_size_shares, selector, budget))
        for position, question in enumerate(self.store.questions):
            part, _, error = self.store.locations[position]
            picked = frames[position][frames[position] >= 0]
            order = np.argsort(picked)
            more = {}
            if said := words.get(part or ""):
                texts = (said.get(frame, "") for frame in picked[order].tolist())
                more["keyframe_words"] = [shortened(t, word_limit(len(picked))) for t in texts]
            if (scales(len(picked)) != 1).any():
                more["keyframe_shares"] = scales(len(picked))[order].tolist()
            seconds = times[position][order].tolist()
            yield question.with_frames(picked[order].tolist(), seconds, error, **more)


def _share_encoded(setting: Selector | Path) -> float:
    """Returns the fraction of the store's encoded frames that a setting needs.

    It is 1 if the selector reads scores or features, and otherwise 0. It is NaN for published picks
    and for methods that choose which frames to encode, such as MEC, since the store cannot tell
    what they would encode.
    """
    if isinstance(setting, Path | Probes):
        return np.nan
    return float(reads(setting, "scores", "features"))


def _size_shares(setting: Selector | Path, budget: int, count: int) -> np.ndarray:
    """Returns each of `count` picks' width and height, as a fraction of the usual frame size.

    Some methods spend the budget on many small frames. If a video yields fewer frames than such a
    method planned, the small ones are enlarged to use the pixels of `budget` whole frames.
    """
    if isinstance(setting, Path):
        return np.ones(count)
    shares = np.array(protocols.scales(setting, count), float)
    planned = frames_for(setting, budget)
    if planned <= max(budget, count):
        return shares
    # A frame that reaches full size leaves the rest of its pixels to the others.
    for _ in np.unique(shares[shares < 1]):
        if (small := shares < 1).any():
            spare = budget - np.square(shares[~small]).sum()
            growth = np.sqrt(max(1, spare / np.square(shares[small]).sum()))
            shares[small] = np.minimum(1, growth * shares[small])
    return shares
