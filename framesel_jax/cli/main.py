"""Dispatches to a subcommand, and turns a user's mistake into one line."""

import importlib
import logging
import os
import sys
import textwrap
from types import ModuleType
from typing import NoReturn

from absl import flags

from framesel_jax.errors import FrameselError, InputError, first_line
from framesel_jax.version import __version__

COMMANDS = {
    "select": "pick the frames of one video for one or more questions",
    "batch": "pick frames for every question of a benchmark or manifest",
    "extract": "score a manifest's videos once, into a store",
    "sweep": "run many settings over a store",
    "answer": "ask a model the questions of a sweep or batch, and tabulate its accuracy",
    "learn": "learn a wavelet from curves with evidence spans",
    "tasks": "turn the output of batch or sweep into lmms-eval tasks",
    "cache": "list or clear the cache",
}


def main() -> NoReturn:
    """The entry point of the `framesel` command."""
    logging.basicConfig(format="framesel: %(message)s")
    # A terminal that cannot show a query should still get its frames.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        sys.exit(run(sys.argv[1:]))
    except (FrameselError, flags.Error) as error:
        _abort(" ".join(str(error).split()), 2 if isinstance(error, flags.Error) else 1)
    except BrokenPipeError:
        os._exit(141)
    except OSError as error:
        _abort(f"{error.filename}: {error.strerror}" if error.filename else first_line(error), 1)
    except KeyboardInterrupt:
        _abort("interrupted", 130)


def run(arguments: list[str]) -> int:
    """Runs one command line, and returns its exit status."""
    if arguments[:1] == ["--version"]:
        print(f"framesel {__version__}")
        return 0
    if not arguments or arguments[0] in ("-h", "--help", "help"):
        print("usage: framesel COMMAND [--help]\n")
        print("\n".join(f"  {name:8} {summary}" for name, summary in COMMANDS.items()))
        return 0 if arguments else 2
    name, *rest = arguments
    if name not in COMMANDS:
        raise InputError(f"unknown command {name!r}; choose from {', '.join(COMMANDS)}")
    command, values = importlib.import_module(f"framesel_jax.cli.{name}"), flags.FlagValues()
    command.define_flags(values, rest)
    if {"-h", "--help"} & set(rest):
        print(_help(command, values))
        return 0
    return int(command.run(values, values([name, *rest])[1:]) or 0)


def _help(command: ModuleType, values: flags.FlagValues) -> str:
    lines = [str(command.__doc__).strip(), "", "flags:"]
    for name in values:
        flag = values[name]
        text = flag.help.partition(";\n    repeat this option")[0]
        default = "" if flag.boolean or flag.default in (None, []) else f"={flag.default_unparsed}"
        label = f"--[no]{name}" if flag.boolean and flag.default else f"--{name}{default}"
        lines.append(
            textwrap.fill(text, 100, initial_indent=f"  {label:24} ", subsequent_indent=" " * 27)
        )
    return "\n".join(lines)


def _abort(message: str, status: int) -> NoReturn:
    print(f"framesel: {message}", file=sys.stderr, flush=True)
    sys.stdout.flush()
    # A normal exit would wait for batches still on the device, and for the job's other hosts.
    os._exit(status)
