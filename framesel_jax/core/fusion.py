"""One relevance signal from pictures, speech and screen text.

Each channel comes scaled by how much it has to say, so they are simply added.
"""

from collections.abc import Mapping
from typing import Any

WEIGHTS = {"pictures": 1.0, "speech": 2.0, "text": 0.5}


def fuse(channels: Mapping[str, Any], weights: Mapping[str, Any] = WEIGHTS) -> Any:
    """[N] the weighted sum of those of the `channels` [N] that have a weight; not yet in [0, 1]."""
    return sum(weight * channels[name] for name, weight in weights.items() if name in channels)


def has_words(channels: Mapping[str, Any]) -> bool:
    """Whether there is more to go by than the pictures."""
    return "speech" in channels or "text" in channels
