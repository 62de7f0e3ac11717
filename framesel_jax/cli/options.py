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
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax
from absl import flags

from framesel_jax.chat.content import shortened
from framesel_jax.cli.define import FLAG_NAMES
from framesel_jax.pipeline.cache import COMPILED_FOLDER, Cache
from framesel_jax.pipeline.models import Models
from framesel_jax.pipeline.recipe import Recipe
from framesel_jax.pipeline.sampling.options import Sampling
from framesel_jax.pipeline.select import recipe_from
from framesel_jax.support import files
from framesel_jax.support.errors import InputError
from framesel_jax.support.startup_cache import StartupCache

if TYPE_CHECKING:
    from framesel_jax.ablation.estimate import Estimate
    from framesel_jax.ablation.store import Location

COMPILED_MAX_BYTES = 500_000_000
LISTED_FAILURES = 10
SWITCHES = {"true": True, "false": False}


def scope(values: flags.FlagValues) -> dict[str, Any]:
    """Returns the flags that choose a manifest's questions, as keyword arguments.

    The keys are "subset", "limit" and "benchmark". Each --subset=FIELD=A,B becomes an entry of the
    "subset" dict, from the field's name to a list of the values to keep.
    """
    wanted = {}
    for text in values.subset:
        assignments([text], "subset")
        name, _, listed = text.partition("=")
        # A value may itself hold a comma.
        wanted[name] = list(dict.fromkeys([listed, *map(str.strip, listed.split(","))]))
    return {"subset": wanted, "limit": values.limit, "benchmark": values.benchmark}


def display_names(values: flags.FlagValues) -> dict[str, str]:
    """Parses the repeated flag --name=NAME=TITLE into a dict from names to titles.

    A title is shown in the results in place of the name of a setting, a model or a store.
    """
    if malformed := [text for text in values.name if "=" not in text]:
        raise InputError(f"--name takes SETTING=TITLE, got {malformed[0]!r}")
    return {text.rpartition("=")[0]: text.rpartition("=")[2] for text in values.name}


def shard(values: flags.FlagValues) -> tuple[int, int] | None:
    """Returns which share of the videos this process handles, as (index, count), or None for all.

    It comes from --shard=I/N, or from this process's place in a distributed JAX job, which this
    function joins. So call it before any JAX computation.
    """
    from framesel_jax.ablation import shards

    manual = (values.coordinator, values.num_processes, values.process_id)
    is_distributed = values.distributed or manual != (None,) * 3
    if values.shard is not None:
        if is_distributed:
            raise InputError("give either --shard or --distributed, which finds the shard itself")
        if not (match := re.fullmatch(r"(\d+)/(\d+)", values.shard.strip())):
            raise InputError(f"a shard is I/N, with I from 0 to N - 1; got {values.shard}")
        return shards.checked((int(match[1]), int(match[2])))
    if getattr(values, "dry_run", False) or not is_distributed:
        return None
    if not values.distributed and None in manual:
        raise InputError("--coordinator, --num_processes and --process_id go together")
    try:
        return shards.of_this_process(*manual)
    except ValueError as error:
        raise InputError(f"cannot join the distributed job: {error}") from None


def one_argument(arguments: Sequence[str], name: str) -> str:
    """Returns the single item of a command's positional `arguments`.

    If there are more or fewer, it raises an `InputError` that calls the argument `name`, such as
    "VIDEO".
    """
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
    """Converts the `text` of a flag to the Python value that it spells.

    It may be a Python literal, "true" or "false" in any case, or several values separated by
    commas, which give a tuple. Any other text is returned as it is.
    """
    try:
        return ast.literal_eval(text.strip())
    except (ValueError, SyntaxError):
        if "," in text:
            return tuple(map(literal, text.split(",")))
        return SWITCHES.get(text.lower(), text)


def assignments(texts: Sequence[str], flag: str) -> dict[str, Any]:
    """Parses `texts` of the form name=value into a dict, reading values as literals if possible.

    `flag` is the name of the repeated flag that gave them, for the error if one has no "=".
    """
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


