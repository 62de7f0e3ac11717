"""Noticing from its token counts that a server leaves out images, as a full Ollama does."""

import math
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from framesel_jax.chat.sizing import PIXELS_PER_TOKEN
from framesel_jax.support.errors import DroppedImages

Size = tuple[int, int]
# A generous bound on a chat template's own tokens, and the characters of a text token.
TEMPLATE_TOKENS, CHARACTERS = 100, 4
# Images are suspect if they cost less than this share of the earlier ones, or of what is usual.
FAIR_SHARE = 0.85
# So is a prompt that fills this share of a context that servers have by default.
SMALL_CONTEXTS, FULL_SHARE = (2048, 4096, 8192), 0.8
# An image that costs fewer tokens is not being counted.
LEAST_TOKENS = 16


class ImagePart(dict[str, Any]):
    """A picture in a message, which remembers its `size`."""

    size: Size


class _Prompt(NamedTuple):
    """The tokens of its `images` and its `total`. While it has `texts`, the first is a guess."""

    images: float
    total: int
    texts: Sequence[str]


class ImageCounter:
    """Watches the counts. Only a suspect one is tested, by measuring an image and its text.

    Args:
      measure: the prompt tokens of a message, or None if the server does not say.
    """

    def __init__(self, measure: Callable[[Sequence[Any]], int | None]) -> None:
        self._measure, self._lock = measure, threading.Lock()
        # For each size of frame: the cheapest prompt, by how many images it had.
        self._seen: dict[Size, dict[int, _Prompt]] = {}
        self._characters: float = CHARACTERS
        self._costs: dict[Size, int | None] = {}

    def check(self, parts: Sequence[Any], tokens: int) -> None:
        """Raises `DroppedImages` if this prompt, or an earlier one, had too few `tokens`."""
        if not (images := [part for part in parts if isinstance(part, ImagePart)]):
            return
        smallest = min(images, key=lambda image: image.size)
        texts = [part for part in parts if isinstance(part, str)]
        with self._lock:
            seen = self._seen.setdefault(smallest.size, {})
            prompt = _Prompt(tokens - sum(map(len, texts)) / self._characters, tokens, texts)
            if len(images) not in seen or prompt.images < seen[len(images)].images:
                seen[len(images)] = prompt
            full = len(images) > 2 and any(FULL_SHARE * n <= tokens <= n for n in SMALL_CONTEXTS)
            usual = len(images) * math.prod(smallest.size) / PIXELS_PER_TOKEN
            cheap = len(images) > 2 and TEMPLATE_TOKENS < tokens < FAIR_SHARE * usual
            if smallest.size not in self._costs and (full or cheap or _flattens(seen)):
                self._costs[smallest.size] = self._cost_of(smallest)
            cost = self._costs.get(smallest.size) or 0
            for count in sorted(seen) if cost >= LEAST_TOKENS else ():
                least = (count - 0.5) * cost
                if seen[count].images < least and seen[count].texts:
                    seen[count] = self._measured(seen[count])
                if seen[count].images < least:
                    raise DroppedImages(
                        f"the server drops images: {count} of them cost {seen[count].images:.0f} "
                        f"tokens, where one costs {cost}. Give it a longer context "
                        "(OLLAMA_CONTEXT_LENGTH), or send less",
                        count,
                    )

    def _measured(self, prompt: _Prompt) -> _Prompt:
        """For a long text, the guess can be out by many images."""
        if not (text := self._measure(prompt.texts)):
            return _Prompt(prompt.total, prompt.total, ())
        # So that the next prompt of this kind is not suspect again.
        self._characters = max(1, sum(map(len, prompt.texts)) / text)
        return _Prompt(prompt.total - text, prompt.total, ())

    def _cost_of(self, image: ImagePart) -> int | None:
        one, two = (self._measure([*[image] * count, "Say OK."]) for count in (1, 2))
        return None if one is None or two is None else two - one


def _flattens(seen: dict[int, _Prompt]) -> bool:
    fewest, most = min(seen), max(seen)
    each = (seen[fewest].images - TEMPLATE_TOKENS) / fewest
    added = seen[most].images - seen[fewest].images
    return each > 0 and added < FAIR_SHARE * each * (most - fewest)
