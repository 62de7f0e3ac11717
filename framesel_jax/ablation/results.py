"""What a sweep gives: selections, metrics with bootstrap intervals, and their files."""

import dataclasses
import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy

from framesel_jax import files
from framesel_jax.ablation.comparison import Comparison, selection_metrics
from framesel_jax.chat.content import shortened, word_limit
from framesel_jax.datasets.rows import Row, write_rows
from framesel_jax.selectors.base import Selector
from framesel_jax.selectors.saved import describe
from framesel_jax.storage.store import Store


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
        picks = self.picks[budget]
        measured = selection_metrics(picks.times, self.store.questions, self.durations)
        return measured | {"redundancy": picks.redundancy}

    def comparison(self, baseline: str | None = None) -> Comparison:
        """Every setting and budget, question by question."""
        runs = [(setting, budget) for budget in self.picks for setting in self.settings]
        each = [self.metrics(budget) for budget in self.picks]
        values = {name: np.concatenate([found[name] for found in each]) for name in each[0]}
        return Comparison(self.store.questions, self.durations, runs, values, baseline)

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
        worded = self.store.made.keys() & {"subtitles", "speech", "evidence"}
        parts = {location.part for location in self.store.locations if worded}
        words = {part: self.store.words(part) for part in parts if part}
        for place, (name, selector) in enumerate(self.settings.items()):
            stem = re.sub(r"[^\w=,.-]+", "_", name).strip("._")[:150]
            stem += f"_{place}" if stem.lower() in map(str.lower, index) else ""
            described = describe(selector)
            index[stem] = {**described.pop("parameters"), "setting": name, **described}
            for budget, picks in self.picks.items():
                rows = self._rows(picks.frames[place], picks.times[place], selector, words)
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
        return named | {"durations": self.durations[None]}

    def _rows(
        self,
        frames: np.ndarray,
        times: np.ndarray,
        selector: Selector,
        words: dict[str, dict[int, str]],
    ) -> Iterator[Row]:
        scales = functools.cache(selector.scales)
        for position, question in enumerate(self.store.questions):
            part, _, error = self.store.locations[position]
            picked = frames[position][frames[position] >= 0]
            order, more = np.argsort(picked), {}
            if said := words.get(part or ""):
                texts = (said.get(frame, "") for frame in picked[order].tolist())
                more["keyframe_words"] = [shortened(t, word_limit(len(picked))) for t in texts]
            if (scales(len(picked)) != 1).any():
                more["keyframe_scales"] = scales(len(picked))[order].tolist()
            seconds = times[position][order].tolist()
            yield question.with_frames(picked[order].tolist(), seconds, error, **more)
