"""Defining flags in few words. This imports nothing heavy, so --help is instant."""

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
# The fields whose flag has another name or type.
FLAG_NAMES = {"mode": "sampling", "parameters": "param"}
_TIMES = ("start", "end")


class Flags:
    """Adds flags to the `values` of one command line's `arguments`."""

    def __init__(self, arguments: list[str]) -> None:
        self.values, self._arguments = flags.FlagValues(), arguments

    def text(self, name: str, summary: str, default: str | None = None) -> None:
        """A string."""
        flags.DEFINE_string(name, default, summary, self.values)

    def texts(self, name: str, summary: str) -> None:
        """A list of strings."""
        flags.DEFINE_multi_string(name, [], f"{summary} Repeatable.", self.values)

    def switch(self, name: str, summary: str, default: bool = False) -> None:
        """On or off."""
        flags.DEFINE_bool(name, default, summary, self.values)

    def count(self, name: str, summary: str, default: int | None = None, least: int = 1) -> None:
        """A whole number."""
        flags.DEFINE_integer(name, default, summary, least, flag_values=self.values)

    def config(self, summary: str) -> None:
        """A file from `configs/`."""
        config.define(self.values, self._arguments, summary)

    def fields(self, kind: Any, without: Collection[str] = (), only: str | None = None) -> None:
        """One for each field of a dataclass, with its default and its line of the docstring."""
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
