"""The frames that may be picked: those in the time range that are not spoilt."""

import math

import numpy as np

from framesel_jax.pipeline.sampling.options import DURATION_LIMITS, Sampling
from framesel_jax.support.clock import time_code
from framesel_jax.support.errors import MAX_CANDIDATES, InputError
from framesel_jax.video.source import VideoSource

# A picture that came up before the range belongs to it if it stays this long into it.
HELD_SECONDS = 0.25


class Window:
    """The part of `video` from the `sampling`'s start up to its end.

    Attributes:
      frames: [M] the ascending numbers of the usable frames.
      times: [M] their seconds.
    """

    def __init__(self, video: VideoSource, sampling: Sampling) -> None:
        self.video, self._sampling, end = video, sampling, sampling.end
        self.start = sampling.start or 0.0
        self.end = min(math.inf if end is None else end, video.duration)
        self._usable = (video.times >= self.start - 1e-6) & (video.times < (end or math.inf) - 1e-6)
        opening = video.on_screen(np.array([self.start, self.start + HELD_SECONDS]))
        self._usable[opening[0]] |= opening[0] == opening[1] or not self._usable.any()
        self._usable &= ~video.spoilt()
        self.frames = np.flatnonzero(self._usable)
        self.times = video.times[self.frames]
        if self.start >= video.duration or not len(self.frames):
            span = f"from {time_code(self.start)} " + (f"up to {time_code(end)}" if end else "on")
            lasts = time_code(video.duration)
            raise InputError(f"there is no usable frame {span}: the video lasts {lasts}")

    @property
    def duration(self) -> float:
        """Seconds."""
        return self.end - self.start

    @property
    def rate(self) -> float:
        """The multiple of `fps` at which candidates lie. Adaptive sampling lowers it."""
        if self._sampling.mode != "adaptive":
            return 1.0
        return self._sampling.rates[np.searchsorted(DURATION_LIMITS, self.duration, "right")]

    def usable(self, frames: np.ndarray) -> np.ndarray:
        """[n] bool."""
        return np.asarray(self._usable[frames])

    def nearest(self, frames: np.ndarray) -> np.ndarray:
        """[n] each frame, or the next usable one, or the last."""
        return self.frames[np.minimum(np.searchsorted(self.frames, frames), len(self.frames) - 1)]

    def on_screen(self, seconds: np.ndarray) -> np.ndarray:
        """The distinct usable frames that are shown at `seconds`, or next after them."""
        return np.unique(self.nearest(self.video.on_screen(seconds)))

    def candidates(self, at_least: int = 1) -> np.ndarray:
        """Ascending frame numbers. The rate doubles until there are `at_least` that many."""
        fps = self._sampling.fps * self.rate
        while len(found := self._at_rate(fps)) < min(at_least, len(self.frames)):
            fps *= 2
        if len(found) > MAX_CANDIDATES:
            raise InputError(
                f"{len(found)} candidates exceed the limit of {MAX_CANDIDATES}; lower fps"
            )
        return found

    def _at_rate(self, fps: float) -> np.ndarray:
        native = self.video.stated_fps
        if self._sampling.stride or fps > 8 * native:
            step = max(1, int(native / fps + 1e-6))
            return np.unique(self.nearest(np.arange(0, self.frames[-1] + 1, step)))
        # The same moments whatever the range, so that the cache serves every range.
        first, last = (math.ceil(bound * fps - 1e-6) for bound in (self.start, self.end))
        return self.on_screen(np.append(self.start, np.arange(first, last) / fps))

    def even_probes(self, count: int) -> np.ndarray:
        """`count` frames evenly spaced in time, or fewer where they would repeat."""
        if count >= len(self.frames):
            return self.frames
        return self.on_screen(np.linspace(self.times[0], self.times[-1], count))

    def extend_farthest(self, picked: np.ndarray, count: int) -> np.ndarray:
        """`picked`, continued to `count` with the frames farthest in time from all before them."""
        if len(picked) >= (count := min(count, len(self.frames))):
            return picked
        order, gap = np.searchsorted(self.frames, picked).tolist(), np.full(len(self.times), np.inf)
        for rank in range(count):
            if rank == len(order):
                order.append(int(gap.argmax()))
            gap = np.minimum(gap, np.abs(self.times - self.times[order[rank]]))
            gap[order[rank]] = -1
        return self.frames[order]
