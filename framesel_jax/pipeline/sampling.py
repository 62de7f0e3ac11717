"""Which frames of a video are candidates."""

import dataclasses
import math

import numpy as np

from framesel_jax.errors import MAX_CANDIDATES, InputError, check_choice
from framesel_jax.video.source import VideoSource

MODES = ("auto", "dense", "adaptive", "sparse")
# A video is short below the first duration and long from the second, in seconds.
DURATION_LIMITS = (180, 1200)


@dataclasses.dataclass(frozen=True)
class Sampling:
    """How candidates are laid out, and how many of them are encoded.

    Attributes:
      mode: "dense" encodes every candidate, "adaptive" lowers the rate for longer videos, and
        "sparse" encodes only a `share`. "auto" is dense, except that MEC probes and zooms.
      fps: candidates a second.
      rates: adaptive mode's multiples of `fps` for short, medium and long videos.
      share: the most that sparse mode encodes for one question.
      stride: take every int(native rate / fps)-th frame, as the WFS-SB authors do.
    """

    mode: str = "auto"
    fps: float = 1.0
    rates: tuple[float, ...] = (1.0, 0.5, 0.25)
    share: float = 0.25
    stride: bool = False

    def __post_init__(self) -> None:
        check_choice("sampling", self.mode, MODES)
        if not 0 < self.fps < math.inf:
            raise InputError(f"fps must be above 0, got {self.fps}")
        if np.shape(self.rates) != (3,) or not all(
            isinstance(rate, int | float) and 0 < rate < math.inf for rate in self.rates
        ):
            raise InputError(f"rates must be three numbers above 0, got {self.rates}")
        if not 0 < self.share <= 1:
            raise InputError(f"share must be above 0 and at most 1, got {self.share}")

    def candidates(self, video: VideoSource, at_least: int = 1) -> np.ndarray:
        """Ascending frame numbers. The rate doubles until there are `at_least` that many."""
        fps = self.fps
        if self.mode == "adaptive":
            fps *= self.rates[np.searchsorted(DURATION_LIMITS, video.duration, "right")]
        while len(found := self._at_rate(video, fps)) < min(at_least, len(video)):
            fps *= 2
        if len(found) > MAX_CANDIDATES:
            raise InputError(
                f"{len(found)} candidates exceed the limit of {MAX_CANDIDATES}; lower fps"
            )
        return found

    def _at_rate(self, video: VideoSource, fps: float) -> np.ndarray:
        if self.stride or fps > 8 * video.fps:
            return np.arange(0, len(video), max(1, int(video.fps / fps + 1e-6)))
        count = max(1, math.ceil(video.duration * fps - 1e-6))
        return np.unique(video.on_screen(np.arange(count) / fps))


def even_probes(video: VideoSource, count: int) -> np.ndarray:
    """MEC's `count` probes, evenly spaced in time, at most one to a frame."""
    if count >= len(video):
        return np.arange(len(video))
    return np.unique(video.on_screen(np.linspace(0, video.times[-1], count)))


def extend_farthest(times: np.ndarray, picked: np.ndarray, count: int) -> np.ndarray:
    """`picked`, continued to `count` with the frames farthest in time from all before them."""
    if len(picked) >= count:
        return picked
    order, gap = picked.tolist(), np.full(len(times), np.inf)
    for rank in range(count):
        if rank == len(order):
            order.append(int(gap.argmax()))
        gap = np.minimum(gap, np.abs(times - times[order[rank]]))
        gap[order[rank]] = -1
    return np.array(order)
