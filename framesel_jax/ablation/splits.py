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
    """The rule by which a sweep tunes parameters on one split of the questions and reports another.

    For each method, the values from the grid with the best `metric` on the split named `tuning` are
    kept. Their results are then shown on the split named `report`.
    """

    tuning: str
    report: str
    metric: str

    @classmethod
    def of(
        cls, tuning: str | None, report: str | None, metric: str, stores: Iterable[Store]
    ) -> "Choice | None":
        """Checks a sweep's options for tuning parameters, and returns them as a `Choice`.

        `tuning` names the split of the questions on which parameters are chosen by `metric`, and
        `report` the split on which results are shown. The result is None if neither is given.
        Otherwise they must be two different splits, which all the `stores` have.
        """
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
        """Keeps only each method's best parameter values in a sweep's `result`.

        The best have the highest mean of this choice's metric on the tuning split, over all budgets
        and seeds. It returns the result for those settings on the reporting split, and a dict for
        each combination of values that was tried, with its mean and whether it was chosen.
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
