"""Detects from token counts that a server drops images, as Ollama does when its context is full."""

import math
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from framesel_jax.chat.sizing import PIXELS_PER_TOKEN
from framesel_jax.support.errors import DroppedImages

Size = tuple[int, int]
# A generous bound on the tokens that a chat template adds, and a first guess at the number of
# characters in a text token.
TEMPLATE_TOKENS, CHARACTERS = 100, 4
# A prompt is suspect if its images cost less than this share of what they should, judged by prompts
# with fewer images or by the usual number of pixels per token.
FAIR_SHARE = 0.85
# A prompt is also suspect if it fills this share of one of the servers' default context lengths.
SMALL_CONTEXTS, FULL_SHARE = (2048, 4096, 8192), 0.8
# If an image costs fewer tokens than this, the server's counts leave images out and prove nothing.
LEAST_TOKENS = 16


class ImagePart(dict[str, Any]):
    """An image as one content item of a chat message, which also records its `size`.

    The size is (width, height) in pixels. It is used to judge from a server's token counts whether
    the server dropped images.
    """

    size: Size


class _Prompt(NamedTuple):
    """The token counts of one prompt, which are kept to detect a server that drops images.

    Attributes:
      images: the tokens that its images took. This is an estimate while `texts` is not empty.
      total: the tokens of the whole prompt, as the server reported them.
      texts: its text parts, until their tokens have been measured.
    """

    images: float
    total: int
    texts: Sequence[str]


class ImageCounter:
    """Detects that a language model's server silently drops images, from its prompt token counts.

    A count is suspect if it is low for the prompt's images, or nearly fills a common context
    length. Only a suspect count causes further requests, which measure the tokens of one image and
    of the prompt's text.

    Args:
      measure: a function that sends a message and returns its number of prompt tokens, or None if
        the server does not report it.
    """

    def __init__(self, measure: Callable[[Sequence[Any]], int | None]) -> None:
        self._measure, self._lock = measure, threading.Lock()
        # For each image size and number of images, the prompt whose images took the fewest tokens.
        self._seen: dict[Size, dict[int, _Prompt]] = {}
        self._characters_per_token: float = CHARACTERS
        self._costs: dict[Size, int | None] = {}

    def check(self, parts: Sequence[Any], tokens: int) -> None:
        """Raises `DroppedImages` if this or an earlier prompt had too few tokens for its images.

        That shows that the server left some of them out. `parts` are the texts and images of the
        message that was just sent, and `tokens` is the prompt token count that the server reported
        for it.
        """
        if not (images := [part for part in parts if isinstance(part, ImagePart)]):
            return
        smallest = min(images, key=lambda image: image.size)
        texts = [part for part in parts if isinstance(part, str)]
        with self._lock:
            seen = self._seen.setdefault(smallest.size, {})
            prompt = _Prompt(
                tokens - sum(map(len, texts)) / self._characters_per_token, tokens, texts
            )
            if len(images) not in seen or prompt.images < seen[len(images)].images:
                seen[len(images)] = prompt
            full = len(images) > 2 and any(FULL_SHARE * n <= tokens <= n for n in SMALL_CONTEXTS)
            usual = len(images) * math.prod(smallest.size) / PIXELS_PER_TOKEN
            cheap = len(images) > 2 and TEMPLATE_TOKENS < tokens < FAIR_SHARE * usual
            if smallest.size not in self._costs and (full or cheap or _grows_too_slowly(seen)):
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
        """Returns the token counts `prompt` with a measured count for its images, not an estimate.

        It sends the prompt's text alone to the server, and subtracts the tokens of that from the
        total. For a long text, an estimate from its length can be wrong by as many tokens as
        several images take.
        """
        if not (text_tokens := self._measure(prompt.texts)):
            return _Prompt(prompt.total, prompt.total, ())
        # A better estimate keeps the next prompt of this kind from being suspect again.
        self._characters_per_token = max(1, sum(map(len, prompt.texts)) / text_tokens)
        return _Prompt(prompt.total - text_tokens, prompt.total, ())

    def _cost_of(self, image: ImagePart) -> int | None:
        """Returns how many prompt tokens `image` takes, or None if the server reports no counts.

        It is the difference between a request that holds the image twice and one that holds it
        once.
        """
        one, two = (self._measure([*[image] * count, "Say OK."]) for count in (1, 2))
        return None if one is None or two is None else two - one


def _grows_too_slowly(seen: dict[int, _Prompt]) -> bool:
    """Returns whether token counts grow too little with more images, a sign that some are dropped.

    `seen` maps a number of images to the token counts of a prompt that had that many. The tokens of
    one image are estimated from the prompt with the fewest images. The result is true if, in the
    prompt with the most, the additional images took clearly fewer tokens each than that.
    """
    fewest, most = min(seen), max(seen)
    per_image = (seen[fewest].images - TEMPLATE_TOKENS) / fewest
    added = seen[most].images - seen[fewest].images
    return per_image > 0 and added < FAIR_SHARE * per_image * (most - fewest)
