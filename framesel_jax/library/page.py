"""A page of hits that play from their moment."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from framesel_jax.library.search import Hit
from framesel_jax.report import page
from framesel_jax.support import files
from framesel_jax.support.errors import FrameselError
from framesel_jax.support.outputs import OutputFolder
from framesel_jax.video.images import data_url, displayed
from framesel_jax.video.readers import open_video

PAGE, HITS = "search.html", "search.json"
FORMAT, VERSION = "framesel-search", 1


def output_folder(folder: Path) -> OutputFolder:
    """Makes sure that `folder` can take the page."""
    return OutputFolder(folder, "search", [PAGE, HITS])


def save(results: Sequence[tuple[str, list[Hit]]], searched: Path, folder: Path) -> None:
    """Writes each query's hits in the folder that was `searched`, as a page and as JSON."""
    html = page.template(PAGE).render(
        results=results,
        name=lambda hit: hit.video.relative_to(searched).as_posix(),
        link=lambda hit: page.link(hit.video, folder),
        poster=_poster,
    )
    listed = [{"query": query, "hits": [hit.to_dict() for hit in hits]} for query, hits in results]
    with output_folder(folder).writing() as staging:
        (staging / PAGE).write_text(html, encoding="utf-8", errors="replace")
        content = {"format": FORMAT, "version": VERSION, "results": listed}
        files.write_json(staging / HITS, content, indent=2)


def _poster(hit: Hit) -> str:
    with contextlib.suppress(FrameselError):  # The hit still plays.
        video = open_video(hit.video, salvage=True)
        (image,) = displayed(
            video, video.on_screen(np.array([hit.time + 1e-3])), page.THUMBNAIL_SIDE
        )
        return data_url(image, 80)
    return ""
