"""Renders a selection as a self-contained HTML report. Jinja escapes all of its text."""

import html
import os
import urllib.parse
from pathlib import Path

import jinja2
import numpy as np

from framesel_jax.report.analysis import Analysis, time_ticks
from framesel_jax.support.clock import time_code
from framesel_jax.video.images import data_url, displayed

THUMBNAIL_SIDE = 360


def template(name: str) -> jinja2.Template:
    """Returns the HTML template with the file name `name` from this package."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("framesel_jax.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters["time_code"] = time_code
    return environment.get_template(name)


def points(across: np.ndarray, heights: np.ndarray) -> str:
    """Returns the points of an SVG polyline in a box of 100 by 100.

    `across` [N] and `heights` [N] lie in [0, 1], and count from the left and from the bottom.
    """
    return " ".join(
        f"{100 * x:.3f},{100 - 100 * y:.1f}" for x, y in zip(across, heights, strict=True)
    )


def link(video: Path | None, folder: Path) -> str | None:
    """Returns the URL by which a page in `folder` links to `video`, or None if that is no file.

    The URL is relative where possible, so that the page and the video can be moved together.
    """
    if not (video and video.is_file()):
        return None
    try:
        relative = Path(os.path.relpath(video.resolve(), folder.resolve()))
    except ValueError:  # They are on different drives.
        return video.resolve().as_uri()
    return urllib.parse.quote(os.fsencode(relative.as_posix()))


def render(analysis: Analysis, video: str | None = None) -> str:
    """Returns the HTML report of one selection.

    If the URL of the `video` is given, a click on a frame plays the video from there.
    """
    start, duration = analysis.span[0], analysis.span[1] - analysis.span[0]
    low, high = min(0.0, analysis.relevance.min()), analysis.relevance.max()

    def line(heights: np.ndarray) -> str:
        return points((analysis.times - start) / duration, heights)

    def scaled(values: np.ndarray) -> np.ndarray:
        return np.asarray((values - low) / (high - low or 1))

    def stretched(curve: np.ndarray) -> np.ndarray:
        lowest = min(0.0, curve.min())
        return np.asarray((curve - lowest) / (curve.max() - lowest or 1))

    frames = [dict(frame) for frame in analysis.frames]
    pictures = displayed(analysis.video, [frame["index"] for frame in frames], THUMBNAIL_SIDE)
    for frame, image, height in zip(frames, pictures, scaled(analysis.heights), strict=True):
        frame.update(url=data_url(image, 80), height=float(height))
    return template("page.html").render(
        along=lambda time: f"{100 * (time - start) / duration:.3f}%",
        analysis=analysis,
        video=video,
        frames=frames,
        ticks=time_ticks(*analysis.span),
        relevance_range=(low, high),
        relevance=line(scaled(analysis.relevance)),
        channels={name: line(curve) for name, curve in analysis.channels.items()},
        curves={title: line(stretched(curve)) for title, curve in analysis.curves.items()},
    )


def notebook_frame(analysis: Analysis) -> str:
    """Returns the HTML that shows a selection's report inside a notebook.

    The report lies in a sandboxed iframe, so that its styles and script do not affect the notebook.
    """
    page = html.escape(render(analysis))
    style = "width:100%;height:720px;border:0"
    return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'
