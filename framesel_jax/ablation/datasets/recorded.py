"""`Recorded`: the frames that were picked for one question."""

from typing import NamedTuple


class Recorded(NamedTuple):
    """The frames that a keyframe file records for one question.

    Each attribute has one entry for each frame, or is empty if the file does not give it.

    Attributes:
      indices: the frame numbers, in ascending order.
      times: the frames' times, in seconds.
      words: the text that is shown after each frame, such as what is said there.
      scales: each frame's width and height, as a fraction of the video's full size.
      shares: like `scales`, but as a fraction of the size at which other settings' frames are
        shown.
    """

    indices: tuple[int, ...]
    times: tuple[float, ...]
    words: tuple[str, ...]
    scales: tuple[float, ...]
    shares: tuple[float, ...] = ()
