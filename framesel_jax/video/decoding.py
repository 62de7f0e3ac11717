"""Decodes a range of packets so that the frames never depend on where decoding began.

Each packet's timestamp is replaced by its number in the file. That number identifies the decoded
frame even where the real timestamps repeat, restart or are wrong.
"""

import contextlib
import itertools
import threading
from collections.abc import Container, Generator, Iterator
from typing import Any, NamedTuple

import av
import numpy as np

from framesel_jax.support.errors import VideoError
from framesel_jax.video.container import Origin, open_container
from framesel_jax.video.packets import each_packet

# In these codecs, skipping a frame that no other frame refers to leaves all the others exact.
SKIPPABLE = {"h264", "hevc"}


class Route(NamedTuple):
    """What a decoder needs in order to reach any of a video track's P packets (compressed frames).

    Attributes:
      track: the stream's index in the container.
      sizes: [P] each packet's size in bytes.
      ticks: [P] each packet's time in the track's timestamp units, on one continuous clock.
      targets: the display and decoding timestamps (pts, dts) in the file of each keyframe that a
        seek can find, by packet number.
      settings: the numbers of the packets that carry new codec parameters. Later packets depend on
        them, so they must never be skipped.
    """

    track: int
    sizes: np.ndarray
    ticks: np.ndarray
    targets: dict[int, tuple[int, int]]
    settings: frozenset[int]


class Decoded(NamedTuple):
    """The result of decoding one packet.

    Attributes:
      number: the packet's position in the track.
      frame: the PyAV frame, or None if decoding failed.
      intact: whether the frame was decoded with no sign of corruption.
    """

    number: int
    frame: Any
    intact: bool


class PacketDecoder:
    """Decodes any range of a video track's packets (compressed frames), seeking where it can.

    It keeps the file open, so it must be closed. Use it on one thread only.

    Args:
      origin: the video's path or bytes.
      route: which track to decode, with its packets' sizes and times and where a seek can land.
      threads: the number of threads that the codec uses internally.
      stop: an event that ends the reading of packets early once it is set.
    """

    def __init__(
        self, origin: Origin, route: Route, threads: int, stop: threading.Event | None = None
    ) -> None:
        self._origin, self._route, self._threads = origin, route, threads
        self._stop = stop or threading.Event()
        self._closing = contextlib.ExitStack()
        self._restart()

    @property
    def settings(self) -> frozenset[int]:
        """The numbers of the packets that carry new codec parameters, which later ones need."""
        return self._route.settings

    def close(self) -> None:
        """Closes the video file that this decoder holds open."""
        self._closing.close()

    def decode(
        self, first: int, last: int, wanted: Container[int] | None = None
    ) -> Generator[Decoded, None, None]:
        """Decodes the packets numbered `first` to `last` inclusive, and yields their frames.

        The frames come in display order, each with its packet's number and whether it is intact. If
        `wanted` is given, it holds the numbers of the packets whose frames are needed, and the
        frames of the others may be skipped.
        """
        self._move_to(first)
        ticks = self._route.ticks
        skipping = wanted is not None and self.codec.name in SKIPPABLE
        try:
            for number, packet in self._take(last):
                # A frame that is displayed before the first one may refer to packets that were not
                # read.
                if wanted is not None and ticks[number] < ticks[first]:
                    continue
                if skipping:
                    self.codec.skip_frame = "DEFAULT" if number in wanted else "NONREF"  # type: ignore[operator]
                yield from self._send(number, packet)
        finally:
            # Always drain: on av 15 to 17, a threaded codec that is freed while it is still
            # decoding can hang in PyAV's logging.
            rest = self._drain(last)
        yield from rest

    def _restart(self) -> None:
        self._closing.close()
        self._container = self._closing.enter_context(open_container(self._origin))
        self._track = self._container.streams[self._route.track]
        self.codec = self._track.codec_context
        self.codec.thread_type, self.codec.thread_count = "AUTO", self._threads
        self._packets, self._next = each_packet(self._container, self._track), 0

    def _move_to(self, number: int) -> None:
        """Makes the packet `number` the next to be read, by seeking if possible."""
        if number < self._next:
            self._restart()
        if number in self._route.targets and number != self._next:
            self._pass_over(min(number, max(self._route.settings) + 1))
            if number != self._next and not self._seek(number):
                self._restart()
        self._pass_over(number)

    def _pass_over(self, end: int) -> None:
        """Reads on through the video track until the packet numbered `end` is the next to be read.

        Of the packets on the way, it decodes only those that carry codec parameters, which later
        packets need.
        """
        for number, packet in self._take(end - 1):
            if number in self._route.settings:
                self._send(number, packet)
                self._drain(number)

    def _seek(self, number: int) -> bool:
        """Seeks to the keyframe with this packet `number`, and returns whether it was found."""
        pts, dts = self._route.targets[number]
        with contextlib.suppress(av.FFmpegError):
            self._container.seek(dts, stream=self._track)  # Seeking to the pts lands late.
            packets = each_packet(self._container, self._track)
            for packet in packets:
                if packet.pts == pts and packet.size == self._route.sizes[number]:
                    self._packets, self._next = itertools.chain([packet], packets), number
                    return True
                if packet.dts is not None and packet.dts > pts:
                    break
        return False

    def _take(self, last: int) -> Iterator[tuple[int, Any]]:
        """Yields (number, packet) for the track's next packets, up to the number `last` inclusive.

        Each packet's display timestamp is overwritten with its number, so that the decoded frame
        can be traced to its packet.
        """
        while self._next <= last and not self._stop.is_set():
            packet, number = next(self._packets, None), self._next
            if packet is None:
                raise VideoError(f"{self._origin} cannot be read past its packet {number}")
            self._next += 1
            packet.pts = number
            yield number, packet

    def _send(self, number: int, packet: Any) -> list[Decoded]:
        try:
            frames = self.codec.decode(packet)
        except av.FFmpegError:
            return [Decoded(number, None, False)]
        return [Decoded(number if f.pts is None else f.pts, f, not f.is_corrupt) for f in frames]

    def _drain(self, number: int) -> list[Decoded]:
        """Returns the decoded frames that the codec still buffers, and resets the codec.

        `number` is the packet number to report for a failure, or for a frame that carries none.
        """
        rest = self._send(number, None)
        self.codec.flush_buffers()
        self.codec.skip_frame = "DEFAULT"
        return rest
