"""Puts the accuracies that a paper reports beside our results."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from framesel_jax.ablation.datasets.rows import Row
from framesel_jax.support.errors import InputError

# Accuracies in per cent, by (answering model, budget), then by setting or store, then by benchmark.
Reported = Mapping[tuple[str, int], Mapping[str, Mapping[str, float]]]


def reported_rows(
    paper: Reported, settings: Collection[str], stores: Collection[str]
) -> tuple[Row, ...]:
    """Flattens the accuracies that a `paper` reports into one dict for each accuracy.

    `paper` gives them by (answering model, budget), then by a name among the `settings` or the
    `stores`, then by benchmark. Each dict has a `setting`, `store`, `model`, `budget`, `benchmark`
    and `accuracy`. Whichever of `setting` and `store` was not named is None, which matches any.
    """
    rows = []
    for (model, budget), table in paper.items():
        for name, accuracies in table.items():
            if name not in settings and name not in stores:
                raise InputError(f"the paper's row {name!r} is neither a setting nor a store")
            setting, store = (name, None) if name in settings else (None, name)
            where = {"setting": setting, "store": store, "model": model, "budget": budget}
            for benchmark, accuracy in accuracies.items():
                rows.append(where | {"benchmark": benchmark, "accuracy": accuracy})
    return tuple(rows)


def add_reported(table: Sequence[Row], benchmarks: Collection[str]) -> None:
    """Adds the accuracies that a paper reports to the matching rows of a results `table`, in place.

    Only rows over all questions are changed, if the paper has figures for their setting and budget.
    The new field `paper` maps each benchmark to an accuracy from 0 to 1, and `paper_model` names
    the model that answered in the paper. If the paper has figures on any of the `benchmarks` that
    were run here, only those are used. Likewise, figures for the row's own model are preferred.
    """
    for row in table:
        if row["breakdown"] != "all" or not (found := row["setting"].paper):
            continue
        found = [each for each in found if each["benchmark"] in benchmarks] or found
        found = [each for each in found if _is_model(each, row.get("model") or "")] or found
        if found := [each for each in found if each["budget"] == row["budget"]]:
            row["paper_model"] = found[0]["model"]
            row["paper"] = {
                each["benchmark"]: round(each["accuracy"] / 100, 5)
                for each in found
                if each["model"] == row["paper_model"]
            }


def _is_model(reported: Mapping[str, Any], model: str) -> bool:
    """Returns whether `model`, a name on the Hub or on a server, is the one that a paper names.

    `reported` is one of the paper's results. It is true if each hyphen-separated piece of that
    result's "model" field occurs in `model`, ignoring case.
    """
    return all(part in model.lower() for part in reported["model"].lower().split("-"))
