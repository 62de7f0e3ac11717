"""The frames that the settings of a sweep picked on one store, and their metrics."""

import collections
import dataclasses
import functools
import hashlib
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy

from framesel_jax.ablation.comparison import Comparison, selection_metrics
from framesel_jax.ablation.datasets.question import line_up
from framesel_jax.ablation.runs import Run
from framesel_jax.ablation.setting_data import Setting
from framesel_jax.ablation.store import Store
from framesel_jax.selectors.base import Selector
from framesel_jax.selectors.needs import reads
from framesel_jax.selectors.protocols import Probes, frames_for
from framesel_jax.support import files
from framesel_jax.support.errors import InputError, check_choice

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
class StoreResult:
    """The frames that each setting of a sweep picked, at each budget, for a store's Q questions.

    Attributes:
      store: the store that was swept.
      settings: the S settings, in the order of the rows of `picks`.
      made: each setting's selector, or the path of its file of published picks.
      picks: the picked frames, by budget.
      durations: [Q] the length of each question's video, in seconds.
      encoded: [Q] how many frames of each question's video the scorer encoded for the store.
      checksums: [Q] the checksum of each question's curve, or -1 if it has none.
      notes: what a reader of the tables should know about these results.
    """

    store: Store
    settings: Sequence[Setting]
    made: Sequence[Selector | Path]
    picks: dict[int, Picks]
    durations: np.ndarray
    encoded: np.ndarray
    checksums: np.ndarray
    notes: Sequence[str] = ()

    def picked(self, setting: str, budget: int) -> Picks:
        """Returns the frames that the setting with this name picked at `budget`.

        For Q questions and K picks, the frame numbers and times are [Q, K], and the redundancy is
        [Q].
        """
        names = [each.name for each in self.settings]
        check_choice("setting", setting, names)
        place = names.index(setting)
        frames, times, redundancy = (array[place] for array in self._at(budget))
        made = self.made[place]
        count = frames_for(made, budget) if isinstance(made, Selector) else budget
        return Picks(frames[:, :count], times[:, :count], redundancy)

    def _at(self, budget: int) -> Picks:
        if budget not in self.picks:
            raise InputError(f"the sweep has the budgets {list(self.picks)}, not {budget!r}")
        return self.picks[budget]

    def only(self, places: Sequence[int], positions: Sequence[int]) -> "StoreResult":
        """Returns the result for only the settings at `places` and the questions at `positions`."""
        rows, columns = np.ix_(places, positions), list(positions)
        return StoreResult(
            self.store.only(positions),
            [self.settings[place] for place in places],
            [self.made[place] for place in places],
            {k: Picks(*(array[rows] for array in each)) for k, each in self.picks.items()},
            self.durations[columns],
            self.encoded[columns],
            self.checksums[columns],
            self.notes,
        )

    @functools.cached_property
    def identical(self) -> list[list[str]]:
        """The groups of two or more settings, by name, that picked exactly the same frames.

        They must agree on every question at every budget.
        """
        alike = collections.defaultdict(list)
        for place, setting in enumerate(self.settings):
            digest = hashlib.sha256()
            for picks in self.picks.values():
                digest.update(np.sort(picks.frames[place]).tobytes())
            alike[digest.digest()].append(setting.name)
        return [names for names in alike.values() if len(names) > 1]

    def with_published(self, run: Run) -> "StoreResult":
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
        settings, made = [*self.settings, run.setting], [*self.made, run.path]
        return dataclasses.replace(self, settings=settings, made=made, picks=picks)

    def frames_encoded(self) -> np.ndarray:
        """Returns how many frames the scorer must encode for each setting on each question.

        The shape is [settings, questions]. It is 0 for a selector that reads no scores or features,
        and NaN where it is unknown, as for picks that were read from a file.
        """
        return np.outer([*map(_share_encoded, self.made)], self.encoded)

    def metrics(self, budget: int) -> dict[str, np.ndarray]:
        """Returns the metrics of the frames picked at `budget`, such as recall, by their names.

        Each is an array [settings, questions], with NaN where it is undefined.
        """
        if budget not in self._metrics:
            picks = self._at(budget)
            measured = selection_metrics(picks.times, self.store.questions, self.durations)
            cost = np.where(np.isnan(picks.times).all(-1), np.nan, self.frames_encoded())
            further = {"redundancy": picks.redundancy, "frames_encoded": cost}
            self._metrics[budget] = measured | further
        return self._metrics[budget]

    @functools.cached_property
    def _metrics(self) -> dict[int, dict[str, np.ndarray]]:
        return {}

    def comparison(self, baseline: str | None) -> Comparison:
        """Returns the metrics of every setting and budget on each question, as a `Comparison`."""
        runs = [(setting, budget) for budget in self.picks for setting in self.settings]
        each = [self.metrics(budget) for budget in self.picks]
        values = {name: np.concatenate([found[name] for found in each]) for name in each[0]}
        frames = np.concatenate([(p.frames >= 0).sum(-1).max(-1) for p in self.picks.values()])
        questions = self.store.questions
        return Comparison(questions, self.durations, runs, values, baseline, frames=frames)

    def save_share(self, path: Path) -> None:
        """Writes the picks of this shard of a sweep to `path`, for the last shard to merge in."""
        files.write_bytes(path, safetensors.numpy.save(self._arrays()))

    def absorb_share(self, path: Path) -> None:
        """Merges in the results that another process saved to `path`."""
        theirs = safetensors.numpy.load(path.read_bytes())
        done = ~np.isnan(theirs["durations"][0])
        for name, array in self._arrays().items():
            array[:, done] = theirs[name][:, done]
        for cached in ("_metrics", "identical"):
            vars(self).pop(cached, None)

    def _arrays(self) -> dict[str, np.ndarray]:
        """Returns writable views of all result arrays by name, with questions on axis 1."""
        named = {f"{k}/{name}": a for k, p in self.picks.items() for name, a in p._asdict().items()}
        return named | {n: getattr(self, n)[None] for n in ("durations", "encoded", "checksums")}


def _share_encoded(setting: Selector | Path) -> float:
    """Returns the fraction of the store's encoded frames that a setting needs.

    It is 1 if the selector reads scores or features, and otherwise 0. It is NaN for published picks
    and for methods that choose which frames to encode, such as MEC, since the store cannot tell
    what they would encode.
    """
    if isinstance(setting, Path | Probes):
        return np.nan
    return float(reads(setting, "scores", "features"))
