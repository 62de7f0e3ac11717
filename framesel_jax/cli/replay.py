"""The command `framesel replay`, which makes the calls that wrote a folder again."""

import contextlib
import sys
from pathlib import Path

from absl import flags

from framesel_jax.ablation import migrate, records, replay
from framesel_jax.ablation.runs import progress_folder
from framesel_jax.cli import main, options
from framesel_jax.support.errors import InputError


def run(values: flags.FlagValues, arguments: list[str]) -> int:
    """Runs `framesel replay`, which repeats the commands that made a folder of results.

    `values` are the parsed flags, and `arguments` holds that folder, whose records list the
    commands. They run in order and write into --out. Returns the highest of their exit statuses.
    """
    folder = Path(options.one_argument(arguments, "RUN")).expanduser().absolute()
    folder = progress_folder(folder) if folder.is_file() else folder
    runs = [each for call in records.CALLS for each in records.read(folder, call)]
    if not runs:
        raise InputError(f"{folder} holds no record of a run")
    for each in runs:
        if each["call"] not in records.CALLS:
            raise InputError(f"{folder} records the unknown command {each['call']!r}")
        if not values.trust and (named := replay.needing_trust(each)):
            raise InputError(f"the record names {named[0]}; if you trust that, give --trust")
    out = options.required_path(values, "out").absolute()
    return max(_replay(each, folder, out) for each in runs)


def _replay(run: records.Run, folder: Path, out: Path) -> int:
    print(f"Replaying {run['call']} into {out}", file=sys.stderr)
    with contextlib.chdir(run["directory"] if Path(run["directory"]).is_dir() else "."):
        for change in replay.changes_since(run, folder):
            print(change, file=sys.stderr)
        if "command" in run:
            return main.run(migrate.redirected(run["command"], out))
        return options.report_failures(replay.call_again(run, folder, out), "have no result")
