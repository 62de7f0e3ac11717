"""Writes search results as an HTML page, on which each hit plays its video from that moment."""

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
    """Returns the `OutputFolder` through which search.html and search.json go into `folder`.

    It raises an error if they may not be written there.
    """
    return OutputFolder(folder, "search", [PAGE, HITS])


def save(results: Sequence[tuple[str, list[Hit]]], searched: Path, folder: Path) -> None:
    """Writes the (query, hits) pairs `results` into `folder`, as an HTML page and as JSON.

    The page names the videos relative to the folder that was `searched`.
    """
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
    """Returns a thumbnail of the hit's frame as a data URL, or "" if it cannot be read."""
    with contextlib.suppress(FrameselError):  # The hit can still be played without a thumbnail.
        video = open_video(hit.video, salvage=True)
        (image,) = displayed(
            video, video.on_screen(np.array([hit.time + 1e-3])), page.THUMBNAIL_SIDE
        )
        return data_url(image, 80)
    return ""
