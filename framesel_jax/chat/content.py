"""Builds a chat message in which each frame comes with its time and any text, such as subtitles."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from PIL import Image

from framesel_jax.support.clock import time_code
from framesel_jax.video import images

Shown = TypeVar("Shown")
# The most characters of text that go with one frame, and with all the frames of a message.
CHARACTERS_WITH_A_FRAME, CHARACTERS_IN_ALL = 600, 8000


def interleaved(
    times: Iterable[float],
    pictures: Iterable[Shown],
    words: Sequence[str] = (),
    timed: bool = True,
) -> list[str | Shown]:
    """Returns the `pictures` interleaved with their texts, in the order that a model reads them.

    Args:
      times: each picture's time in seconds.
      words: the text that follows each picture, such as what is said at that time.
      timed: whether a line with its time code comes before each picture.
    """
    parts: list[str | Shown] = []
    for place, (time, picture) in enumerate(zip(times, pictures, strict=True)):
        parts += [f"Frame at {time_code(time)}:", picture] if timed else [picture]
        if place < len(words) and words[place]:
            parts.append(words[place])
    return parts


def image_part(image: Image.Image, quality: int = 90) -> dict[str, Any]:
    """Returns `image` as one content item of a message for OpenAI's chat API.

    The image is embedded as a JPEG, compressed at the JPEG quality `quality`.
    """
    return {"type": "image_url", "image_url": {"url": images.data_url(image, quality)}}


def as_content(parts: Iterable[str | dict[str, Any]]) -> list[dict[str, Any]]:
    """Returns the `content` list of a chat message, made of the texts and images in `parts`.

    Each string is wrapped as {"type": "text", "text": ...}. A dictionary, which holds a prepared
    image, is passed on unchanged.
    """
    return [{"type": "text", "text": part} if isinstance(part, str) else part for part in parts]


def character_limit(frames: int) -> int:
    """Returns how many characters of text, such as subtitles, may go with each frame in a prompt.

    `frames` is the number of frames in the prompt, which share one overall limit.
    """
    return min(CHARACTERS_WITH_A_FRAME, CHARACTERS_IN_ALL // max(1, frames))


def shortened(text: str, limit: int) -> str:
    """Returns `text` cut to at most `limit` characters, with an ellipsis if it was cut."""
    if len(text) <= limit or limit < 1:
        return text[: max(0, limit)]
    return text[: limit - 1] + "\u2026"
