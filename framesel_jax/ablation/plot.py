"""Plots the metrics in a sweep's table."""

from collections.abc import Mapping
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from framesel_jax.ablation.datasets.rows import Row
from framesel_jax.ablation.typeset import Layout

# Only this many settings are drawn. The rest of a larger sweep appear only in the table.
MAX_SETTINGS = 80


def draw(layout: Layout, wanted: Mapping[str, str], stem: Path) -> None:
    """Writes a plot of the overall means and their intervals to `stem`.png and `stem`.pdf.

    `wanted` maps the title of each panel to the metric that it shows.

    `layout` holds the table of results, from which each setting's mean over all questions is drawn.
    """
    overall = [row for row in layout.table if row["breakdown"] == "all"]

    def label(row: Row) -> str:
        return layout.label(row).replace("$", r"\$")

    names = list(dict.fromkeys(map(label, overall)))[:MAX_SETTINGS]
    metrics = {t: name for t, name in wanted.items() if any(r["metric"] == name for r in overall)}
    # A budget of 0 marks a run that has none, such as one from an lmms-eval log.
    budgets = sorted({row["budget"] for row in overall} - {0}) or [0]
    height = 3.6 if len(budgets) > 1 else 1.3 + 0.3 * len(names)
    figure = Figure((2.5 + 2.8 * len(metrics), height), dpi=110, layout="constrained")
    figure.suptitle("Means with 95% bootstrap intervals", size=10)
    panels = figure.subplots(1, len(metrics), squeeze=False, sharey=len(budgets) == 1)[0]
    for axes, (title, metric) in zip(panels, metrics.items(), strict=True):
        for place, name in enumerate(names):
            rows = [row for row in overall if row["metric"] == metric and label(row) == name]
            if not (x := [row["budget"] for row in rows]):
                continue
            mean, low, high = ([100 * row[key] for row in rows] for key in ("mean", "low", "high"))
            if len(budgets) > 1 and x == [0]:
                axes.axhline(mean[0], ls=":", color=f"C{place}", label=name)
            elif len(budgets) > 1:
                axes.plot(x, mean, "o-", ms=4, color=f"C{place}", label=name)
                axes.fill_between(x, low, high, color=f"C{place}", alpha=0.15, lw=0)
            else:
                axes.hlines([place] * len(rows), low, high, color="C0")
                axes.plot(mean, [place] * len(rows), "o", color="C0")
        if len(budgets) > 1:
            axes.set_xscale("log", base=2)
            axes.set_xticks(budgets, map(str, budgets))
            axes.minorticks_off()
            axes.set(xlabel="Frames", title=f"{title} (%)")
        else:
            axes.set_yticks(range(len(names)), names)
            axes.set(ylim=(len(names) - 0.5, -0.5), title=f"{title} (%) at K={budgets[0]}")
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    if len(budgets) > 1:
        figure.legend(
            *panels[0].get_legend_handles_labels(), loc="outside right center", frameon=False
        )
    figure.savefig(stem.with_suffix(".png"))
    # Publishers refuse Type 3 fonts, and a date would make each run's file differ.
    with matplotlib.rc_context({"pdf.fonttype": 42}):
        figure.savefig(stem.with_suffix(".pdf"), metadata={"CreationDate": None})
