"""Writing a selection into a folder."""

from collections.abc import Sequence
from pathlib import Path

from framesel_jax import files
from framesel_jax.report import page, picture
from framesel_jax.report.analysis import Analysis
from framesel_jax.storage import migrate
from framesel_jax.storage.outputs import OutputFolder
from framesel_jax.video.images import displayed

FORMAT, VERSION = "framesel-selection", 1
SELECTION, PICTURE, PAGE = "selection.json", "overview.png", "report.html"


def frame_name(index: int) -> str:
    """The file that holds frame `index`."""
    return f"frame_{index:07d}.png"


def output_folder(folder: Path, count: int) -> OutputFolder:
    """Makes sure that `folder` can take `count` selections."""
    names = (SELECTION, PICTURE, PAGE, "frame_" + "[0-9]" * 7 + ".png")
    patterns = [str(part / name) for part in _parts(count) for name in names]
    return OutputFolder(folder, "select", patterns, migrate.selection_outputs)


def save(analyses: Sequence[Analysis], folder: Path) -> None:
    """Writes each selection's full-size frames, JSON, picture and page, replacing earlier ones."""
    with output_folder(folder, len(analyses)).writing() as staging:
        for analysis, part in zip(analyses, _parts(len(analyses)), strict=True):
            (target := staging / part).mkdir(exist_ok=True)
            content = {"format": FORMAT, "version": VERSION, **analysis.selection}
            files.write_json(target / SELECTION, content, indent=2)
            indices = [frame["index"] for frame in analysis.frames]
            for index, image in zip(indices, displayed(analysis.video, indices), strict=True):
                image.save(target / frame_name(index), compress_level=3)
            picture.draw(analysis, target / PICTURE)
            (target / PAGE).write_text(page.render(analysis), encoding="utf-8", errors="replace")


def _parts(count: int) -> list[Path]:
    return [Path()] if count == 1 else [Path(f"query_{n}") for n in range(1, count + 1)]