def recipe(values: flags.FlagValues, brief: bool = False) -> dict[str, Any]:
    """Returns the settings for picking frames that the command line gave, as keyword arguments.

    They are the fields of `Recipe` and `Sampling` whose flags are present in `values`, and a
    "cache" unless caching is off. It also sets up JAX's cache of compiled programs.

    `brief` is for a quick command that spends much of its time loading models. It keeps data on
    disk (a `StartupCache`) that makes them load faster the next time.
    """
    names = {field.name for kind in (Recipe, Sampling) for field in dataclasses.fields(kind)}
    flag_of = {name: FLAG_NAMES.get(name, name) for name in sorted(names - {"mode"})}
    present = {flag for flag in values if values[flag].present}
    given = {name: getattr(values, flag) for name, flag in flag_of.items() if flag in present}
    if "rates" in given:
        given["rates"] = literal(given["rates"])
    if "parameters" in given:
        given["parameters"] = assignments(given["parameters"], "param")
    folder = None
    if getattr(values, "dry_run", False):
        _read_compiled_programs(values)
    else:
        folder = keep_compiled_programs(values)
    if values.cache:
        startup = StartupCache(folder if brief else None)
        given["cache"] = Cache(values.cache_dir, values.cache_gb, values.cache_tokens, startup)
    return given


def models(values: flags.FlagValues, **defaults: Any) -> Models:
    """Returns the models and settings that the flags `values` ask for, set up to start quickly.

    It is for interactive commands, in which loading the models is much of the time. `defaults` are
    values of recipe fields, which apply where no flag was given.
    """
    return Models(recipe_from(**defaults | recipe(values, brief=True)))


def _read_compiled_programs(values: flags.FlagValues) -> None:
    """Points JAX at the cache of compiled programs without letting it add any, for a --dry_run.

    The dry run then finds the same programs as the real run will. Nothing is changed if caching is
    off, if the user has set JAX's cache folder, or if the folder is missing or not private.
    """
    compiled = Cache(values.cache_dir).folder / COMPILED_FOLDER
    users_cache = jax.config.values["jax_compilation_cache_dir"]
    if values.cache and not users_cache and compiled.is_dir() and files.is_private(compiled):
        jax.config.update("jax_compilation_cache_dir", str(compiled))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", math.inf)
        jax.config.update("jax_persistent_cache_enable_xla_caches", "none")


def summarise(locations: Sequence["Location"], out: Path) -> int:
    """Prints how many questions were written to `out`, and the commonest errors among them.

    `locations` has an item for each question, which holds its error if it failed. Returns the exit
    status: 1 if any failed, or else 0.
    """
    print(f"Wrote {len(locations)} questions to {out}", file=sys.stderr)
    return report_failures([at.error for at in locations if at.error], "have an `error` field")


def report_estimates(estimates: Mapping[Path, "Estimate"]) -> int:
    """Prints what a --dry_run expects the real command to take, for each output path.

    Returns the exit status: 1 if any of the `estimates` foresees a failure, or else 0.
    """
    print("\n\n".join(f"Dry run for {out}\n{estimate}" for out, estimate in estimates.items()))
    return int(any(estimate.missing for estimate in estimates.values()))


def report_failures(errors: Sequence[str], consequence: str) -> int:
    """Prints the commonest errors, with their counts. Returns 1 if there are any, or else 0.

    `consequence` completes the heading "N of them failed, and ...".
    """
    if failures := collections.Counter(errors):
        lines = [f"  {count} x {error}" for error, count in failures.most_common(LISTED_FAILURES)]
        heading = f"{failures.total()} of them failed, and {consequence}:"
        print(heading, *lines, sep="\n", file=sys.stderr)
    return 1 if failures else 0


def printable(text: str) -> str:
    """Removes control characters, except tabs and newlines, from `text` before it is printed.

    Text from a video, such as a subtitle, could otherwise send escape sequences to the terminal.
    """
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", text)


def one_line(words: str) -> str:
    """Shortens the speech or screen text of a frame to a printable line of up to 80 characters."""
    return shortened(printable(" ".join(words.split())), 80)
