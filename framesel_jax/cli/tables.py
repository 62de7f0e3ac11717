"""The tables and plots that `sweep` and `answer` both write."""

import logging
from collections.abc import Mapping
from pathlib import Path

from absl import flags

from framesel_jax.ablation import plot, typeset
from framesel_jax.support.errors import InputError

_log = logging.getLogger(__name__)


def written(stem: str) -> list[str]:
    """The files that `write` makes."""
    tables = [f"{name}.{end}" for name in (stem, f"{stem}_by_budget") for end in ("md", "tex")]
    return [*tables, f"{stem}.png", f"{stem}.pdf"]


def display_names(values: flags.FlagValues) -> dict[str, str]:
    """What --name asks for."""
    if malformed := [text for text in values.name if "=" not in text]:
        raise InputError(f"--name takes SETTING=TITLE, got {malformed[0]!r}")
    return {text.rpartition("=")[0]: text.rpartition("=")[2] for text in values.name}


def write(
    layout: typeset.Layout,
    columns: Mapping[str, tuple[str, str]],
    plotted: Mapping[str, str],
    stem: Path,
) -> str:
    """Writes both tables and the plots of the `plotted` metrics. Returns one table as text."""
    for name in layout.unused_names():
        _log.warning("--name: the table has no setting, model or store %r", name)
    present = {row["metric"] for row in layout.table}
    metrics = {title: metric for title, metric in plotted.items() if metric in present}
    typeset.write(grid := layout.by_setting(columns), stem)
    typeset.write(layout.by_budget(next(iter(metrics.values()))), Path(f"{stem}_by_budget"))
    plot.draw(layout, metrics, stem)
    return typeset.text(grid)
