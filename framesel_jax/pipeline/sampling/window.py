"""The frames that may be picked: those in the requested time range that are not damaged."""

import math

import numpy as np

from framesel_jax.pipeline.sampling.options import DURATION_LIMITS, Sampling
from framesel_jax.support.clock import time_code
from framesel_jax.support.errors import MAX_CANDIDATES, InputError
from framesel_jax.video.source import VideoSource

# A frame that begins before the range belongs to it if it is still shown this far into the range.
HELD_SECONDS = 0.25


class Window:
    """The frames of `video` that may be picked, from which samplers take their candidates.

    They are the undamaged frames in the time range that the settings `sampling` give.

    Attributes:
      start: the start of the range in seconds.
      end: the end of the range in seconds, which is at most the video's duration.
      frames: [M] the ascending numbers of the usable frames, which are in range and not damaged.
      times: [M] the times of those frames in seconds.
    """

    def __init__(self, video: VideoSource, sampling: Sampling) -> None:
        self.video, self._sampling = video, sampling
        end = sampling.end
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
        """The length in seconds of the time range from which frames may be picked."""
        return self.end - self.start

    @property
    def rate(self) -> float:
        """The factor by which the `fps` setting is multiplied to give the candidates per second.

        In adaptive mode it is the entry of the `rates` setting for a short, medium or long time
        range. In every other mode it is 1.
        """
        if self._sampling.mode != "adaptive":
            return 1.0
        return self._sampling.rates[np.searchsorted(DURATION_LIMITS, self.duration, "right")]

    def usable(self, frames: np.ndarray) -> np.ndarray:
        """Returns a mask [n] of which frame numbers in `frames` may be picked.

        A frame may be picked if it lies in the requested time range and is not damaged.
        """
        return np.asarray(self._usable[frames])

    def nearest(self, frames: np.ndarray) -> np.ndarray:
        """Replaces each frame number in `frames` with the first at or after it that may be picked.

        A frame may be picked if it lies in the requested time range and is not damaged. If no such
        frame follows, the last one that may be picked is used.
        """
        return self.frames[np.minimum(np.searchsorted(self.frames, frames), len(self.frames) - 1)]

    def on_screen(self, seconds: np.ndarray) -> np.ndarray:
        """Returns the ascending, distinct numbers of the frames that are shown at `seconds`.

        A frame that is damaged or outside the requested time range is replaced by the next frame
        that may be picked, or by the last such frame if none follows.
        """
        return np.unique(self.nearest(self.video.on_screen(seconds)))

    def candidates(self, at_least: int = 1) -> np.ndarray:
        """Returns the candidates' frame numbers, in ascending order.

        The sampling rate is doubled until there are at least `at_least` candidates, or until every
        undamaged frame in the requested time range is one.
        """
        fps = self._sampling.fps * self.rate
        while len(found := self._at_rate(fps)) < min(at_least, len(self.frames)):
            fps *= 2
        if len(found) > MAX_CANDIDATES:
            raise InputError(
                f"{len(found)} candidates exceed the limit of {MAX_CANDIDATES}; lower fps"
            )
        return found

    def _at_rate(self, fps: float) -> np.ndarray:
        """Returns ascending frame numbers taken `fps` times a second over the requested time range.

        Damaged frames are never among them.
        """
        native = self.video.stated_fps
        if self._sampling.stride or fps > 8 * native:
            step = max(1, int(native / fps + 1e-6))
            return np.unique(self.nearest(np.arange(0, self.frames[-1] + 1, step)))
        # Times are counted from the video's start, so that every range shares the cached frames.
        first, last = (math.ceil(bound * fps - 1e-6) for bound in (self.start, self.end))
        return self.on_screen(np.append(self.start, np.arange(first, last) / fps))

    def even_probes(self, count: int) -> np.ndarray:
        """Returns `count` ascending frame numbers, evenly spaced over the requested time range.

        There are fewer if some would coincide. Damaged frames are never among them.
        """
        if count >= len(self.frames):
            return self.frames
        return self.on_screen(np.linspace(self.times[0], self.times[-1], count))

    def extend_farthest(self, picked: np.ndarray, count: int) -> np.ndarray:
        """Returns the frame numbers `picked`, followed by further ones until there are `count`.

        Each added frame is the one farthest in time from all those chosen so far, among the
        undamaged frames in the requested time range. The result is shorter if those run out.
        """
        if len(picked) >= (count := min(count, len(self.frames))):
            return picked
        order = np.searchsorted(self.frames, picked).tolist()
        gap = np.full(len(self.times), np.inf)
        for rank in range(count):
            if rank == len(order):
                order.append(int(gap.argmax()))
            gap = np.minimum(gap, np.abs(self.times - self.times[order[rank]]))
            gap[order[rank]] = -1
        return self.frames[order]
