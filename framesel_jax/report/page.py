"""A self-contained HTML report. All text goes through Jinja's escaping."""

import html

import jinja2
import numpy as np

from framesel_jax.report.analysis import Analysis, time_ticks
from framesel_jax.video.images import data_url, displayed, time_code

THUMBNAIL_SIDE = 360


def render(analysis: Analysis) -> str:
    """The page for one selection."""
    start, duration = analysis.span[0], analysis.span[1] - analysis.span[0]
    low, high = min(0.0, analysis.relevance.min()), analysis.relevance.max()

    def points(heights: np.ndarray) -> str:
        pairs = zip((analysis.times - start) / duration * 100, 100 - 100 * heights, strict=True)
        return " ".join(f"{x:.3f},{y:.1f}" for x, y in pairs)

    def scaled(values: np.ndarray) -> np.ndarray:
        return np.asarray((values - low) / (high - low or 1))

    def stretched(curve: np.ndarray) -> np.ndarray:
        lowest = min(0.0, curve.min())
        return np.asarray((curve - lowest) / (curve.max() - lowest or 1))

    frames = [dict(frame) for frame in analysis.frames]
    pictures = displayed(analysis.video, [frame["index"] for frame in frames], THUMBNAIL_SIDE)
    for frame, image, height in zip(frames, pictures, scaled(analysis.heights), strict=True):
        frame.update(url=data_url(image, 80), height=float(height))
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("framesel_jax.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters.update(
        time_code=time_code, along=lambda t: f"{100 * (t - start) / duration:.3f}%"
    )
    return environment.get_template("page.html").render(
        analysis=analysis,
        frames=frames,
        ticks=time_ticks(*analysis.span),
        relevance_range=(low, high),
        relevance=points(scaled(analysis.relevance)),
        channels={name: points(curve) for name, curve in analysis.channels.items()},
        curves={title: points(stretched(curve)) for title, curve in analysis.curves.items()},
    )


def notebook_frame(analysis: Analysis) -> str:
    """The page in a sandboxed frame, so that its styles and script stay out of the notebook."""
    page = html.escape(render(analysis))
    style = "width:100%;height:720px;border:0"
    return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'
