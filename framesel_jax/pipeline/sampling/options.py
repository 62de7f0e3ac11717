"""`Sampling`: the settings for sampling. It imports nothing heavy, so that --help is fast."""

import dataclasses
import math
import numbers

from framesel_jax.support.clock import parse_seconds
from framesel_jax.support.errors import InputError

# A video is short below the first duration and long from the second, in seconds.
DURATION_LIMITS = (180, 1200)


@dataclasses.dataclass(frozen=True)
class Sampling:
    """How candidates are laid out, and how many of them are encoded.

    Attributes:
      mode: dense encodes every candidate, adaptive lowers the rate for longer videos, and sparse
        encodes only a share. auto encodes each held picture once and a share of the rest.
      fps: candidates a second.
      rates: adaptive mode's multiples of fps for short, medium and long videos.
      share: the fraction of the candidates that sparse mode encodes for one question. In auto
        mode, it is the least fraction that is encoded where the picture keeps changing.
      stride: take every int(native rate / fps)-th frame, as the WFS-SB authors do.
      start: pick only from here on, in seconds or as 1:30.
      end: pick only before this time.
    """

    mode: str = "auto"
    fps: float = 1.0
    rates: tuple[float, ...] = (1.0, 0.5, 0.25)
    share: float = 0.25
    stride: bool = False
    start: float | None = None
    end: float | None = None

    def __post_init__(self) -> None:
        if not 0 < self.fps < math.inf:
            raise InputError(f"fps must be above 0, got {self.fps}")
        rates = self.rates if isinstance(self.rates, tuple | list) else ()
        if len(rates) != 3 or not all(
            isinstance(r, numbers.Real) and 0 < r < math.inf for r in rates
        ):
            raise InputError(f"rates must be three numbers above 0, got {self.rates}")
        if not 0 < self.share <= 1:
            raise InputError(f"share must be above 0 and at most 1, got {self.share}")
        for name in ("start", "end"):
            if (given := getattr(self, name)) is not None:
                object.__setattr__(self, name, parse_seconds(given))
        if (self.start or 0) < 0 or (self.end is not None and self.end <= (self.start or 0)):
            raise InputError(
                f"start must be from 0 and before end, got {self.start} and {self.end}"
            )
