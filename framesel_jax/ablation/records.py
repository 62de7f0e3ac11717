"""The record of a run: which function was called, with which arguments and versions."""

import contextlib
import importlib.metadata
import platform
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from framesel_jax.ablation import migrate
from framesel_jax.ablation.arguments import as_json, python_files
from framesel_jax.support import files, hardware
from framesel_jax.support.version import __version__

FORMAT, VERSION = "framesel-record", 2
# These are in the order in which they build on each other.
CALLS = ("extract", "batch", "learn", "sweep", "answer")
LIBRARIES = ("jax", "jaxlib", "flax", "numpy", "av", "pillow", "openai", "transformers", "torch")
# These change no result, and may name folders of the machine.
UNRECORDED = ("cache", "cache_dir")
Run = dict[str, Any]


def name(call: str) -> str:
    """Returns the name of the file that records runs of the function `call`, such as "sweep"."""
    return f"record.{call}.json"


def describe(call: str, arguments: Mapping[str, Any], **facts: Any) -> Run:
    """Returns a dict that records how the function named `call`, such as "sweep", was run.

    It holds the `arguments` as JSON values, the working directory, the device, the versions of the
    libraries, hashes of the user's code, and any further `facts`.

    Arguments that are None or empty are left out, and so is a password in a server's URL.
    """
    given = {name: as_json(value) for name, value in arguments.items() if name not in UNRECORDED}
    given = {name: value for name, value in given.items() if value not in (None, [], {})}
    where = {"directory": str(Path.cwd()), "device": hardware.current().platform}
    found = {"call": call, "arguments": given, **where, **facts}
    return found | {"code": code(given), "versions": versions()}


def versions() -> dict[str, str]:
    """Returns the versions of Python, of this package and of the libraries that decide results."""
    found = {"framesel_jax": __version__, "python": platform.python_version()}
    for library in LIBRARIES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            found[library] = importlib.metadata.version(library)
    return found


def code(arguments: Any) -> dict[str, str]:
    """Returns the digest of each Python file that the JSON `arguments` name."""
    return {file: files.digest(Path(file).expanduser()) for file in python_files(arguments)}


def write(folder: Path, runs: Sequence[Run]) -> None:
    """Writes the records of `runs` of one function, such as `sweep`, to a JSON file in `folder`.

    The file is named after that function, and replaces any earlier one.
    """
    content = {"format": FORMAT, "version": VERSION, "runs": list(runs)}
    files.write_json(folder / name(runs[0]["call"]), content, indent=2)


def add(folder: Path, run: Run, replacing: bool) -> None:
    """Adds the record of one `run` of a function, such as `extract`, to its file in `folder`.

    With `replacing`, all earlier runs are dropped from the file. Otherwise only those with the same
    arguments are.
    """
    earlier = [] if replacing else read(folder, run["call"])
    write(folder, [*(each for each in earlier if each["arguments"] != run["arguments"]), run])


def read(folder: Path, call: str) -> list[Run]:
    """Returns the recorded runs of `call` in `folder`, or an empty list if there is no record."""
    path = folder / name(call)
    runs = files.read_versioned(path, FORMAT, VERSION)["runs"] if path.exists() else []
    return [migrate.recorded_run(run) for run in runs]


def located(run: Run, path: files.PathLike) -> Path:
    """Resolves a `path` that the record of a `run` names, which may be relative.

    It is taken relative to that run's working directory if it exists there, and is otherwise
    returned as it is, relative to the current directory.
    """
    there = Path(run["directory"], Path(path).expanduser())
    return there if there.exists() else Path(path)
