"""The flags that several subcommands share, and what they stand for."""

import ast
import collections
import contextlib
import dataclasses
import logging
import os
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
from absl import flags

from framesel_jax.ablation import hosts
from framesel_jax.benchmarks.manifest import Subset
from framesel_jax.chat.content import PAPER_TOKENS
from framesel_jax.errors import InputError
from framesel_jax.pipeline.recipe import Recipe
from framesel_jax.pipeline.sampling import Sampling
from framesel_jax.selectors.registry import METHODS
from framesel_jax.storage import files, kept
from framesel_jax.storage.cache import COMPILED_FOLDER, Cache
from framesel_jax.storage.store import Location

COMPILED_MAX_BYTES = 500_000_000
LISTED_FAILURES = 10
SWITCHES = {"true": True, "false": False}


def define_cache(values: flags.FlagValues) -> None:
    """Where the cache is, and whether to use it."""
    flags.DEFINE_bool(
        "cache", True, "Keep embeddings and compiled programs for later runs.", values
    )
    flags.DEFINE_string("cache_dir", None, "The cache folder, if not the user's own.", values)


def define_scoring(values: flags.FlagValues) -> None:
    """Which frames are scored, and how."""
    flags.DEFINE_integer("budget", 8, "Frames to pick.", flag_values=values)
    flags.DEFINE_string(
        "scorer",
        "siglip2",
        "siglip2, siglip, blip2, blip, clip, a hub id, a folder or FILE.py:NAME.",
        values,
    )
    flags.DEFINE_multi_string(
        "evidence", [], "FILE.py:NAME of a further kind of evidence. Repeatable.", values
    )
    flags.DEFINE_string("start", None, "Pick only from here on: seconds, or as in 1:30.", values)
    flags.DEFINE_string("end", None, "Pick only before this time.", values)
    flags.DEFINE_bool("salvage", False, "Use what is left of a badly damaged video.", values)
    flags.DEFINE_float(
        "source_fps", None, "The rate of a folder of images, if not --fps.", flag_values=values
    )
    flags.DEFINE_float("fps", 1, "Candidate frames a second.", flag_values=values)
    flags.DEFINE_string(
        "sampling",
        "auto",
        "dense, adaptive (a lower rate for longer videos) or sparse (encode only a share). "
        "auto encodes each held picture once, and a share of the rest.",
        values,
    )
    flags.DEFINE_string(
        "rates", "1,0.5,0.25", "Adaptive multiples of --fps: short, medium, long.", values
    )
    flags.DEFINE_float(
        "share", 0.25, "The most that is encoded of busy footage.", flag_values=values
    )
    flags.DEFINE_string(
        "dtype",
        "auto",
        "float32, bfloat16, int8, float8, unquantised, or auto for the fastest that is faithful.",
        values,
    )
    flags.DEFINE_integer(
        "batch_size",
        None,
        "Frames encoded at once, if not fitted to the device.",
        flag_values=values,
    )
    flags.DEFINE_string(
        "decoder", "pyav", "pyav, decord, or FILE.py:NAME of your own source.", values
    )
    flags.DEFINE_string(
        "calibration", "minmax", "How cosines are scaled: minmax, or as in the paper.", values
    )
    flags.DEFINE_bool(
        "stride", False, "Take every int(native rate / fps)-th frame, as the paper does.", values
    )
    flags.DEFINE_bool(
        "truncate", False, "Cut a long query to the text window, as the paper does.", values
    )
    define_cache(values)
    flags.DEFINE_float("cache_gb", None, "The cache's size cap, if not 10.", flag_values=values)
    flags.DEFINE_bool(
        "cache_tokens", False, "Also cache BLIP's ViT tokens (724 kB a frame for BLIP-2).", values
    )


def define_selection(values: flags.FlagValues) -> None:
    """Everything that `select_frames` takes."""
    flags.DEFINE_string(
        "method",
        "wfs",
        f"{', '.join(METHODS)}, FILE.py:NAME, MODULE:NAME or a saved folder.",
        values,
    )
    flags.DEFINE_multi_string(
        "param", [], "A parameter of the method, such as mmr_lambda=0.7. Repeatable.", values
    )
    flags.DEFINE_bool("joint", False, "One frame set for all the questions on a video.", values)
    flags.DEFINE_string(
        "rerank", None, "A second scorer, such as blip2, for the best candidates.", values
    )
    flags.DEFINE_integer(
        "shortlist", 64, "How many candidates --rerank scores.", flag_values=values
    )
    define_scoring(values)


def define_subset(values: flags.FlagValues) -> None:
    """Which of a manifest's questions to run."""
    flags.DEFINE_multi_string(
        "subset", [], "Only these rows, as in duration=medium,long. Repeatable.", values
    )
    flags.DEFINE_integer("limit", None, "Only the first so many questions.", 1, flag_values=values)


def define_comparison(values: flags.FlagValues) -> None:
    """Which questions settings are compared on, and with what."""
    flags.DEFINE_string(
        "baseline", None, "The setting to compare with, if not uniform or the first.", values
    )
    define_subset(values)


def define_chat(values: flags.FlagValues) -> None:
    """Which language model answers."""
    flags.DEFINE_string("model", None, "Its name on the server, or a transformers model.", values)
    flags.DEFINE_string(
        "server", None, "An OpenAI-compatible base URL. Without it, nothing is sent.", values
    )
    flags.DEFINE_integer(
        "max_tokens", None, "The longest reply, if not the usual.", 1, flag_values=values
    )


def define_showing(values: flags.FlagValues) -> None:
    """How recorded frames are shown to a model."""
    flags.DEFINE_integer(
        "tokens",
        PAPER_TOKENS,
        "Shrink each frame to this many tokens of 28 x 28 pixels; 0 for no limit.",
        0,
        flag_values=values,
    )
    flags.DEFINE_integer(
        "max_side", None, "Also shrink frames to this many pixels.", 1, flag_values=values
    )
    flags.DEFINE_bool("time_codes", True, "Tell chat models each frame's time.", values)


def subset(values: flags.FlagValues) -> Subset:
    """What `define_subset`'s flags ask for."""
    wanted = {}
    for text in values.subset:
        assignments([text], "subset")
        name, _, listed = text.partition("=")
        wanted[name] = [listed, *map(str.strip, listed.split(","))]
    return Subset(wanted, values.limit)


def define_hosts(values: flags.FlagValues) -> None:
    """How this process joins a job on several hosts."""
    flags.DEFINE_bool(
        "distributed", False, "Join the other processes of a Slurm or TPU pod job.", values
    )
    flags.DEFINE_string(
        "coordinator", None, "host:port of process 0, to join a job by hand.", values
    )
    flags.DEFINE_integer(
        "num_processes", None, "With --coordinator: how many there are.", flag_values=values
    )
    flags.DEFINE_integer(
        "process_id", None, "With --coordinator: this one's number.", flag_values=values
    )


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
            kept.keep_in(folder, videos="query" in values)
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
