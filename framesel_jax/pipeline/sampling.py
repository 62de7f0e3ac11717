"""Which frames of a video are candidates."""

import dataclasses
import math

import numpy as np

from framesel_jax.errors import MAX_CANDIDATES, InputError, check_choice
from framesel_jax.pipeline.window import Window
from framesel_jax.storage.cells import parse_seconds
from framesel_jax.video.source import VideoSource

MODES = ("auto", "dense", "adaptive", "sparse")
# A video is short below the first duration and long from the second, in seconds.
DURATION_LIMITS = (180, 1200)


@dataclasses.dataclass(frozen=True)
class Sampling:
    """How candidates are laid out, and how many of them are encoded.

    Attributes:
      mode: "dense" encodes every candidate, "adaptive" lowers the rate for longer videos, and
        "sparse" encodes only a `share`. "auto" encodes each held picture once and a
        `share` of the rest, whatever the question; or lets a method such as MEC probe.
      fps: candidates a second.
      rates: adaptive mode's multiples of `fps` for short, medium and long videos.
      share: the most that is encoded for one question, in sparse mode, or of busy footage.
      stride: take every int(native rate / fps)-th frame, as the WFS-SB authors do.
      start: the second from which frames may be picked.
      end: the second before which they must lie.
    """

    mode: str = "auto"
    fps: float = 1.0
    rates: tuple[float, ...] = (1.0, 0.5, 0.25)
    share: float = 0.25
    stride: bool = False
    start: float | None = None
    end: float | None = None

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
        for name in ("start", "end"):
            if (given := getattr(self, name)) is not None:
                vars(self)[name] = parse_seconds(given)
        if (self.start or 0) < 0 or (self.end is not None and self.end <= (self.start or 0)):
            raise InputError(
                f"start must be from 0 and before end, got {self.start} and {self.end}"
            )

    def window(self, video: VideoSource) -> Window:
        """The frames of `video` that may be picked."""
        return Window(video, self.start, self.end)

    def candidates(self, video: VideoSource, at_least: int = 1) -> np.ndarray:
        """Ascending frame numbers. The rate doubles until there are `at_least` that many."""
        fps, window = self.fps, self.window(video)
        if self.mode == "adaptive":
            fps *= self.rates[np.searchsorted(DURATION_LIMITS, window.duration, "right")]
        while len(found := self._at_rate(window, fps)) < min(at_least, len(window.frames)):
            fps *= 2
        if len(found) > MAX_CANDIDATES:
            raise InputError(
                f"{len(found)} candidates exceed the limit of {MAX_CANDIDATES}; lower fps"
            )
        return found

    def cheap_candidates(self, video: VideoSource, at_least: int = 1) -> np.ndarray:
        """The candidates, each moved beside a keyframe if one lies within half a step."""
        exact = self.candidates(video, at_least)
        moved = exact if self.stride else video.cheapest(exact, 0.5 / self.fps)
        moved = np.where(self.window(video).usable(moved), moved, exact)
        return moved if (np.diff(moved) > 0).all() else exact

    def _at_rate(self, window: Window, fps: float) -> np.ndarray:
        native = window.video.stated_fps
        if self.stride or fps > 8 * native:
            step = max(1, int(native / fps + 1e-6))
            return np.unique(window.nearest(np.arange(0, window.frames[-1] + 1, step)))
        # The same moments whatever the range, so that the cache serves every range.
        first, last = (math.ceil(bound * fps - 1e-6) for bound in (window.start, window.end))
        return window.on_screen(np.append(window.start, np.arange(first, last) / fps))
