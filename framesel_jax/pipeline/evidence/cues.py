"""MEC's cues as evidence, and the relevance and features that they give when there is no query."""

from collections.abc import Sequence

import jax
import numpy as np

from framesel_jax.core import cues
from framesel_jax.core.padding import fill_batch
from framesel_jax.encoders.resize import Resize
from framesel_jax.pipeline.evidence.base import Evidence, Portion, distribute
from framesel_jax.support import hardware
from framesel_jax.support.arrays import Arrays

# A frame is a blend of its two neighbours if it has more than the first share of each, and its
# squared residual is less than the second share of their squared distance.
BLEND_SHARE, BLEND_RESIDUAL = 0.02, 0.02


class Cues(Evidence):
    """The evidence that measures MEC's two cues, which need no model, for each frame.

    They are `appearance`, a grey thumbnail, and `observability`, a product of sharpness and
    exposure. Both cost little compared with decoding the frame.
    """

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
    """Returns each frame's visual change [n], from 0 to 1, given the frames' cues in `seen`.

    It is the mean difference from the previous frame's thumbnail, times the observability. A frame
    that blends its two neighbours, as in a dissolve, gets 0, and its change counts for the next.
    """
    thumbnails = seen["appearance"] / np.float32(255)
    unblended = np.flatnonzero(~_blends(thumbnails))
    change = np.zeros(len(thumbnails), np.float32)
    change[unblended[1:]] = np.abs(np.diff(thumbnails[unblended], axis=0)).mean(axis=1)
    change[0] = change.max()  # The first frame opens a shot too.
    change *= seen["observability"]
    return np.asarray(change / (change.max() or 1))


def _blends(thumbnails: np.ndarray) -> np.ndarray:
    """Returns a mask [n] of the frames that look like a cross-fade between their two neighbours.

    `thumbnails` [n, A] are the flattened grey thumbnails of consecutive frames. A frame is marked
    if its thumbnail is nearly a linear mix of the one before and the one after.
    """
    from_previous = thumbnails[1:-1] - thumbnails[:-2]
    across = thumbnails[2:] - thumbnails[:-2]
    squared_length = np.square(across).sum(axis=1) + 1e-9
    fraction = (from_previous * across).sum(axis=1) / squared_length
    residual = np.square(from_previous - fraction[:, None] * across).sum(axis=1) / squared_length
    blends = np.zeros(len(thumbnails), bool)
    blends[1:-1] = (np.minimum(fraction, 1 - fraction) > BLEND_SHARE) & (residual < BLEND_RESIDUAL)
    return blends


def centred(appearance: np.ndarray) -> np.ndarray:
    """Returns the thumbnails `appearance` [n, A] minus each one's mean, for use as features.

    Raw thumbnails all have cosines near 1 to each other. Without their mean brightness they differ.
    """
    return np.asarray(appearance - appearance.mean(axis=1, keepdims=True, dtype=np.float32))
