"""Writes selections into a folder, as frames, JSON, a PNG overview and an HTML report."""

import functools
import itertools
from collections.abc import Sequence
from pathlib import Path

from framesel_jax.report import migrate, page, picture
from framesel_jax.report.analysis import Analysis
from framesel_jax.support import files
from framesel_jax.support.outputs import OutputFolder
from framesel_jax.support.threads import cores, in_parallel
from framesel_jax.video.images import displayed, file_bytes

FORMAT, VERSION = "framesel-selection", 1
SELECTION, PICTURE, PAGE = "selection.json", "overview.png", "report.html"


def frame_name(index: int) -> str:
    """Returns the name of the PNG file in which the video's frame number `index` is saved."""
    return f"frame_{index:07d}.png"


def output_folder(folder: Path, count: int, *further: str) -> OutputFolder:
    """Returns the `OutputFolder` through which the results of `count` queries go into `folder`.

    It raises an error if their frames, JSON and reports may not be written there. `further` are the
    names of any additional files that are written for each query.
    """
    names = (SELECTION, PICTURE, PAGE, "frame_" + "[0-9]" * 7 + ".png", *further)
    patterns = [str(part / name) for part in _subfolders(count) for name in names]
    return OutputFolder(folder, "select", patterns, migrate.selection_outputs)


def save(analyses: Sequence[Analysis], folder: Path, beside: Sequence[dict[str, str]] = ()) -> None:
    """Writes each selection's frames, JSON, PNG overview and HTML report into `folder`.

    Several selections go into the subfolders query_1, query_2 and so on. `beside` holds additional
    text files for each selection, as their contents by file name.
    """
    with output_folder(folder, len(analyses)).writing() as staging:
        for analysis, part, texts in itertools.zip_longest(
            analyses, _subfolders(len(analyses)), beside
        ):
            (target := staging / part).mkdir(exist_ok=True)
            for name, text in (texts or {}).items():
                (target / name).write_text(text, encoding="utf-8")
            content = {"format": FORMAT, "version": VERSION, **analysis.selection}
            files.write_json(target / SELECTION, content, indent=2)
            _save_frames(analysis, target)
            picture.draw(analysis, target / PICTURE)
            html = page.render(analysis, page.link(analysis.video.path, folder / part))
            (target / PAGE).write_text(html, encoding="utf-8", errors="replace")


def _save_frames(analysis: Analysis, folder: Path) -> None:
    indices = [frame["index"] for frame in analysis.frames]
    as_png = functools.partial(file_bytes, kind="PNG", compress_level=3)
    pngs = in_parallel(as_png, displayed(analysis.video, indices), min(cores(), 8))
    for index, png in zip(indices, pngs, strict=True):
        (folder / frame_name(index)).write_bytes(png)


def _subfolders(count: int) -> list[Path]:
    return [Path()] if count == 1 else [Path(f"query_{n}") for n in range(1, count + 1)]
