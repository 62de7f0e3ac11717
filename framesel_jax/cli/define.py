"""Short ways to define absl flags. This module imports nothing heavy, so --help is instant."""

import dataclasses
import re
from collections.abc import Collection
from typing import Any

from absl import flags

from framesel_jax.cli import config

_DEFINE = {
    "bool": flags.DEFINE_bool,
    "int": flags.DEFINE_integer,
    "float": flags.DEFINE_float,
    "Sequence": flags.DEFINE_multi_string,
    "Mapping": flags.DEFINE_multi_string,
}
# The fields whose flag has another name.
FLAG_NAMES = {"mode": "sampling", "parameters": "param"}
# The fields whose flag is a string, so that it can take a clock time as well as seconds.
_TIMES = ("start", "end")


class Flags:
    """A helper with which each subcommand declares its absl flags, which collect in `values`.

    `arguments` is the command line that will be parsed; it shows which overrides of --config need
    flags. In each method, `summary` is the flag's help text.
    """

    def __init__(self, arguments: list[str]) -> None:
        self.values = flags.FlagValues()
        self._arguments = arguments

    def text(self, name: str, summary: str, default: str | None = None) -> None:
        """Defines the command-line flag --`name`, which takes a string, with help `summary`."""
        flags.DEFINE_string(name, default, summary, self.values)

    def texts(self, name: str, summary: str) -> None:
        """Defines the repeatable command-line flag --`name`, whose value is a list of strings.

        `summary` is its help text.
        """
        flags.DEFINE_multi_string(name, [], f"{summary} Repeatable.", self.values)

    def switch(self, name: str, summary: str, default: bool = False) -> None:
        """Defines the boolean command-line flag --`name`, with `summary` as its help text."""
        flags.DEFINE_bool(name, default, summary, self.values)

    def count(self, name: str, summary: str, default: int | None = None, least: int = 1) -> None:
        """Defines the command-line flag --`name`, which takes an integer of at least `least`.

        `summary` is its help text.
        """
        flags.DEFINE_integer(name, default, summary, least, flag_values=self.values)

    def config(self, summary: str) -> None:
        """Defines the flag --config, which names a Python file that describes an experiment.

        Examples of such files are in `configs/`. `summary` is the flag's help text.
        """
        config.define(self.values, self._arguments, summary)

    def fields(self, kind: Any, without: Collection[str] = (), only: str | None = None) -> None:
        """Adds a flag for each field of the dataclass `kind`, with the field's default.

        The help text is the field's entry in the class's docstring. The fields in `without` are
        left out. With `only`, just that field is added.
        """
        _, *parts = re.split(r"\n +(\w+): ", kind.__doc__)
        lines = dict(zip(parts[::2], parts[1::2], strict=True))
        for field in dataclasses.fields(kind):
            if field.name in without or only not in (None, field.name):
                continue
            summary = " ".join(lines[field.name].split())
            declared = re.findall(r"\w+", getattr(field.type, "__name__", str(field.type)))[0]
            define: Any = _DEFINE.get(declared) if field.name not in _TIMES else None
            default: Any = [] if define is flags.DEFINE_multi_string else field.default
            if isinstance(default, tuple):
                default = ",".join(map(str, default))
            name = FLAG_NAMES.get(field.name, field.name)
            (define or flags.DEFINE_string)(name, default, summary, flag_values=self.values)
