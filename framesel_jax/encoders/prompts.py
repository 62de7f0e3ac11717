"""Defines a prompt: the text, or for a dual encoder also the image, that frames are scored on."""

from collections.abc import Iterable
from typing import Protocol

import numpy as np
from PIL import Image

from framesel_jax.support.arrays import as_list
from framesel_jax.support.errors import check_query

Prompt = str | np.ndarray | Image.Image


class HasPrompt(Protocol):
    """An object that holds a text or an image, as a `Query` does."""

    @property
    def prompt(self) -> Prompt: ...


PromptLike = Prompt | HasPrompt


def as_prompts(queries: PromptLike | Iterable[PromptLike]) -> list[Prompt]:
    """Returns one query or several as a list of texts and images, and refuses anything else."""
    prompts = [getattr(query, "prompt", query) for query in as_list(queries)]
    return [p if isinstance(p, np.ndarray | Image.Image) else check_query(p) for p in prompts]
