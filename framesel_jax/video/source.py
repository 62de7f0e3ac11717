"""What every source of frames offers."""

import functools
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from framesel_jax.support.errors import InputError, VideoError
from framesel_jax.video.ahead import decode_ahead
from framesel_jax.video.resize import Shrink

Transform = Callable[[np.ndarray], Any]


class DecodedFrame:
    """A decoded frame, converted only to the sizes that are asked for."""

    def __init__(
        self, full: Callable[[], np.ndarray], shrunk: Callable[[int], np.ndarray] | None = None
    ) -> None:
        self._full, self._shrunk = functools.cache(full), shrunk

    def at(self, resize: Transform | None) -> Any:
        """`resize` of the uint8 [H, W, 3] image, or the image itself."""
        if isinstance(resize, Shrink) and self._shrunk:
            return self._shrunk(resize.size)
        return resize(self._full()) if resize else self._full()


class VideoSource:
    """A video whose frame i is the i-th frame displayed.

    A subclass sets `times`, `width` and `height`, and defines `decode`.

    Attributes:
      path: the file, if there is one.
      times: [N] float64 seconds since the first frame.
      width: of a decoded frame, after rotation.
      height: of a decoded frame, after rotation.
      pixel_aspect: the width of a pixel over its height.
    """

    path: Path | None = None
    times: np.ndarray
    width: int
    height: int
    pixel_aspect: float = 1.0

    def __len__(self) -> int:
        return len(self.times)

    def __repr__(self) -> str:
        size = f"{len(self)} frames, {self.duration:.1f} s, {self.width}x{self.height}"
        return f"<{type(self).__name__} {self.path or ''}: {size}>"

    @property
    def fps(self) -> float:
        """The mean frame rate."""
        return float((len(self) - 1) / self.times[-1]) if self.times[-1] > 0 else 1.0

    @property
    def stated_fps(self) -> float:
        """The rate that the file's header gives, which rounded stamps can miss by a little."""
        return self.fps

    @property
    def duration(self) -> float:
        """Seconds until the last frame ends."""
        return len(self) / self.fps

    @property
    def lost(self) -> list[tuple[float, float]]:
        """Ascending (start, end) seconds that are known to be damaged. Reading may find more."""
        return []

    def spoilt(self) -> np.ndarray:
        """[N] bool: the frames that lie in a lost span."""
        return np.asarray(np.searchsorted(np.ravel(self.lost), self.times + 1e-9) % 2 == 1)

    def verify(self, indices: np.ndarray) -> None:
        """Raises `SpoiltFrame` unless these frames can be read, if the source can be damaged."""

    def decode(self, indices: np.ndarray) -> Iterable[np.ndarray]:
        """A uint8 [H, W, 3] RGB image for each of the ascending `indices`."""
        raise InputError(f"the source {type(self).__name__} must define decode(indices)")

    def content_key(self) -> str | None:
        """Text that identifies the pixels that this source gives, which turns caching on."""
        return None

    def text_tracks(self) -> list[tuple[str, list[tuple[float, float, str, str]]]]:
        """Each subtitle track's language, and its events' start, length, speaker and text."""
        return []

    def sound_tracks(self) -> list[Iterator[np.ndarray]]:
        """Each track's float32 blocks [channels, n] at 16 kHz, from the first frame on."""
        return []

    def decodes_for_each(self, frames: np.ndarray) -> float:
        """How many pictures must be decoded for each of the ascending `frames`, on average."""
        return np.inf

    def on_screen(self, seconds: np.ndarray) -> np.ndarray:
        """The frame being displayed at each of `seconds`."""
        return np.maximum(np.searchsorted(self.times, seconds + 1e-6, side="right") - 1, 0)

    def read(self, indices: Iterable[int]) -> np.ndarray:
        """uint8 [n, H, W, 3] RGB frames, in the order asked for."""
        wanted = self._checked(indices)
        images = np.empty((len(wanted), self.height, self.width, 3), np.uint8)
        for index, image in self.stream(wanted):
            images[wanted == index] = image
        return images

    def stream(
        self, indices: Iterable[int], transform: Transform = np.asarray
    ) -> Generator[tuple[int, Any], None, None]:
        """Yields (index, `transform`(image)) for the distinct `indices`, in ascending order.

        Decoding and `transform` run on background threads, a bounded way ahead.
        """
        return self.stream_each(indices, lambda index, picture: picture.at(transform))

    def stream_each(
        self, indices: Iterable[int], transform: Callable[[int, DecodedFrame], Any]
    ) -> Generator[tuple[int, Any], None, None]:
        """`stream`, with a `transform` of the frame's number and its `DecodedFrame`."""

        def checked(index: int, image: np.ndarray | DecodedFrame) -> Any:
            if isinstance(image, DecodedFrame):
                return transform(index, image)
            image = np.asarray(image)
            if image.dtype != np.uint8 or image.shape != (self.height, self.width, 3):
                raise VideoError(
                    f"{self!r} gave {image.dtype} {list(image.shape)} for frame {index}, not "
                    f"uint8 {[self.height, self.width, 3]}"
                )
            return transform(index, DecodedFrame(lambda: image))

        wanted = np.unique(self._checked(indices))
        if len(wanted):
            yield from decode_ahead(self._decode, *self._split(wanted), checked)

    def _checked(self, indices: Iterable[int]) -> np.ndarray:
        wanted = np.asarray(indices if hasattr(indices, "__array__") else list(indices))
        if wanted.ndim != 1 or (len(wanted) and wanted.dtype.kind not in "iu"):
            raise InputError("frame numbers must be a list of whole numbers")
        if len(outside := wanted[(wanted < 0) | (wanted >= len(self))]):
            raise InputError(f"there is no frame {outside[0]}: the video has {len(self)} frames")
        return wanted.astype(np.int64)

    def _split(self, wanted: np.ndarray) -> tuple[list[np.ndarray], int]:
        """Runs of `wanted` that decode independently, and how many threads to use."""
        return [wanted], 1

    def _decode(
        self, runs: Sequence[np.ndarray], stop: threading.Event
    ) -> Iterator[np.ndarray | DecodedFrame]:
        """One thread's share of the runs. A slow search should end once `stop` is set."""
        for run in runs:
            yield from self.decode(run)
