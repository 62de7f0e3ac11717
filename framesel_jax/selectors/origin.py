"""Tells a selector's name, and whether its code is this package's or a user's."""

from typing import Any

from framesel_jax.core.pytree import PyTree, fields_of
from framesel_jax.support import plugins


def code_of(selector: PyTree) -> Any:
    """Returns the class that does the picking, or the plain function that the selector wraps."""
    return getattr(selector, "__wrapped__", type(selector))


def label(selector: PyTree) -> str:
    """Returns the name by which results and messages call the selector."""
    code = code_of(selector)
    return plugins.name_of(code).lower() if plugins.is_ours(code) else plugins.name_of(code)


def has_own_stages(selector: PyTree) -> bool:
    """Returns whether any of the selector's parameters, other than its fusion, is callable.

    That is the case when a user has replaced a stage of WFS-SB, such as the detection of
    boundaries, with their own function.
    """
    names = (field.name for field in fields_of(selector) if field.name != "fusion")
    return any(callable(getattr(selector, name)) for name in names)


def has_user_code(selector: PyTree) -> bool:
    """Returns whether the selector runs any code that is not this package's own.

    It is true if its class or wrapped function is defined elsewhere, or if one of its parameters is
    a function, such as a user's replacement for a stage of WFS-SB.
    """
    return not plugins.is_ours(code_of(selector)) or has_own_stages(selector)
