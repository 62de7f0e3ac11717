"""Turns the flags that subcommands share into objects, and prints their common reports."""

import ast
import collections
import contextlib
import dataclasses
import logging
import math
import os
import re
import sys
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import jax
from absl import flags

from framesel_jax.ablation import hosts
from framesel_jax.ablation.datasets.benchmark import Benchmark
from framesel_jax.ablation.datasets.manifest import Subset
from framesel_jax.ablation.store import Location
from framesel_jax.chat.content import shortened
from framesel_jax.cli.define import FLAG_NAMES
from framesel_jax.pipeline.cache import COMPILED_FOLDER, Cache
from framesel_jax.pipeline.models import Models
from framesel_jax.pipeline.recipe import Recipe
from framesel_jax.pipeline.sampling.options import Sampling
from framesel_jax.support import files, plugins
from framesel_jax.support.errors import InputError
from framesel_jax.support.startup_cache import StartupCache

if TYPE_CHECKING:
    from framesel_jax.ablation.estimate import Estimate

COMPILED_MAX_BYTES = 500_000_000
LISTED_FAILURES = 10
SWITCHES = {"true": True, "false": False}
Value = TypeVar("Value")


def typed(values: flags.FlagValues) -> list[str]:
    """Returns the command line as it was typed, for the record that `replay` reads."""
    return list(values.typed)


def subset(values: flags.FlagValues) -> Subset:
    """Returns the subset of questions that --subset, --limit and --benchmark ask for."""
    wanted = {}
    for text in values.subset:
        assignments([text], "subset")
        name, _, listed = text.partition("=")
        wanted[name] = [listed, *map(str.strip, listed.split(","))]
    return Subset(wanted, values.limit, benchmark(values))


def benchmark(values: flags.FlagValues) -> Benchmark | None:
    """Imports and returns the `Benchmark` that --benchmark names, or None without that flag."""
    loaded = plugins.instance(values.benchmark) if values.benchmark else None
    if not isinstance(loaded, Benchmark | None):
        raise InputError(f"--benchmark must be FILE.py:NAME of a Benchmark, got {values.benchmark}")
    return loaded


def join_hosts(values: flags.FlagValues) -> None:
    """Joins a job on several hosts, if the flags ask for that. Call it before any computation."""
    manual = (values.coordinator, values.num_processes, values.process_id)
    if getattr(values, "dry_run", False) or (not values.distributed and manual == (None,) * 3):
        return
    if not values.distributed and None in manual:
        raise InputError("--coordinator, --num_processes and --process_id go together")
    try:
        hosts.join(*manual)
    except ValueError as error:
        raise InputError(f"cannot join the distributed job: {error}") from None


def one_argument(arguments: Sequence[str], name: str) -> str:
    """Returns the only positional argument, and refuses any other number. Errors call it `name`."""
    if len(arguments) != 1:
        found = f"got {len(arguments)}; put quotes around text with spaces"
        raise InputError(f"expected one {name}, {found if arguments else 'got none'}")
    return arguments[0]


def required_path(values: flags.FlagValues, name: str) -> Path:
    """Returns the path that the flag `name` gives, and refuses a command line without that flag."""
    if not values[name].value:
        raise InputError(f"--{name} is required")
    return Path(getattr(values, name)).expanduser()


def literal(text: str) -> Any:
    """Parses a flag's value as a Python literal, true or false, or a tuple with commas.

    Any other text is returned as it is.
    """
    try:
        return ast.literal_eval(text.strip())
    except (ValueError, SyntaxError):
        if "," in text:
            return tuple(map(literal, text.split(",")))
        return SWITCHES.get(text.lower(), text)


def assignments(texts: Sequence[str], flag: str) -> dict[str, Any]:
    """Parses the name=value `texts` of a repeated flag into a dict. Errors call it `flag`."""
    if malformed := [text for text in texts if "=" not in text]:
        raise InputError(f"--{flag} takes name=value, got {malformed[0]!r}")
    return {name.strip(): literal(value) for name, _, value in (t.partition("=") for t in texts)}


