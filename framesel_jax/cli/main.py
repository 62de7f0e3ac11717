"""Dispatches a command line to its subcommand, and reports a user's mistake in one line."""

import contextlib
import gc
import importlib
import inspect
import logging
import os
import sys
import textwrap
from collections.abc import Iterator
from typing import NoReturn

from absl import flags

from framesel_jax.cli import usage
from framesel_jax.cli.define import Flags
from framesel_jax.cli.usage import COMMANDS
from framesel_jax.support.errors import FrameselError, InputError, first_line
from framesel_jax.support.version import __version__


def main() -> NoReturn:
    """Runs the `framesel` command on `sys.argv`, and exits with its status."""
    # What is loaded so far lives until the exit, so the garbage collector need not scan it then.
    gc.freeze()
    # JAX would reserve three quarters of a GPU, which a local language model may need.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    logging.basicConfig(format="framesel: %(message)s")
    # Characters that the terminal cannot encode are escaped, so that the frames are still printed.
    # `transcript` prints the content of an SRT file, which is always UTF-8.
    encoding = "utf-8" if sys.argv[1:2] == ["transcript"] else None
    sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")  # type: ignore[union-attr]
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
    """Runs the `framesel` subcommand that `arguments` give, and returns its exit status.

    `arguments` is the command line without the program's name.
    """
    if arguments[:1] == ["--version"]:
        print(f"framesel {__version__}")
        return 0
    if not arguments or arguments[0] in ("-h", "--help", "help"):
        print("usage: framesel COMMAND [--help]\n")
        print("\n".join(f"  {name:10} {summary}" for name, summary in COMMANDS.items()))
        return 0 if arguments else 2
    name, *rest = arguments
    if name not in COMMANDS:
        raise InputError(f"unknown command {name!r}; choose from {', '.join(COMMANDS)}")
    define = getattr(usage, name)
    added = Flags(rest)
    define(added)
    values = added.values
    if {"-h", "--help"} & set(rest):
        print(_help(inspect.cleandoc(define.__doc__), values))
        return 0
    positional = values([name, *rest])[1:]
    with _without_collection():
        command = importlib.import_module(f"framesel_jax.cli.{name}")
    return int(command.run(values, positional) or 0)


@contextlib.contextmanager
def _without_collection() -> Iterator[None]:
    """A context manager that pauses Python's garbage collector while modules are imported.

    Imports make no garbage, and looking for it costs a fifth of their time.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _help(text: str, values: flags.FlagValues) -> str:
    lines = [text, "", "flags:"]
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
