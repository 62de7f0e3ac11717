"""A self-contained HTML report. All text goes through Jinja's escaping."""

import html

import jinja2
import numpy as np

from framesel_jax.io.images import data_url, time_code
from framesel_jax.pipeline.keyframes import Keyframes
from framesel_jax.report.analysis import analyse, time_ticks
from framesel_jax.selectors.mec import MEC

THUMBNAIL_SIDE = 360


def render(keyframes: Keyframes) -> str:
    """The page for one selection."""
    analysis, duration = analyse(keyframes), keyframes.video.duration
    low, high = min(0.0, analysis.relevance.min()), analysis.relevance.max()

    def points(heights: np.ndarray) -> str:
        pairs = zip(analysis.times / duration * 100, 100 - 100 * heights, strict=True)
        return " ".join(f"{x:.3f},{y:.1f}" for x, y in pairs)

    def scaled(values: np.ndarray) -> np.ndarray:
        return np.asarray((values - low) / (high - low or 1))

    frames = keyframes.to_dict()["frames"]
    pictures = keyframes.pil_images(THUMBNAIL_SIDE)
    for frame, image, height in zip(frames, pictures, scaled(analysis.heights), strict=True):
        frame.update(url=data_url(image, 80), height=float(height))
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("framesel_jax.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters.update(time_code=time_code, along=lambda t: f"{100 * t / duration:.3f}%")
    change = analysis.change
    return environment.get_template("page.html").render(
        analysis=analysis,
        frames=frames,
        ticks=time_ticks(duration),
        relevance_range=(low, high),
        relevance=points(scaled(analysis.relevance)),
        change=None if change is None else points(change / (change.max() or 1)),
        nested=isinstance(keyframes.selector, MEC),
    )


def notebook_frame(keyframes: Keyframes) -> str:
    """The page in a sandboxed frame, so that its styles and script stay out of the notebook."""
    page = html.escape(render(keyframes))
    style = "width:100%;height:720px;border:0"
    return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'
