"""Chooses each method's best parameters from a grid on one split, to report them on another."""

import collections
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from framesel_jax.ablation.comparison import GEOMETRIC
from framesel_jax.ablation.datasets.rows import Row
from framesel_jax.ablation.results import StoreResult
from framesel_jax.ablation.setting_data import Setting
from framesel_jax.ablation.store import Store
from framesel_jax.support.errors import InputError, check_choice


class Choice(NamedTuple):
    """A choice by a `metric` on the split `tuning`, which is reported on the split `report`."""

    tuning: str
    report: str
    metric: str

    @classmethod
    def of(
        cls, tuning: str | None, report: str | None, metric: str, stores: Iterable[Store]
    ) -> "Choice | None":
        """Returns the choice, or None if no split is named. Refuses a split that a store lacks."""
        if not (tuning or report):
            return None
        if not (tuning and report) or tuning.lower() == report.lower():
            raise InputError(
                "--choose_on and --report_on go together, and name two different splits"
            )
        check_choice("--choose_by", metric, ("recall", "ukss", "precision", "coverage"))
        for store in stores:
            in_split(store, tuning)
            in_split(store, report)
        return cls(tuning, report, metric)

    def __str__(self) -> str:
        return f"Chosen by {self.metric} on {self.tuning}; shown on {self.report}."

    def apply(self, result: StoreResult) -> tuple[StoreResult, list[Row]]:
        """Chooses one point of the grid for each method, by its mean over budgets and seeds.

        Returns the result of the chosen settings on the split `report`, and a row for every point
        with its value on the split `tuning`.
        """
        tried = result.only(range(len(result.settings)), in_split(result.store, self.tuning))
        values = np.hstack([tried.metrics(budget)[self.metric] for budget in tried.picks])
        if np.isnan(values).all():
            raise InputError(f"the split {self.tuning!r} has no evidence to choose by")
        members = collections.defaultdict(list)
        for place, setting in enumerate(result.settings):
            members[setting.over_seeds].append(place)
        means = {point: _mean(values[places], self.metric) for point, places in members.items()}
        best: dict[str, Setting] = {}
        for point in sorted(means, key=lambda point: -means[point]):
            best.setdefault(point.method, point)
        rows = [
            {"setting": point, "split": self.tuning, self.metric: round(mean, 5)}
            | {"chosen": point == best[point.method]}
            for point, mean in means.items()
        ]
        kept = sorted(place for point in best.values() for place in members[point])
        return result.only(kept, in_split(result.store, self.report)), rows


def in_split(store: Store, split: str) -> list[int]:
    """Returns the indices of the store's questions in `split`. Refuses a split that has none."""
    found = [place for place, q in enumerate(store.questions) if q.split == split.lower()]
    if not found:
        known = ", ".join(sorted({question.split for question in store.questions} - {""}))
        raise InputError(f"no question has the split {split!r}; there are: {known or 'none'}")
    return found


def _mean(values: np.ndarray, metric: str) -> float:
    known = values[~np.isnan(values)]
    if not len(known):
        return 0.0
    return float(np.exp(np.log(known).mean()) if metric in GEOMETRIC else known.mean())
