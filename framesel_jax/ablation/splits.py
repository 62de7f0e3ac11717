"""Chooses each method's best parameters from a grid on one split, to report them on another."""

import collections

import numpy as np

from framesel_jax.ablation.comparison import GEOMETRIC, without_seed
from framesel_jax.ablation.datasets.rows import Row
from framesel_jax.ablation.results import SweepResult
from framesel_jax.ablation.store import Store
from framesel_jax.support.errors import InputError


def in_split(store: Store, split: str) -> list[int]:
    """Returns the indices of the store's questions in `split`. Refuses a split that has none."""
    found = [place for place, q in enumerate(store.questions) if q.split == split.lower()]
    if not found:
        known = ", ".join(sorted({question.split for question in store.questions} - {""}))
        raise InputError(f"no question has the split {split!r}; there are: {known or 'none'}")
    return found


def choose(
    result: SweepResult, tuning: str, report: str, metric: str
) -> tuple[SweepResult, list[Row]]:
    """Chooses each method's best setting by `metric` on the split `tuning`.

    One setting is chosen for all budgets, by its mean over them and over any seeds. Returns the
    result of the chosen settings on the split `report`, and a row for every setting with its value
    on the split `tuning`.
    """
    tried = result.only(list(result.settings), in_split(result.store, tuning))
    values = np.hstack([tried.metrics(budget)[metric] for budget in tried.picks])
    if np.isnan(values).all():
        raise InputError(f"the split {tuning!r} has no evidence to choose by")
    members = collections.defaultdict(list)
    for place, name in enumerate(result.settings):
        members[without_seed(name)].append(place)
    means = {point: _mean(values[places], metric) for point, places in members.items()}
    best: dict[str, str] = {}
    for point in sorted(means, key=lambda point: -means[point]):
        best.setdefault(point.partition(",")[0], point)
    kept_points = set(best.values())
    rows = [
        {"setting": point, "split": tuning, metric: round(mean, 5), "chosen": point in kept_points}
        for point, mean in means.items()
    ]
    kept = [name for name in result.settings if without_seed(name) in kept_points]
    return result.only(kept, in_split(result.store, report)), rows


def _mean(values: np.ndarray, metric: str) -> float:
    known = values[~np.isnan(values)]
    if not len(known):
        return 0.0
    return float(np.exp(np.log(known).mean()) if metric in GEOMETRIC else known.mean())
