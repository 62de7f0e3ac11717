"""Defines a prompt: the text, or for a dual encoder also the image, that frames are scored on."""

from collections.abc import Iterable
from typing import Protocol

import numpy as np
from PIL import Image

from framesel_jax.support.arrays import as_list
from framesel_jax.support.errors import check_query

Prompt = str | np.ndarray | Image.Image


class HasPrompt(Protocol):
    """The protocol of objects, such as a `Query`, that a scorer accepts as a query.

    Their `prompt` property is the text or the image that frames are scored against.
    """

    @property
    def prompt(self) -> Prompt: ...


PromptLike = Prompt | HasPrompt


def as_prompts(queries: PromptLike | Iterable[PromptLike]) -> list[Prompt]:
    """Returns the text or image of each of `queries`, which may be one query or several.

    A query is a text, an image or an object with a `prompt` attribute. Anything else raises an
    error.
    """
    prompts = [getattr(query, "prompt", query) for query in as_list(queries)]
    return [p if isinstance(p, np.ndarray | Image.Image) else check_query(p) for p in prompts]
