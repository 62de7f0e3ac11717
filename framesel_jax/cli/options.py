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
    """Returns --subset, --limit and --benchmark as the arguments that the library takes."""
    wanted = {}
    for text in values.subset:
        assignments([text], "subset")
        name, _, listed = text.partition("=")
        # A value may itself hold a comma.
        wanted[name] = list(dict.fromkeys([listed, *map(str.strip, listed.split(","))]))
    return {"subset": wanted, "limit": values.limit, "benchmark": values.benchmark}


def display_names(values: flags.FlagValues) -> dict[str, str]:
    """Returns the title that --name gives to each setting, model or store."""
    if malformed := [text for text in values.name if "=" not in text]:
        raise InputError(f"--name takes SETTING=TITLE, got {malformed[0]!r}")
    return {text.rpartition("=")[0]: text.rpartition("=")[2] for text in values.name}


def shard(values: flags.FlagValues) -> tuple[int, int] | None:
    """Returns the shard that the flags ask for, or None. Call it before any computation."""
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


def recipe(values: flags.FlagValues, brief: bool = False) -> dict[str, Any]:
    """Returns the fields of `Recipe` and of `Sampling` that flags were given for, and the cache.

    `brief` marks a short command, in which loading the models is much of the time, and gives it a
    `StartupCache` on disk.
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
    """Returns the `Models` of a brief command. `defaults` stand for flags that were not given."""
    return Models(recipe_from(**defaults | recipe(values, brief=True)))


def _read_compiled_programs(values: flags.FlagValues) -> None:
    """Lets a dry run read the compiled programs that the real run will find, and add none."""
    compiled = Cache(values.cache_dir).folder / COMPILED_FOLDER
    users_cache = jax.config.values["jax_compilation_cache_dir"]
    if values.cache and not users_cache and compiled.is_dir() and files.is_private(compiled):
        jax.config.update("jax_compilation_cache_dir", str(compiled))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", math.inf)
        jax.config.update("jax_persistent_cache_enable_xla_caches", "none")


def summarise(locations: Sequence["Location"], out: Path) -> int:
    """Prints how many questions were written, and which failed. Returns 1 if any did, or else 0."""
    print(f"Wrote {len(locations)} questions to {out}", file=sys.stderr)
    return report_failures([at.error for at in locations if at.error], "have an `error` field")


def report_estimates(estimates: Mapping[Path, "Estimate"]) -> int:
    """Prints the dry run's estimate for each output. Returns 1 if anything would fail."""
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
    """Returns `text` without the control characters by which a subtitle could steer a terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", text)


def one_line(words: str) -> str:
    """Shortens the speech or screen text of a frame to a printable line of up to 80 characters."""
    return shortened(printable(" ".join(words.split())), 80)
