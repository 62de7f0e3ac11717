"""What the shared flags stand for."""

import ast
import collections
import contextlib
import dataclasses
import logging
import os
import re
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
from absl import flags

from framesel_jax.ablation import hosts
from framesel_jax.benchmarks.manifest import Subset
from framesel_jax.chat.content import shortened
from framesel_jax.errors import InputError
from framesel_jax.pipeline.recipe import Recipe
from framesel_jax.pipeline.sampling import Sampling
from framesel_jax.selectors.wfs import WFS
from framesel_jax.storage import files, kept
from framesel_jax.storage.cache import COMPILED_FOLDER, Cache
from framesel_jax.storage.store import Location

COMPILED_MAX_BYTES = 500_000_000
LISTED_FAILURES = 10
SWITCHES = {"true": True, "false": False}


def subset(values: flags.FlagValues) -> Subset:
    """What `define_subset`'s flags ask for."""
    wanted = {}
    for text in values.subset:
        assignments([text], "subset")
        name, _, listed = text.partition("=")
        wanted[name] = [listed, *map(str.strip, listed.split(","))]
    return Subset(wanted, values.limit)


def join_hosts(values: flags.FlagValues) -> None:
    """Joins the job, if there is one. It must come before any computation."""
    manual = (values.coordinator, values.num_processes, values.process_id)
    if not values.distributed and manual == (None, None, None):
        return
    if not values.distributed and None in manual:
        raise InputError("--coordinator, --num_processes and --process_id go together")
    try:
        hosts.join(*manual)
    except ValueError as error:
        raise InputError(f"cannot join the distributed job: {error}") from None


def one_argument(arguments: Sequence[str], name: str) -> str:
    """The command's only positional argument."""
    if len(arguments) != 1:
        found = (
            f"got {len(arguments)}; put quotes around text with spaces" if arguments else "got none"
        )
        raise InputError(f"expected one {name}, {found}")
    return arguments[0]


def required_path(values: flags.FlagValues, name: str) -> Path:
    """The value of a flag that must be given."""
    if not values[name].value:
        raise InputError(f"--{name} is required")
    return Path(getattr(values, name)).expanduser()


def literal(text: str) -> Any:
    """A number, true or false, several values between commas, or else the text itself."""
    try:
        return ast.literal_eval(text.strip())
    except (ValueError, SyntaxError):
        return (
            tuple(map(literal, text.split(",")))
            if "," in text
            else SWITCHES.get(text.lower(), text)
        )


def assignments(texts: Sequence[str], flag: str) -> dict[str, Any]:
    """Flags of the form name=value."""
    if malformed := [text for text in texts if "=" not in text]:
        raise InputError(f"--{flag} takes name=value, got {malformed[0]!r}")
    return {name.strip(): literal(value) for name, _, value in (t.partition("=") for t in texts)}


def keep_compiled_programs(values: flags.FlagValues) -> None:
    """Turns on JAX's persistent compilation cache, unless the user has their own."""
    if not values.cache or jax.config.values["jax_compilation_cache_dir"]:
        return
    folder = Cache(values.cache_dir).folder / COMPILED_FOLDER
    with contextlib.suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not files.is_private(folder):  # They are code, which this process would run.
            logging.warning("others can write to %s, so compiled programs are not kept", folder)
        elif os.access(folder, os.W_OK):
            kept.keep_in(folder, videos="json" in values)
            jax.config.update("jax_compilation_cache_dir", str(folder))
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
            jax.config.update("jax_compilation_cache_max_size", COMPILED_MAX_BYTES)
            # A program that cannot be read or written is simply compiled.
            warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation")


def recipe(values: flags.FlagValues, **defaults: Any) -> Recipe:
    """What the flags ask for. `defaults` apply where no flag was given."""
    given = {name: getattr(values, name) for name in values}
    if unknown := defaults.keys() - given.keys():
        raise InputError(f"there is no setting {unknown.pop()!r} for a store")
    given |= {name: value for name, value in defaults.items() if not values[name].present}
    keep_compiled_programs(values)
    given["mode"] = given["sampling"]
    given["rates"] = literal(given["rates"]) if isinstance(given["rates"], str) else given["rates"]
    given["sampling"] = Sampling(**_fields(Sampling, given))
    given["parameters"] = assignments(given.get("param", []), "param")
    if given["parameters"] and given["method"] == "auto" and not values["method"].present:
        # Whoever sets a wavelet means the method that has one.
        given["method"] = "wfs" if any(map(WFS().takes, given["parameters"])) else "auto"
    given["cache"] = values.cache and Cache(values.cache_dir, values.cache_gb, values.cache_tokens)
    return Recipe(**_fields(Recipe, given))


def _fields(kind: Any, given: dict[str, Any]) -> dict[str, Any]:
    return {f.name: given[f.name] for f in dataclasses.fields(kind) if f.name in given}


def summarise(locations: Sequence[Location], out: Path) -> int:
    """Says what was written and what failed. Returns the exit status."""
    failures = collections.Counter(location.error for location in locations if location.error)
    if locations:
        print(f"Wrote {len(locations)} questions to {out}", file=sys.stderr)
    return report_failures(failures, "have an `error` field")


def report_failures(failures: collections.Counter[str], consequence: str) -> int:
    """Lists the commonest causes. Returns the exit status."""
    if failures:
        lines = [f"  {count} x {error}" for error, count in failures.most_common(LISTED_FAILURES)]
        print(
            f"{failures.total()} of them failed, and {consequence}:",
            *lines,
            sep="\n",
            file=sys.stderr,
        )
    return 1 if failures else 0


def printable(text: str) -> str:
    """`text` without the control characters by which a subtitle could steer a terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", text)


def one_line(words: str) -> str:
    """A frame's words, cut to fit beside its time."""
    return shortened(printable(" ".join(words.split())), 80)