def keep_compiled_programs(values: flags.FlagValues) -> Path | None:
    """Turns on JAX's persistent compilation cache, and returns its folder.

    Returns None instead if caching is off, if the user has already set a folder for JAX, or if the
    folder is not private and writable.
    """
    if not values.cache or jax.config.values["jax_compilation_cache_dir"]:
        return None
    folder = Cache(values.cache_dir).folder / COMPILED_FOLDER
    with contextlib.suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not files.is_private(folder):  # Compiled programs are code that this process would run.
            logging.warning("others can write to %s, so compiled programs are not kept", folder)
        elif os.access(folder, os.W_OK):
            jax.config.update("jax_compilation_cache_dir", str(folder))
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
            jax.config.update("jax_compilation_cache_max_size", COMPILED_MAX_BYTES)
            # XLA's own caches would lie outside that limit.
            jax.config.update("jax_persistent_cache_enable_xla_caches", "none")
            # A program that cannot be read or written is simply compiled.
            warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation")
            return folder
    return None


def models(values: flags.FlagValues, brief: bool = False, **defaults: Any) -> Models:
    """Returns the `Models` for the recipe that the flags describe.

    `defaults` replace the defaults of flags that were not given. `brief` marks a short command, in
    which loading the models is much of the time, and gives it a `StartupCache` on disk.
    """
    given = {name: getattr(values, name) for name in values}
    if unknown := defaults.keys() - given.keys():
        raise InputError(f"there is no setting {unknown.pop()!r} for a store")
    given |= {name: value for name, value in defaults.items() if not values[name].present}
    given["rates"] = literal(given["rates"]) if isinstance(given["rates"], str) else given["rates"]
    given["sampling"] = from_flags(Sampling, given)
    given["param"] = assignments(given.get("param", []), "param")
    folder = None if given.get("dry_run") else keep_compiled_programs(values)
    if values.cache:
        startup = StartupCache(folder if brief else None)
        given["cache"] = Cache(values.cache_dir, values.cache_gb, values.cache_tokens, startup)
    return Models(from_flags(Recipe, given))


@contextlib.contextmanager
def rehearsal(values: flags.FlagValues) -> Iterator[None]:
    """Under --dry_run, gives the command a temporary cache, so that it leaves nothing behind."""
    if not values.dry_run:
        yield
        return
    compiled = Cache(values.cache_dir).folder / COMPILED_FOLDER
    users_cache = jax.config.values["jax_compilation_cache_dir"]
    if values.cache and not users_cache and compiled.is_dir() and files.is_private(compiled):
        # The real run will find these programs, so the trial reads them too, and adds none.
        jax.config.update("jax_compilation_cache_dir", str(compiled))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", math.inf)
        jax.config.update("jax_persistent_cache_enable_xla_caches", "none")
    with tempfile.TemporaryDirectory() as folder:
        values["cache_dir"].value = folder
        yield


def from_flags(kind: type[Value], given: Mapping[str, Any]) -> Value:
    """Builds the dataclass `kind` from the flags that `Flags.fields` defined for it."""
    names = {f.name: FLAG_NAMES.get(f.name, f.name) for f in dataclasses.fields(kind)}  # type: ignore[arg-type]
    return kind(**{name: given[flag] for name, flag in names.items() if flag in given})


def summarise(locations: Sequence[Location], out: Path) -> int:
    """Prints how many questions were written, and which failed. Returns 1 if any did, or else 0."""
    failures = collections.Counter(location.error for location in locations if location.error)
    if locations:
        print(f"Wrote {len(locations)} questions to {out}", file=sys.stderr)
    return report_failures(failures, "have an `error` field")


def report_estimates(estimates: Mapping[Path, "Estimate"]) -> int:
    """Prints the dry run's estimate for each output. Returns 1 if anything would fail."""
    print("\n\n".join(f"Dry run for {out}\n{estimate}" for out, estimate in estimates.items()))
    return int(any(estimate.missing for estimate in estimates.values()))


def report_failures(failures: collections.Counter[str], consequence: str) -> int:
    """Prints the commonest errors, with their counts. Returns 1 if there are any, or else 0.

    `consequence` completes the heading "N of them failed, and ...".
    """
    if failures:
        lines = [f"  {count} x {error}" for error, count in failures.most_common(LISTED_FAILURES)]
        heading = f"{failures.total()} of them failed, and {consequence}:"
        print(heading, *lines, sep="\n", file=sys.stderr)
    return 1 if failures else 0


def printable(text: str) -> str:
    """Returns `text` without the control characters by which a subtitle could steer a terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", text)


def one_line(words: str) -> str:
    """Shortens the speech or screen text of a frame to a printable line of up to 80 characters."""
    return shortened(printable(" ".join(words.split())), 80)
