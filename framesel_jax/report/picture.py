"""Draws a selection as one PNG: the relevance curve above a grid of the picked frames."""

import itertools
import math
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from framesel_jax.chat.content import shortened
from framesel_jax.report.analysis import Analysis, time_ticks
from framesel_jax.report.fonts import drawable
from framesel_jax.support.clock import time_code
from framesel_jax.video.images import display_size, displayed

CURVE, PICK, MUTED = "#2563a8", "#d9480f", "#6b7280"
CHANNELS = ("#9ca3af", "#2f9e44", "#9c36b5")
# The figure's width, and the room for its header, each caption and the margin, in inches.
WIDTH, HEADER, CAPTION, MARGIN = 13.0, 3.3, 0.3, 0.3
# A larger selection shows its first picks only.
MAX_THUMBNAILS = 256


def draw(analysis: Analysis, path: Path) -> None:
    """Draws a selection's picked frames and relevance curve, and writes them to `path` as a PNG."""
    shown = [frame for frame in analysis.frames if frame["rank"] <= MAX_THUMBNAILS]
    width, height = display_size(analysis.video)
    columns = (4 if len(shown) <= 16 else 8) * (2 if height > width else 1)
    cell_width = (WIDTH - 2 * MARGIN) / columns
    row_height = cell_width * min(height / width, 2) + CAPTION
    figure_height = HEADER + row_height * math.ceil(len(shown) / columns) + MARGIN / 2
    figure = Figure((WIDTH, figure_height), dpi=110)

    def box(left: float, top: float, wide: float, tall: float) -> tuple[float, float, float, float]:
        """Converts a box in inches from the top left to Matplotlib's fractions of the figure."""
        return left / WIDTH, 1 - (top + tall) / figure_height, wide / WIDTH, tall / figure_height

    for text, top, size, colour in (
        (analysis.title, 0.4, 14, "black"),
        (analysis.subtitle, 0.66, 10, MUTED),
    ):
        line, families = drawable(shortened(text, 110 if text.isascii() or top > 0.5 else 64))
        style: dict[str, Any] = {"size": size, "color": colour, "family": families}
        figure.text(MARGIN / WIDTH, 1 - top / figure_height, line, parse_math=False, **style)
    _draw_curve(figure, box(0.85, 0.95, WIDTH - 0.85 - MARGIN, 1.9), analysis)
    pictures = displayed(
        analysis.video, [frame["index"] for frame in shown], round(cell_width * 110)
    )
    for place, (frame, image) in enumerate(zip(shown, pictures, strict=True)):
        left, top = MARGIN + place % columns * cell_width, HEADER + place // columns * row_height
        axes = figure.add_axes(box(left + 0.03, top, cell_width - 0.06, row_height - CAPTION))
        axes.imshow(image)
        axes.set_axis_off()
        label = f"#{frame['rank']}  {time_code(frame['time'])}"
        if frame.get("reason", analysis.selection["query"]) != analysis.selection["query"]:
            label += f"  {shortened(frame['reason'], 130 // columns)}"
        label, families = drawable(f"{label} (weak)" if frame.get("weak") else label)
        style = {"size": 9, "ha": "center", "va": "top", "family": families, "parse_math": False}
        axes.text(0.5, -0.02, label, transform=axes.transAxes, **style)
    figure.savefig(path, format="png", metadata={"Title": analysis.title})


def _draw_curve(figure: Figure, box: tuple[float, float, float, float], analysis: Analysis) -> None:
    axes = figure.add_axes(box)
    for (name, curve), colour in zip(analysis.channels.items(), itertools.cycle(CHANNELS)):
        axes.fill_between(analysis.times, curve, color=colour, alpha=0.35, lw=0, label=name)
    axes.plot(analysis.times, analysis.relevance, color=CURVE, linewidth=1, label="question")
    facets = {title: curve for title, curve in analysis.curves.items() if title.startswith("Facet")}
    for number, (title, curve) in enumerate(facets.items(), 1):
        label = shortened(title.partition(": ")[2], 80 // (len(facets) + 2))
        axes.plot(analysis.times, curve, color=f"C{number}", lw=0.6, alpha=0.7, label=f" {label}")
    for number, segment in enumerate(analysis.segments[1:]):
        axes.axvline(
            segment.start, color=MUTED, lw=0.7, ls="--", label=None if number else "boundary"
        )
    picked = [frame["time"] for frame in analysis.frames]
    axes.plot(picked, analysis.heights, "o", color=PICK, ms=5, label="pick", clip_on=False)
    ticks = time_ticks(*analysis.span)
    axes.set_xticks(ticks, [time_code(tick, 0) for tick in ticks])
    axes.set(xlim=analysis.span, ylabel="relevance, scaled")
    axes.spines[["top", "right"]].set_visible(False)
    legend = axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=9, frameon=False)
    for entry in legend.get_texts():
        text, families = drawable(entry.get_text().strip())
        entry.set(text=text, family=families, parse_math=False)
