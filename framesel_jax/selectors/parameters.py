"""Reads and changes a selector's parameters by the names that `--param` and a grid use.

The parameters are the selector's fields, and the weights and switches of its `Fusion`.
"""

from collections.abc import Mapping
from typing import Any

from framesel_jax.core import fusion
from framesel_jax.core.fusion import Fusion
from framesel_jax.core.pytree import fields_of
from framesel_jax.selectors.base import Kind, Selector
from framesel_jax.selectors.function import Function
from framesel_jax.selectors.origin import code_of, label
from framesel_jax.support.errors import InputError


def method_fields(selector: Selector) -> dict[str, Any]:
    """Returns the selector's parameters by name, without its fusion's weights and switches.

    For a selector that wraps a user's function, they are that function's keyword arguments.
    """
    if isinstance(selector, Function):
        return selector.arguments
    names = (field.name for field in fields_of(selector) if field.name != "fusion")
    return {name: getattr(selector, name) for name in names}


def parameters_of(selector: Selector) -> dict[str, Any]:
    """Returns all the selector's parameters by name, including those of its fusion.

    Fields that are marked as optional, such as WFS-SB's `detector`, are left out if they are None.
    """
    optional = {field.name for field in fields_of(selector) if field.metadata.get("optional")}
    found = {
        name: value
        for name, value in method_fields(selector).items()
        if value is not None or name not in optional
    }
    return found | (selector.fusion.parameters() if selector.fusion else {})


def with_parameters(selector: Kind, parameters: Mapping[str, Any]) -> Kind:
    """Returns a copy of `selector` in which the named `parameters` have the given values.

    A name that is not one of the selector's own, such as `speech_weight`, is set on its fusion.
    """
    known = method_fields(selector)
    for_method = {name: value for name, value in parameters.items() if name in known}
    for_fusion = {name: value for name, value in parameters.items() if name not in known}
    if for_fusion:
        selector = selector.replace(
            fusion=(selector.fusion or Fusion()).with_parameters(for_fusion)
        )
    if isinstance(selector, Function):
        return selector.with_arguments(for_method)
    return selector.replace(**for_method)


def fusion_over(selector: Selector, declared: Mapping[str, float]) -> Fusion:
    """Returns the selector's fusion, with a weight for every channel of a run.

    `declared` holds the default weights that the run's sources of evidence declare, and the
    selector's weights override them. A weight for an unknown channel is refused.
    """
    known = {**fusion.WEIGHTS, **declared}
    chosen = selector.fusion.weights if selector.fusion else {}
    if unknown := chosen.keys() - known.keys():
        raise no_parameter(selector, unknown.pop() + fusion.SUFFIX)
    return (selector.fusion or Fusion()).replace(weights={**known, **chosen})


def no_parameter(selector: Selector, name: str) -> InputError:
    """Returns the error for a parameter that the selector does not have."""
    known = ", ".join([*method_fields(selector), "a NAME_weight for each channel"])
    return InputError(f"{label(selector)} has no parameter {name!r}; it has {known}")


def code_in(selector: Selector) -> list[Any]:
    """Returns the selector's class or function, and any function among its parameters."""
    return list(filter(callable, [code_of(selector), *parameters_of(selector).values()]))
