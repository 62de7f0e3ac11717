"""A message of frames, each after its time and with its words."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from PIL import Image

from framesel_jax.support.clock import time_code
from framesel_jax.video import images

Shown = TypeVar("Shown")
# Characters.
WORDS_WITH_A_FRAME, WORDS_IN_ALL = 600, 8000


def interleaved(
    times: Iterable[float],
    pictures: Iterable[Shown],
    words: Sequence[str] = (),
    timed: bool = True,
) -> list[str | Shown]:
    """Texts and `pictures` in the order that a model should meet them."""
    parts: list[str | Shown] = []
    for place, (time, picture) in enumerate(zip(times, pictures, strict=True)):
        parts += [f"Frame at {time_code(time)}:", picture] if timed else [picture]
        if place < len(words) and words[place]:
            parts.append(words[place])
    return parts


def image_part(image: Image.Image, quality: int = 90) -> dict[str, Any]:
    """One picture of an OpenAI-style message."""
    return {"type": "image_url", "image_url": {"url": images.data_url(image, quality)}}


def as_content(parts: Iterable[str | dict[str, Any]]) -> list[dict[str, Any]]:
    """Message content from texts and ready parts."""
    return [{"type": "text", "text": part} if isinstance(part, str) else part for part in parts]


def word_limit(frames: int) -> int:
    """How many characters may travel with each of so many `frames`."""
    return min(WORDS_WITH_A_FRAME, WORDS_IN_ALL // max(1, frames))


def shortened(text: str, limit: int) -> str:
    """`text` in at most `limit` characters."""
    if len(text) <= limit or limit < 1:
        return text[: max(0, limit)]
    return text[: limit - 1] + "\u2026"
