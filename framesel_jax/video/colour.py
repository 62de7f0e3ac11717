"""Converts a decoded frame to the upright RGB image that a video player would show."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import av
import av.filter
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from framesel_jax.support.errors import VideoError
from framesel_jax.video import tone
from framesel_jax.video.container import check_size
from framesel_jax.video.resize import fitted_size, letterboxed

# FFmpeg's codes for YUV colour matrices. MATRICES maps each code to the nearest one that every
# version of av can convert.
RGB, BT709, UNTAGGED, FCC, BT601, BT2020 = 0, 1, 2, 4, 6, 9
MATRICES = {BT709: BT709, FCC: FCC, 5: BT601, BT601: BT601, 7: 7, BT2020: BT2020, 10: BT2020}


class Canvas(NamedTuple):
    """The size, orientation and colour tags with which all of a video's frames are converted.

    Attributes:
      size: the (width, height) as stored, before rotation. If it changes, this is the largest.
      transposed: whether rows and columns are swapped, which happens before the flips.
      flips: the slicing steps, 1 or -1, along the rows and the columns that put a frame upright.
      pixel_aspect: a stored pixel's width divided by its height.
      curve: FFmpeg's code for the transfer curve.
      primaries: FFmpeg's code for the colour primaries.
    """

    size: tuple[int, int]
    transposed: bool
    flips: tuple[int, int]
    pixel_aspect: float
    curve: int
    primaries: int

    @classmethod
    def of(cls, name: object, frames: Sequence[Any], codec: Any, pixel_aspect: float) -> "Canvas":
        """Works out the size, orientation and colour tags for converting a video's frames to RGB.

        Args:
          name: what error messages call the video.
          frames: a few decoded PyAV frames, which must begin with the video's first frame.
          codec: the PyAV codec context that decoded them.
          pixel_aspect: a stored pixel's width divided by its height.
        """
        if codec.codec_tag in ("dvh1", "dvhe") and frames[0].colorspace not in MATRICES:
            raise VideoError(f"{name} is Dolby Vision profile 5, whose colours FFmpeg cannot read")
        size = max(((f.width, f.height) for f in frames), key=lambda size: size[0] * size[1])
        check_size(name, *size)
        a, b, c, d = 1, 0, 0, 1
        if (matrix := frames[0].side_data.get("DISPLAYMATRIX")) is not None:
            a, b, _, c, d = np.frombuffer(matrix, np.int32, 5).tolist()
        # The matrix takes (x, y) to (a x + c y, b x + d y).
        transposed = abs(b) > abs(a)
        down, across = (b, c) if transposed else (d, a)
        flips = (-1 if down < 0 else 1, -1 if across < 0 else 1)
        return cls(size, transposed, flips, pixel_aspect, codec.color_trc, codec.color_primaries)

    @property
    def mirrored(self) -> bool:
        """Whether the frames are stored as mirror images, so that no rotation puts them upright."""
        return (self.flips[0] != self.flips[1]) != self.transposed


class FrameConverter:
    """Converts one video's decoded PyAV frames to upright RGB arrays, as a player would show them.

    `canvas` gives the video's size, orientation and colour tags. A converter is not thread-safe, so
    each thread has its own.
    """

    def __init__(self, canvas: Canvas) -> None:
        self._canvas = canvas
        self._converter, self._shrinker = VideoReformatter(), VideoReformatter()
        self._field_filters: dict[tuple[int, int, str], Any] = {}

    def __call__(self, frame: Any) -> np.ndarray:
        """Returns the decoded PyAV `frame` as an upright uint8 RGB image [H, W, 3].

        All of a video's frames come out at the same size, even if they are stored at different
        ones.
        """
        canvas = self._canvas
        matrix = _matrix(frame, canvas)
        size = fitted_size((frame.width, frame.height), canvas.size)
        full_range = frame.color_range == ColorRange.JPEG or frame.format.name.startswith("yuvj")
        if frame.interlaced_frame:
            frame = self._one_field(frame)
        options: dict[str, Any] = {}
        if matrix != RGB:
            frame.colorspace = matrix
            # av 15 and 16 heed the source's tags only if the destination's differ from them.
            options["dst_colorspace"] = Colorspace.ITU709 if matrix == FCC else Colorspace.FCC
            full_range |= frame.format.name.startswith("gray") and not frame.color_range
            options["src_color_range"] = ColorRange.JPEG if full_range else ColorRange.MPEG
        image = self._converter.reformat(frame, *size, "rgb24", **options).to_ndarray()
        if tone.needs_mapping(canvas.curve, canvas.primaries):
            image = tone.to_bt709(image, canvas.curve, canvas.primaries)
        image = letterboxed(image, canvas.size)
        image = image.swapaxes(0, 1) if canvas.transposed else image
        return image[:: canvas.flips[0], :: canvas.flips[1]]

    def shrunk(self, frame: Any, side: int) -> np.ndarray:
        """Converts and shrinks `frame` to a uint8 thumbnail [side, side, 3] in one step.

        The thumbnail holds mean colours. It is not rotated or tone-mapped.
        """
        if (matrix := _matrix(frame, self._canvas)) != RGB:
            frame.colorspace = matrix
        small = self._shrinker.reformat(frame, side, side, "rgb24", interpolation="AREA")
        return small.to_ndarray()

    def _one_field(self, frame: Any) -> Any:
        """Deinterlaces `frame` by keeping every other line, so that it shows a single moment.

        Unlike a deinterlacer that blends over time, this needs no neighbouring frames.
        """
        key = (frame.width, frame.height, frame.format.name)
        if key not in self._field_filters:
            graph = self._field_filters[key] = av.filter.Graph()
            source = graph.add("buffer", "video_size={}x{}:pix_fmt={}:time_base=1".format(*key))
            graph.link_nodes(source, graph.add("field"), graph.add("buffersink")).configure()
        self._field_filters[key].push(frame)
        return self._field_filters[key].pull()


def is_plain(frame: Any, canvas: Canvas) -> bool:
    """Returns whether a naive conversion of the decoded `frame` to RGB gives the correct image.

    `canvas` holds the video's size, orientation and colour tags. The result is false if the frame
    is interlaced, mirrored, HDR or wide-gamut, if its size is not the video's, or if its colour
    matrix or range is not the one that FFmpeg assumes by default.
    """
    special = frame.interlaced_frame or canvas.mirrored
    special |= (frame.width, frame.height) != canvas.size
    special |= tone.needs_mapping(canvas.curve, canvas.primaries)
    ranged = frame.color_range == ColorRange.JPEG and not frame.format.name.startswith("yuvj")
    return not special and (_matrix(frame, canvas), ranged) in ((BT601, False), (RGB, ranged))


def _matrix(frame: Any, canvas: Canvas) -> int:
    """Returns FFmpeg's code for the colour matrix with which `frame` is converted to RGB.

    If the frame does not name one, it is guessed from the video's size and colour tags, which
    `canvas` holds.
    """
    if frame.format.is_rgb or frame.format.has_palette:
        return RGB
    if frame.colorspace in MATRICES:
        return MATRICES[frame.colorspace]
    if tone.needs_mapping(canvas.curve, canvas.primaries):
        return BT2020
    # Players take untagged HD as BT.709, and anything smaller as BT.601.
    return BT709 if max(canvas.size) >= 1280 or min(canvas.size) > 576 else BT601
