"""Reads and changes a selector's parameters by the names that `--param` and a grid use.

They are the method's own fields, and the weights and switches of its `Fusion`.
"""

from collections.abc import Mapping
from typing import Any

from framesel_jax.core import fusion
from framesel_jax.core.fusion import Fusion
from framesel_jax.core.pytree import fields_of
from framesel_jax.selectors.base import Kind, Selector
from framesel_jax.selectors.function import Function
from framesel_jax.selectors.origin import label
from framesel_jax.support.errors import InputError


def method_fields(selector: Selector) -> dict[str, Any]:
    """Returns the parameters of the method itself, without those of its fusion."""
    if isinstance(selector, Function):
        return selector.arguments
    names = (field.name for field in fields_of(selector) if field.name != "fusion")
    return {name: getattr(selector, name) for name in names}


def parameters_of(selector: Selector) -> dict[str, Any]:
    """Returns all of its parameters by name. An optional stage that is not set is left out."""
    unset = {field.name for field in fields_of(selector) if field.metadata.get("optional")}
    found = {n: v for n, v in method_fields(selector).items() if v is not None or n not in unset}
    return found | (selector.fusion.parameters() if selector.fusion else {})


def with_parameters(selector: Kind, parameters: Mapping[str, Any]) -> Kind:
    """Returns a copy with some `parameters` changed. Names that are not fields go to its fusion."""
    known = method_fields(selector)
    own = {name: value for name, value in parameters.items() if name in known}
    weights = {name: value for name, value in parameters.items() if name not in known}
    if weights:
        selector = selector.replace(fusion=(selector.fusion or Fusion()).with_parameters(weights))
    if isinstance(selector, Function):
        return selector.with_arguments(own)
    return selector.replace(**own)


def fusion_over(selector: Selector, declared: Mapping[str, float]) -> Fusion:
    """Returns its fusion, with the weights that a run's evidence has `declared` as defaults."""
    known = {**fusion.WEIGHTS, **declared}
    chosen = selector.fusion.weights if selector.fusion else {}
    if unknown := chosen.keys() - known.keys():
        raise no_parameter(selector, unknown.pop() + fusion.SUFFIX)
    return (selector.fusion or Fusion()).replace(weights={**known, **chosen})


def no_parameter(selector: Selector, name: str) -> InputError:
    """Returns the error for a parameter that the selector does not have."""
    known = ", ".join([*method_fields(selector), "a NAME_weight for each channel"])
    return InputError(f"{label(selector)} has no parameter {name!r}; it has {known}")
