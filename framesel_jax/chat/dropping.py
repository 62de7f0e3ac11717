"""Noticing from its token counts that a server leaves out images, as a full Ollama does."""

import math
import threading
from collections.abc import Callable, Sequence
from typing import Any

from framesel_jax.chat.sizing import PIXELS_PER_TOKEN
from framesel_jax.errors import DroppedImages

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


class ImageCounter:
    """Watches the counts. Only a suspect one is tested, by two small requests.

    Args:
      measure: the prompt tokens of a message, or None if the server does not say.
    """

    def __init__(self, measure: Callable[[Sequence[Any]], int | None]) -> None:
        self._measure, self._lock = measure, threading.Lock()
        # For each size of frame: the tokens of the images, by how many there were.
        self._seen: dict[Size, dict[int, float]] = {}
        self._costs: dict[Size, int | None] = {}

    def check(self, parts: Sequence[Any], tokens: int) -> None:
        """Raises `DroppedImages` if this prompt, or an earlier one, had too few `tokens`."""
        if not (images := [part for part in parts if isinstance(part, ImagePart)]):
            return
        smallest = min(images, key=lambda image: image.size)
        text = sum(len(part) for part in parts if isinstance(part, str)) / CHARACTERS
        with self._lock:
            seen = self._seen.setdefault(smallest.size, {})
            seen[len(images)] = min(tokens - text, seen.get(len(images), tokens))
            full = len(images) > 2 and any(FULL_SHARE * n <= tokens <= n for n in SMALL_CONTEXTS)
            usual = len(images) * math.prod(smallest.size) / PIXELS_PER_TOKEN
            cheap = len(images) > 2 and TEMPLATE_TOKENS < tokens < FAIR_SHARE * usual
            if smallest.size not in self._costs and (full or cheap or _flattens(seen)):
                self._costs[smallest.size] = self._cost_of(smallest)
            cost = self._costs.get(smallest.size) or 0
            short = [count for count, found in seen.items() if found < (count - 0.5) * cost]
        if cost >= LEAST_TOKENS and short:
            count = min(short)
            raise DroppedImages(
                f"the server drops images: {count} of them cost {seen[count]:.0f} tokens, where "
                f"one costs {cost}. Give it a longer context (OLLAMA_CONTEXT_LENGTH), or send less",
                count,
            )

    def _cost_of(self, image: ImagePart) -> int | None:
        one, two = (self._measure([*[image] * count, "Say OK."]) for count in (1, 2))
        return None if one is None or two is None else two - one


def _flattens(seen: dict[int, float]) -> bool:
    fewest, most = min(seen), max(seen)
    each = (seen[fewest] - TEMPLATE_TOKENS) / fewest
    return each > 0 and seen[most] - seen[fewest] < FAIR_SHARE * each * (most - fewest)
