"""Recognises the output of releases that kept no list of the files that they wrote."""

from collections.abc import Iterable
from pathlib import Path

from framesel_jax.support import files


def selection_outputs(folder: Path) -> Iterable[Path]:
    """Yields the paths of the files that an earlier `framesel select` wrote into `folder`.

    It is for folders that hold no list of their written files. The names are worked out from each
    selection.json in the folder and in its query_N subfolders.
    """
    for record in [*folder.glob("selection.json"), *folder.glob("query_[0-9]*/selection.json")]:
        frames = files.read_versioned(record, "framesel-selection", 1)["frames"]
        names = [f"frame_{int(frame['index']):07d}.png" for frame in frames]
        yield from map(record.with_name, [record.name, "overview.png", "report.html", *names])
