"""Decoding a range of packets so that the pictures never depend on where decoding began.

Each packet's stamp is replaced by its number in the file, which names its picture even where the
real stamps repeat, restart or lie.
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

# Codecs in which dropping a picture that nothing refers to leaves all others exact.
SKIPPABLE = {"h264", "hevc"}


class Route(NamedTuple):
    """How to reach any of a track's P packets.

    Attributes:
      track: the stream's index in the container.
      sizes: [P] bytes.
      ticks: [P] on one running clock.
      targets: for each keyframe that a seek can find, its own (pts, dts).
      settings: packets that change how later ones decode, and must never be passed over.
    """

    track: int
    sizes: np.ndarray
    ticks: np.ndarray
    targets: dict[int, tuple[int, int]]
    settings: frozenset[int]


class Decoded(NamedTuple):
    """What came of the packet `number`: a `frame` or None, and whether it is `intact`."""

    number: int
    frame: Any
    intact: bool


class PacketDecoder:
    """One open container and codec, for one thread. Close it."""

    def __init__(
        self, origin: Origin, route: Route, threads: int, stop: threading.Event | None = None
    ) -> None:
        self._origin, self._route, self._threads = origin, route, threads
        self._stop = stop or threading.Event()
        self._closing = contextlib.ExitStack()
        self._restart()

    @property
    def settings(self) -> frozenset[int]:
        """The packets that change how later ones decode."""
        return self._route.settings

    def close(self) -> None:
        """Lets go of the file."""
        self._closing.close()

    def decode(
        self, first: int, last: int, wanted: Container[int] | None = None
    ) -> Generator[Decoded, None, None]:
        """Packets `first` to `last`, in display order. Only `wanted` ones are sure to come."""
        self._move_to(first)
        ticks, skipping = self._route.ticks, wanted is not None and self.codec.name in SKIPPABLE
        try:
            for number, packet in self._take(last):
                # What is shown before the first picture may refer to packets that were not read.
                if wanted is not None and ticks[number] < ticks[first]:
                    continue
                if skipping:
                    self.codec.skip_frame = "DEFAULT" if number in wanted else "NONREF"  # type: ignore[operator]
                yield from self._send(number, packet)
        finally:
            # On av 15 to 17, a threaded codec that is dropped at work can hang in PyAV's logging.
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
        if number < self._next:
            self._restart()
        if number in self._route.targets and number != self._next:
            self._pass_over(min(number, max(self._route.settings) + 1))
            if number != self._next and not self._seek(number):
                self._restart()
        self._pass_over(number)

    def _pass_over(self, end: int) -> None:
        """Reads up to the packet `end`, and decodes only those that hold settings."""
        for number, packet in self._take(end - 1):
            if number in self._route.settings:
                self._send(number, packet)
                self._drain(number)

    def _seek(self, number: int) -> bool:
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
        rest = self._send(number, None)
        self.codec.flush_buffers()
        self.codec.skip_frame = "DEFAULT"
        return rest
