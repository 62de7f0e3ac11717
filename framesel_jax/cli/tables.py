"""Writes the tables and plots that `sweep` and `answer` have in common."""

import logging
from collections.abc import Mapping
from pathlib import Path

from absl import flags

from framesel_jax.ablation import plot, typeset
from framesel_jax.support.errors import InputError

_log = logging.getLogger(__name__)


def written(stem: str) -> list[str]:
    """Returns the names of the files that `write` makes for `stem`."""
    tables = [f"{name}.{end}" for name in (stem, f"{stem}_by_budget") for end in ("md", "tex")]
    return [*tables, f"{stem}.png", f"{stem}.pdf"]


def display_names(values: flags.FlagValues) -> dict[str, str]:
    """Returns the title to show for each setting, model or store that a --name flag renames."""
    if malformed := [text for text in values.name if "=" not in text]:
        raise InputError(f"--name takes SETTING=TITLE, got {malformed[0]!r}")
    return {text.rpartition("=")[0]: text.rpartition("=")[2] for text in values.name}


def write(
    layout: typeset.Layout,
    columns: Mapping[str, tuple[str, str]],
    plotted: Mapping[str, str],
    stem: Path,
) -> str:
    """Writes a table by setting, a table by budget and the plots. Returns the first as text.

    `columns` maps each heading of the first table to its metric and group of questions. `plotted`
    maps each plot's title to its metric, and the first of those that has values fills the table by
    budget. `stem` is the path of the files without a suffix.
    """
    for name in layout.unused_names():
        _log.warning("--name: the table has no setting, model or store %r", name)
    present = {row["metric"] for row in layout.table}
    metrics = {title: metric for title, metric in plotted.items() if metric in present}
    typeset.write(grid := layout.by_setting(columns), stem)
    typeset.write(layout.by_budget(next(iter(metrics.values()))), Path(f"{stem}_by_budget"))
    plot.draw(layout, metrics, stem)
    return typeset.text(grid)
