"""Plots a wavelet's filters before and after training."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from framesel_jax.core.timeline import Timeline
from framesel_jax.core.wavelets import filter_bank
from framesel_jax.selectors.wfs import WFS


def draw(before: WFS, after: WFS, length: int, path: Path) -> None:
    """Saves a PNG that compares the wavelets of two selectors, `before` and `after` training.

    Its three panels show the low-pass filter, the high-pass filter, and the change signal for a
    single step in the middle of a curve of `length` samples.
    """
    figure = Figure((12, 3.2), dpi=110, layout="constrained")
    low, high, response = figure.subplots(1, 3)
    offsets = np.arange(length) - length // 2
    for wfs, label, colour in ((before, "before", "#9ca3af"), (after, "after", "#d9480f")):
        bank = filter_bank(wfs.wavelet)
        low.plot(bank.dec_lo, "o-", color=colour, label=label)
        high.plot(bank.dec_hi, "o-", color=colour)
        change = np.asarray(wfs.change(Timeline(offsets >= 0)))
        response.plot(offsets, change / (change.max() or 1), color=colour)
    low.set(title="Low-pass filter", xlabel="tap")
    high.set(title="High-pass filter", xlabel="tap")
    response.set(title="Change signal for a step at 0", xlabel="sample")
    low.legend(frameon=False)
    for axes in (low, high, response):
        axes.grid(alpha=0.25)
    figure.savefig(path, format="png")
