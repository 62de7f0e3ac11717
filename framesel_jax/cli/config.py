"""Defines the --config flag: a Python file as in `configs/`, with overrides of its fields.

An override is a flag such as --config.budgets.
"""

from pathlib import Path
from typing import Any

from absl import flags

from framesel_jax.support.errors import InputError, first_line


def define(values: flags.FlagValues, arguments: list[str], summary: str) -> None:
    """Adds to `values` the flag --config, which names a Python file that describes an experiment.

    It also adds a flag for each override in the command line `arguments`, such as --config.budgets.
    `summary` is the help text of --config.
    """
    if not any(argument.lstrip("-").startswith("config") for argument in arguments):
        flags.DEFINE_string("config", None, summary, values)
        return
    from ml_collections import config_flags

    config_flags.DEFINE_config_file("config", None, summary, values, sys_argv=["", *arguments])
    flag: Any = values["config"]
    parse = flag.parse

    def parse_or_explain(argument: str) -> None:
        if not Path(argument).is_file():
            raise InputError(f"the config {argument} does not exist")
        try:
            parse(argument)
            config = flag.value
        except KeyError as error:
            raise InputError(f"the config {argument} has no field {first_line(error)}") from None
        except (OSError, AttributeError, ImportError, NameError, SyntaxError, TypeError) as error:
            raise InputError(f"cannot use the config {argument}: {first_line(error)}") from None
        if not all(hasattr(config, name) for name in ("budgets", "selectors", "order", "stores")):
            raise InputError(f"get_config() in {argument} must return an `experiment`")
        config.file = argument

    flag.parse = parse_or_explain
