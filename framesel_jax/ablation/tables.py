"""The tables and plots that `sweep` and `answer` both write."""

import logging
from collections.abc import Mapping
from pathlib import Path

from framesel_jax.ablation import typeset

_log = logging.getLogger(__name__)


def written(stem: str) -> list[str]:
    """Returns the names of the files that `write` makes."""
    tables = [f"{name}.{end}" for name in (stem, f"{stem}_by_budget") for end in ("md", "tex")]
    return [*tables, f"{stem}.png", f"{stem}.pdf"]


def write(
    layout: typeset.Layout,
    columns: Mapping[str, tuple[str, str]],
    plotted: Mapping[str, str],
    stem: Path,
) -> None:
    """Writes both tables and the plots of the `plotted` metrics."""
    from framesel_jax.ablation import plot  # Matplotlib is slow to import.

    for name in layout.unused_names():
        _log.warning("--name: the table has no setting, model or store %r", name)
    present = {row["metric"] for row in layout.table}
    metrics = {title: metric for title, metric in plotted.items() if metric in present}
    typeset.write(layout.by_setting(columns), stem)
    typeset.write(layout.by_budget(next(iter(metrics.values()))), Path(f"{stem}_by_budget"))
    plot.draw(layout, metrics, stem)
