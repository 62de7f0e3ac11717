"""The interface that every source of frames implements."""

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
    """A decoded video frame whose conversion to RGB is put off until an image is asked for.

    Args:
      full: a function that returns the full-size uint8 image [H, W, 3]. It is called at most once.
      shrunk: an optional function that takes a side in pixels, and returns a square thumbnail of
        that size faster than shrinking the full image would.
    """

    def __init__(
        self, full: Callable[[], np.ndarray], shrunk: Callable[[int], np.ndarray] | None = None
    ) -> None:
        self._full, self._shrunk = functools.cache(full), shrunk

    def at(self, resize: Transform | None) -> Any:
        """Returns the result of the function `resize` on this frame's uint8 RGB image [H, W, 3].

        If `resize` is None, it returns the full-size image itself.
        """
        if isinstance(resize, Shrink) and self._shrunk:
            return self._shrunk(resize.size)
        return resize(self._full()) if resize else self._full()


class VideoSource:
    """The base class of all video readers. Frames are numbered from 0 in display order.

    A subclass sets `times`, `width` and `height`, and defines `decode`.

    Attributes:
      path: the video's file or folder, if it has one.
      times: [N] each frame's time in seconds since the first frame, as float64.
      width: the width in pixels of a decoded frame, after rotation.
      height: the height in pixels of a decoded frame, after rotation.
      pixel_aspect: the width of a pixel divided by its height.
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
        """The mean number of frames per second."""
        return float((len(self) - 1) / self.times[-1]) if self.times[-1] > 0 else 1.0

    @property
    def stated_fps(self) -> float:
        """The frame rate that the file's header states, or the measured mean rate if there is none.

        The two can differ a little, because a file's timestamps are rounded.
        """
        return self.fps

    @property
    def duration(self) -> float:
        """The time in seconds at which the last frame ends."""
        return len(self) / self.fps

    @property
    def lost(self) -> list[tuple[float, float]]:
        """The spans that are known to be damaged, as ascending (start, end) in seconds.

        Reading frames may reveal more of them.
        """
        return []

    def spoilt(self) -> np.ndarray:
        """Returns a boolean mask [N] that is true for the video's frames known to be damaged."""
        return np.asarray(np.searchsorted(np.ravel(self.lost), self.times + 1e-9) % 2 == 1)

    def verify(self, indices: np.ndarray) -> None:
        """Raises `DamagedFrame` if one of the frames `indices` is damaged.

        By default it does nothing, which suits a source that cannot be damaged.
        """

    def decode(self, indices: np.ndarray) -> Iterable[np.ndarray]:
        """Yields a uint8 RGB image [H, W, 3] for each of the ascending frame numbers `indices`."""
        raise InputError(f"the source {type(self).__name__} must define decode(indices)")

    def content_key(self) -> str | None:
        """Returns the cache key that identifies this source's pixels, or None for no caching."""
        return None

    def text_tracks(self) -> list[tuple[str, list[tuple[float, float, str, str]]]]:
        """Returns the language and the events of each embedded subtitle track.

        An event is (start, length, speaker, text), with times in seconds.
        """
        return []

    def sound_tracks(self) -> list[Iterator[np.ndarray]]:
        """Returns one iterator per audio track, over its samples from the first frame's time on.

        Each iterator yields consecutive float32 arrays [audio channels, samples] at 16 kHz.
        """
        return []

    def decode_cost(self, frames: np.ndarray) -> float:
        """Estimates the cost of reading the ascending frame numbers `frames`, in decodes per frame.

        It is the mean number of frames that must be decoded to obtain each one, since a codec often
        has to decode earlier frames first. It is infinite if the source does not know.
        """
        return np.inf

    def on_screen(self, seconds: np.ndarray) -> np.ndarray:
        """Returns the number of the frame that is being displayed at each of `seconds`."""
        return np.maximum(np.searchsorted(self.times, seconds + 1e-6, side="right") - 1, 0)

    def read(self, indices: Iterable[int]) -> np.ndarray:
        """Returns the frames `indices` as uint8 RGB [n, H, W, 3], in the order given."""
        wanted = self._checked(indices)
        images = np.empty((len(wanted), self.height, self.width, 3), np.uint8)
        for index, image in self.stream(wanted):
            images[wanted == index] = image
        return images

    def stream(
        self, indices: Iterable[int], transform: Transform = np.asarray
    ) -> Generator[tuple[int, Any], None, None]:
        """Decodes the frames numbered `indices`, and yields (number, `transform`(image)) for each.

        Each frame comes once, in ascending order, and its image is uint8 RGB [H, W, 3]. Decoding
        and `transform` run on background threads, a limited number of frames ahead.
        """
        return self.stream_each(indices, lambda index, picture: picture.at(transform))

    def stream_each(
        self, indices: Iterable[int], transform: Callable[[int, DecodedFrame], Any]
    ) -> Generator[tuple[int, Any], None, None]:
        """Decodes the frames numbered `indices`, and yields (number, `transform`(number, frame)).

        Each frame comes once, in ascending order. `transform` gets it as a `DecodedFrame`, from
        which it can take an RGB image at any size. Decoding and `transform` run on background
        threads, a limited number of frames ahead.
        """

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
        """Divides the ascending frame numbers `wanted` into groups that decode independently.

        Returns the groups, and the number of threads that should decode them.
        """
        return [wanted], 1

    def _decode(
        self, runs: Sequence[np.ndarray], stop: threading.Event
    ) -> Iterator[np.ndarray | DecodedFrame]:
        """Yields the decoded frames for `runs`, the arrays of frame numbers given to one thread.

        The event `stop` is set once no more frames are wanted, and a slow subclass should then end
        early.
        """
        for run in runs:
            yield from self.decode(run)
