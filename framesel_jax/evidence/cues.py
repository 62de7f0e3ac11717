"""MEC's cues, and what stands in for relevance and features when there is no question."""

from collections.abc import Sequence

import jax
import numpy as np

from framesel_jax import hardware
from framesel_jax.core import cues
from framesel_jax.core.padding import fill_batch
from framesel_jax.core.pytree import Arrays
from framesel_jax.evidence.base import Evidence, Portion, distribute
from framesel_jax.video.resize import Resize


class Cues(Evidence):
    """Each frame's `appearance` and `observability`. They cost little beside its decoding."""

    identity = cache_key = "cues"
    resize = Resize(cues.OBSERVABILITY_SIDE)
    stage = None

    @property
    def batch_size(self) -> int:  # type: ignore[override]
        return 128 if hardware.current().accelerator else 8

    def fill(self, parts: Sequence[Portion], images: Sequence[np.ndarray]) -> None:
        distribute(parts, **jax.device_get(_measure(fill_batch(images, self.batch_size))))


CUES = Cues()


@jax.jit
@jax.vmap
def _measure(frame: jax.Array) -> dict[str, jax.Array]:
    return {"appearance": cues.appearance(frame), "observability": cues.observability(frame)}


def novelty(seen: Arrays) -> np.ndarray:
    """[n] in [0, 1]: how unlike the frame before each frame looks, less if it is hard to see."""
    change = np.abs(np.diff(seen["appearance"] / np.float32(255), axis=0)).mean(axis=1)
    change = np.append(change.max(initial=0), change)  # The first frame opens a shot too.
    change *= seen["observability"]
    return np.asarray(change / (change.max() or 1))


def centred(appearance: np.ndarray) -> np.ndarray:
    """Raw thumbnails all have a cosine near 1; without their mean brightness they differ."""
    return np.asarray(appearance - appearance.mean(axis=1, keepdims=True, dtype=np.float32))
