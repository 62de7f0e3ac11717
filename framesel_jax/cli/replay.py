"""`framesel replay`: runs the commands that are recorded in an output folder again."""

import contextlib
import re
import shlex
import sys
from pathlib import Path

from absl import flags

from framesel_jax.ablation import records
from framesel_jax.cli import main, options
from framesel_jax.support.errors import InputError

# Arguments that name code, a config or a server. A record may come from someone else, so they are
# replayed only with --trust.
_NEEDS_TRUST = re.compile(
    r"^--?(config|server|flagfile|coordinator)\b|(^|=)[^=]*[\w.]:[^\W\d][\w.]*(,|$)"
)


def run(values: flags.FlagValues, arguments: list[str]) -> int:
    """Runs the commands that made a folder again, in order. Returns the worst exit status."""
    folder = Path(options.one_argument(arguments, "RUN")).expanduser()
    if folder.is_file():
        folder = folder.with_name(f"{folder.name}.progress")
    runs = [each for command in records.COMMANDS for each in records.read(folder, command)]
    if not runs:
        raise InputError(f"{folder} holds no record of a run")
    for each in runs:
        if each["command"][0] not in records.COMMANDS:
            raise InputError(f"{folder} records the unknown command {each['command'][0]!r}")
        if not values.trust and (named := list(filter(_NEEDS_TRUST.search, each["command"]))):
            raise InputError(f"the record names {named[0]}; if you trust that, give --trust")
    out = options.required_path(values, "out").absolute()
    status = 0
    for each in runs:
        now = records.describe([])["versions"]
        for name in (name for name, then in each["versions"].items() if now.get(name) != then):
            print(f"{name} was {each['versions'][name]}, and is {now.get(name)}", file=sys.stderr)
        command = _redirected(each["command"], out)
        print(f"framesel {shlex.join(command)}", file=sys.stderr)
        with contextlib.chdir(each["directory"] if Path(each["directory"]).is_dir() else "."):
            code = records.code(each["command"])
            for file, digest in each.get("code", {}).items():
                if code.get(file) != digest:
                    print(f"{file} has changed since the record", file=sys.stderr)
            status = max(status, main.run(command))
    return status


def _redirected(command: list[str], out: Path) -> list[str]:
    """Returns `command` with `out` in place of its old output path, even where it reads that."""
    old_outputs, rest = [], []
    arguments = iter(command[1:])
    for argument in arguments:
        flag, joined, value = argument.partition("=")
        if flag in ("-out", "--out"):
            old_outputs.append(Path(value if joined else next(arguments, "")))
        else:
            rest.append(argument)
    rest = [str(out) if Path(argument) in old_outputs else argument for argument in rest]
    return [command[0], *rest, f"--out={out}"]
