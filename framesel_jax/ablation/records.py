"""Records a run's command line, settings and library versions, so that `replay` can repeat it."""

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
# The commands that are recorded, in the order in which they use each other's outputs.
COMMANDS = ("extract", "batch", "learn", "sweep", "answer")
LIBRARIES = ("jax", "jaxlib", "flax", "numpy", "av", "pillow", "openai", "transformers", "torch")
Run = dict[str, Any]


def name(command: str) -> str:
    """Returns the name of the file, in the output folder, that records the runs of `command`."""
    return f"record.{command}.json"


def describe(arguments: Sequence[str], **facts: Any) -> Run:
    """Returns the record of one run of the command line `arguments`, with any further `facts`.

    A user name and password in a server's URL are left out.
    """
    versions = {"framesel_jax": __version__, "python": platform.python_version()}
    for library in LIBRARIES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[library] = importlib.metadata.version(library)
    typed = [re.sub(r"(?<=://)[^/\s]*@", "", argument) for argument in arguments]
    where = {"directory": str(Path.cwd()), "device": hardware.current().platform}
    return {"command": typed, **where, **facts, "code": code(arguments), "versions": versions}


def code(arguments: Sequence[str]) -> dict[str, str]:
    """Returns the hash of each Python file that a command line names as FILE.py or FILE.py:NAME."""
    found = {}
    for argument in arguments:
        named = re.match(r"(?:-[^=]*=)?(.+?\.py)(?::|$)", argument)
        if named and (path := Path(named[1]).expanduser()).is_file():
            found[named[1]] = files.digest(path)
    return found


def write(folder: Path, command: str, runs: Sequence[Run]) -> None:
    """Writes the record of the `runs` of `command` that produced the outputs in `folder`."""
    content = {"format": FORMAT, "version": VERSION, "runs": list(runs)}
    files.write_json(folder / name(command), content, indent=2)


def read(folder: Path, command: str) -> list[Run]:
    """Returns the runs of `command` that are recorded in `folder`, or an empty list."""
    path = folder / name(command)
    return list(files.read_versioned(path, FORMAT, VERSION)["runs"]) if path.exists() else []


def located(run: Run, path: str) -> Path:
    """Resolves a `path` that was typed in a recorded `run`.

    It is taken relative to the directory of that run if it exists there, and otherwise relative to
    the current directory.
    """
    there = Path(run["directory"], Path(path).expanduser())
    return there if there.exists() else Path(path)
