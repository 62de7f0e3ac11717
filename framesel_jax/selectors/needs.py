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
    """Returns whether the video's frames must be decoded for this selector.

    It is false only if the selector declares that it reads nothing but the candidates' times, the
    labelled evidence, or the channel that varies random picks between questions.
    """
    return selector.READS is None or bool(
        selector.READS - {"times", channels.LABELLED, channels.DRAW}
    )


def draws(selector: Selector) -> bool:
    """Returns whether the selector picks at random, with different noise for each question.

    It is true if the selector's `READS` names the channel `DRAW`, which varies that noise.
    """
    return channels.DRAW in (selector.READS or ())


def reads_facets(selector: Selector) -> bool:
    """Returns whether the selector uses facets, so that the question must be split into them."""
    return bool(parameters_of(selector).get("facets", reads(selector, "facets")))


def needs_cosines(selector: Selector) -> bool:
    """Returns whether the selector needs the raw cosines between query and frame embeddings.

    Only a scorer that embeds texts and images separately, such as CLIP, gives those. A selector
    asks for them by setting `NEEDS_COSINES`.
    """
    return bool(getattr(selector, "NEEDS_COSINES", False))
