"""Tells which inputs a selector reads, so that no others need be computed or loaded."""

from framesel_jax.core import channels
from framesel_jax.selectors.base import Selector
from framesel_jax.selectors.origin import has_own_stages
from framesel_jax.selectors.parameters import parameters_of


def reads(selector: Selector, *names: str) -> bool:
    """Returns whether the selector may read any of these fields or channels of a timeline."""
    if selector.READS is None or has_own_stages(selector):
        return True
    return not selector.READS.isdisjoint(names)


def reads_frames(selector: Selector) -> bool:
    """Returns whether the selector may read more than times and labels, and so needs decoding."""
    return selector.READS is None or bool(
        selector.READS - {"times", channels.LABELLED, channels.DRAW}
    )


def draws(selector: Selector) -> bool:
    """Returns whether the selector asks for the channel that gives each question its own draw."""
    return channels.DRAW in (selector.READS or ())


def reads_facets(selector: Selector) -> bool:
    """Returns whether the selector uses facets, so that the question must be split into them."""
    return bool(parameters_of(selector).get("facets", reads(selector, "facets")))


def needs_cosines(selector: Selector) -> bool:
    """Returns whether the selector needs a dual encoder's cosines between query and features."""
    return bool(getattr(selector, "NEEDS_COSINES", False))
