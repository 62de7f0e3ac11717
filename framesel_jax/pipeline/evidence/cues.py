"""MEC's cues, and what stands in for relevance and features when there is no question."""

from collections.abc import Sequence

import jax
import numpy as np

from framesel_jax.core import cues
from framesel_jax.core.padding import fill_batch
from framesel_jax.encoders.resize import Resize
from framesel_jax.pipeline.evidence.base import Evidence, Portion, distribute
from framesel_jax.support import hardware
from framesel_jax.support.arrays import Arrays

# A blend has at least this share of each picture, and this much (squared) of anything else at most.
BLEND_SHARE, BLEND_ASIDE = 0.02, 0.02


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
    """[n] in [0, 1]: how unlike the picture before each frame looks, less if it is hard to see.

    A blend of its two neighbours, as in a dissolve, is no picture: its change counts for the next.
    """
    looks = seen["appearance"] / np.float32(255)
    pictures = np.flatnonzero(~_blends(looks))
    change = np.zeros(len(looks), np.float32)
    change[pictures[1:]] = np.abs(np.diff(looks[pictures], axis=0)).mean(axis=1)
    change[0] = change.max()  # The first frame opens a shot too.
    change *= seen["observability"]
    return np.asarray(change / (change.max() or 1))


def _blends(looks: np.ndarray) -> np.ndarray:
    """[n] bool: the frames that lie on the way from the one before to the one after."""
    come, whole = looks[1:-1] - looks[:-2], looks[2:] - looks[:-2]
    length = np.square(whole).sum(axis=1) + 1e-9
    way = (come * whole).sum(axis=1) / length
    aside = np.square(come - way[:, None] * whole).sum(axis=1) / length
    blends = np.zeros(len(looks), bool)
    blends[1:-1] = (np.minimum(way, 1 - way) > BLEND_SHARE) & (aside < BLEND_ASIDE)
    return blends


def centred(appearance: np.ndarray) -> np.ndarray:
    """Raw thumbnails all have a cosine near 1; without their mean brightness they differ."""
    return np.asarray(appearance - appearance.mean(axis=1, keepdims=True, dtype=np.float32))
