"""The tables and plots that `sweep` and `answer` both write."""

import logging
from collections.abc import Mapping
from pathlib import Path

from framesel_jax.ablation import typeset

_log = logging.getLogger(__name__)


def written(stem: str) -> list[str]:
    """Returns the names of the Markdown, LaTeX, PNG and PDF files of the report named `stem`."""
    tables = [f"{name}.{end}" for name in (stem, f"{stem}_by_budget") for end in ("md", "tex")]
    return [*tables, f"{stem}.png", f"{stem}.pdf"]


def write(
    layout: typeset.Layout,
    columns: Mapping[str, tuple[str, str]],
    plotted: Mapping[str, str],
    stem: Path,
) -> None:
    """Writes the results in `layout` as two tables, each in Markdown and LaTeX, and as a plot.

    One table has a row for each setting and budget, and `columns` maps each of its column titles to
    (metric, group of questions). The other has a column for each budget, and shows the first
    plotted metric. `plotted` maps the title of each panel of the plot to its metric. `stem` is the
    path of the files without their endings.
    """
    from framesel_jax.ablation import plot  # Matplotlib is slow to import.

    for name in layout.unused_names():
        _log.warning("--name: the table has no setting, model or store %r", name)
    present = {row["metric"] for row in layout.table}
    metrics = {title: metric for title, metric in plotted.items() if metric in present}
    typeset.write(layout.by_setting(columns), stem)
    typeset.write(layout.by_budget(next(iter(metrics.values()))), Path(f"{stem}_by_budget"))
    plot.draw(layout, metrics, stem)
