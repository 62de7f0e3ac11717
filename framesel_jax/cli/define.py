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
    """Defines the flags for one command line's `arguments`, and collects them in `values`.

    In each method, `summary` is the flag's help text.
    """

    def __init__(self, arguments: list[str]) -> None:
        self.values = flags.FlagValues()
        self._arguments = arguments

    def text(self, name: str, summary: str, default: str | None = None) -> None:
        """Adds a flag that takes a string."""
        flags.DEFINE_string(name, default, summary, self.values)

    def texts(self, name: str, summary: str) -> None:
        """Adds a flag that may be repeated, and gives a list of strings."""
        flags.DEFINE_multi_string(name, [], f"{summary} Repeatable.", self.values)

    def switch(self, name: str, summary: str, default: bool = False) -> None:
        """Adds a boolean flag."""
        flags.DEFINE_bool(name, default, summary, self.values)

    def count(self, name: str, summary: str, default: int | None = None, least: int = 1) -> None:
        """Adds a flag that takes an integer no smaller than `least`."""
        flags.DEFINE_integer(name, default, summary, least, flag_values=self.values)

    def config(self, summary: str) -> None:
        """Adds --config, which takes a Python file like those in `configs/`."""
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
