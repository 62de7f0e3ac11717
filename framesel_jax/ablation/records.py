"""The record of a run: what was typed, with which settings and versions. `replay` runs it again."""

import contextlib
import importlib.metadata
import platform
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from framesel_jax.support import files, hardware
from framesel_jax.support.version import __version__

FORMAT, VERSION = "framesel-record", 1
# In the order in which they build on each other.
COMMANDS = ("extract", "batch", "learn", "sweep", "answer")
LIBRARIES = ("jax", "jaxlib", "flax", "numpy", "av", "pillow", "openai", "transformers", "torch")
Run = dict[str, Any]


def name(command: str) -> str:
    """The file, in the command's output folder."""
    return f"record.{command}.json"


def describe(arguments: Sequence[str], **facts: Any) -> Run:
    """One run of a command line. A password in a server's URL is left out."""
    versions = {"framesel_jax": __version__, "python": platform.python_version()}
    for library in LIBRARIES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[library] = importlib.metadata.version(library)
    typed = [re.sub(r"(?<=://)[^/\s]*@", "", argument) for argument in arguments]
    where = {"directory": str(Path.cwd()), "device": hardware.current().platform}
    return {"command": typed, **where, **facts, "code": code(arguments), "versions": versions}


def code(arguments: Sequence[str]) -> dict[str, str]:
    """The digest of each Python file that a command line names, as FILE.py or FILE.py:NAME."""
    found = {}
    for argument in arguments:
        named = re.match(r"(?:-[^=]*=)?(.+?\.py)(?::|$)", argument)
        if named and (path := Path(named[1]).expanduser()).is_file():
            found[named[1]] = files.digest(path)
    return found


def write(folder: Path, command: str, runs: Sequence[Run]) -> None:
    """Records the `runs` that made what `command` has in `folder`."""
    content = {"format": FORMAT, "version": VERSION, "runs": list(runs)}
    files.write_json(folder / name(command), content, indent=2)


def read(folder: Path, command: str) -> list[Run]:
    """What `write` recorded; nothing if it never did."""
    path = folder / name(command)
    return list(files.read_versioned(path, FORMAT, VERSION)["runs"]) if path.exists() else []


def located(run: Run, path: str) -> Path:
    """A path as it was typed in a `run`: from where that ran, or else from here."""
    there = Path(run["directory"], Path(path).expanduser())
    return there if there.exists() else Path(path)
