"""Writing a selection into a folder."""

import os
from pathlib import Path

from framesel_jax.errors import InputError
from framesel_jax.report import page, picture
from framesel_jax.report.analysis import Analysis
from framesel_jax.storage import files
from framesel_jax.video.images import displayed

FORMAT, VERSION = "framesel-selection", 1
SELECTION, PICTURE, PAGE = "selection.json", "overview.png", "report.html"


def frame_name(index: int) -> str:
    """The file that holds frame `index`."""
    return f"frame_{index:07d}.png"


def check_folder(folder: Path) -> list[Path]:
    """Makes sure that `folder` can take a selection. Returns the frames of an earlier one."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"cannot write to {folder}: {existing} is not a writable folder")
    if (folder / SELECTION).exists():
        earlier = files.read_versioned(folder / SELECTION, FORMAT, VERSION)
        return [folder / frame_name(int(frame["index"])) for frame in earlier["frames"]]
    for path in (folder / PICTURE, folder / PAGE, *folder.glob("frame_" + "[0-9]" * 7 + ".png")):
        if path.exists():
            raise InputError(
                f"{path} exists and is not from an earlier selection; use another folder"
            )
    return []


def save(analysis: Analysis, folder: Path) -> None:
    """Writes the full-size frames, the JSON, the picture and the page, replacing earlier ones."""
    for stale in check_folder(folder):
        stale.unlink(missing_ok=True)
    folder.mkdir(parents=True, exist_ok=True)
    content = {"format": FORMAT, "version": VERSION, **analysis.selection}
    files.write_json(folder / SELECTION, content, indent=2)
    indices = [frame["index"] for frame in analysis.frames]
    for index, image in zip(indices, displayed(analysis.video, indices), strict=True):
        image.save(folder / frame_name(index), compress_level=3)
    picture.draw(analysis, folder / PICTURE)
    (folder / PAGE).write_text(page.render(analysis), encoding="utf-8", errors="replace")
