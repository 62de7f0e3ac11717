"""Lists the frames that a video file really holds, with their order, times, size and damage."""

import contextlib
import re
from typing import Any, NamedTuple

import av
import numpy as np

from framesel_jax.support.errors import VideoError
from framesel_jax.video import container as containers
from framesel_jax.video import damage
from framesel_jax.video.clock import Clock, read_clock, spread_repeats
from framesel_jax.video.colour import Canvas, is_plain
from framesel_jax.video.container import Origin
from framesel_jax.video.decoding import Decoded, PacketDecoder, Route
from framesel_jax.video.packets import Packets, read_packets
from framesel_jax.video.tracks import sound_tracks

# In these containers, timestamps give the display order of the frames. A file in any other
# container is decoded once in full to find that order.
ORDERED = {"mov", "matroska", "mpegts", "flv"}
# How many packets are decoded to check that order, and how many keyframes to find the largest frame
# size.
CHECKED_PACKETS, SIZE_PROBES = 12, 6
# If the last frame stays on the screen this much longer than usual, the extra time counts towards
# the duration.
HELD_SECONDS = 0.25
AUDIO_OUTLASTS_SECONDS = 1.0
# The bytes that the FLV container adds around each packet.
FLV_TAG_BYTES = 24
# Streams from x264 up to build 150 need workarounds, which a decoder applies only if it has seen
# the version in the first packet.
_OLD_X264 = re.compile(rb"x264 - core (\d\d?|1[0-4]\d|150)\b")


class FrameIndex(NamedTuple):
    """The table of a video file's N frames and P packets, by which the reader finds any frame.

    A packet is the compressed data of one frame, as a rule. Packets are numbered in file order.

    Attributes:
      times: [N] each frame's time in seconds since the first frame.
      packets: [N] the number of the packet that holds each frame.
      seconds: [P] each packet's time in seconds since the first frame.
      keyframes: the numbers of the packets at which decoding can start.
      counted: whether a frame can be found only by decoding from the start and counting.
      duration: the time in seconds at which the last frame ends.
      ending: how much time the header promises beyond the last packet.
      faults: the numbers of the packets that are known to be damaged.
      plain: whether the file needs no special handling, such as deinterlacing or tone mapping. Only
        then may cache entries of format version 1, which assumes none, be used for it.
      route: what a decoder needs in order to reach any packet.
      canvas: the size, orientation and colour tags that all frames are converted with.
      stated_fps: the mean frame rate that the header gives, or 0.
      zero: the first frame's time in seconds on the file's clock.
      one_clock: whether the timestamps never restart, so that `zero` holds for the whole file.
      has_text: whether there is a subtitle track.
      sound_tracks: the indices of the audio streams, with the main one first.
    """

    times: np.ndarray
    packets: np.ndarray
    seconds: np.ndarray
    keyframes: np.ndarray
    counted: bool
    duration: float
    ending: damage.Ending
    faults: frozenset[int]
    plain: bool
    route: Route
    canvas: Canvas
    stated_fps: float
    zero: float
    one_clock: bool
    has_text: bool
    sound_tracks: list[int]


def index_frames(origin: Origin, threads: int) -> FrameIndex:
    """Returns a table of a video's frames, with their times, places in the file and known damage.

    `origin` is the video's path or bytes. The table is built from the packets' headers, with as
    little decoding as possible. `threads` is the number of codec threads for a video that has to be
    decoded in full.
    """
    with containers.open_container(origin) as container:
        kind = containers.format_of(container)
        track = containers.main_track(origin, container)
        if kind in damage.STATE_DURATION:
            stated = (container.duration or 0) - max(0, container.start_time or 0)
            containers.check_duration(origin, stated / av.time_base)
        packets = read_packets(container, track)
        if not len(packets.sizes):
            raise VideoError(f"{origin} holds no video frames")
        ending = damage.ending(origin, container, track, packets)
        holes = damage.holes(packets, kind)
        clock = read_clock(packets, kind, float(track.guessed_rate or 25), holes)
        route = _route(track.index, packets, clock, kind)
        aspect = track.sample_aspect_ratio
        has_text = bool(container.streams.subtitles)
        sound = sound_tracks(container)
        stated_fps = float(track.average_rate or 0)
        first_track = track.index == containers.video_tracks(container)[0].index
    faults = damage.known_faults(packets, clock, holes)
    if ending.missing:  # The last packet before the break may be incomplete.
        faults.add(len(packets.sizes) - 1)
    order = _order_by_stamps(packets, clock)
    with contextlib.closing(PacketDecoder(origin, route, 1)) as decoder:
        trusted = kind in ORDERED and len(order) > 0
        samples = _sample(decoder, packets, clock, order, faults) if trusted else []
        codec = decoder.codec
        counted = not samples
        if counted:
            order, samples, found = _decode_everything(origin, route, threads)
            faults |= found
        canvas = Canvas.of(origin, samples, codec, float(aspect or 1))
        plain = first_track and all(is_plain(frame, canvas) for frame in samples)
    plain &= not (faults or len(clock.restarts) or _OLD_X264.search(packets.first))
    plain &= len(route.settings) == 1 and not (counted and kind in ORDERED)

    seconds = (clock.ticks - clock.ticks[order].min()) * packets.tick
    times = spread_repeats(np.sort(seconds[order]))
    duration = _duration(times, seconds, order, packets, not len(clock.restarts))
    containers.check_duration(origin, times[-1])
    zero = float(np.nan_to_num(packets.pts[order[0]])) * packets.tick
    return FrameIndex(
        times=times,
        packets=order,
        seconds=seconds,
        keyframes=packets.keyframes,
        counted=counted,
        duration=duration + ending.held,
        ending=ending,
        faults=frozenset(faults),
        plain=plain,
        route=route,
        canvas=canvas,
        stated_fps=stated_fps,
        zero=zero,
        one_clock=not len(clock.restarts),
        has_text=has_text,
        sound_tracks=sound,
    )


def _route(track: int, packets: Packets, clock: Clock, kind: str) -> Route:
    """Returns what a decoder needs in order to reach any packet (compressed frame) of a video.

    That includes the keyframes that a seek can find, and the packets that must never be skipped
    because they carry new codec parameters.

    Args:
      track: the video stream's index in the container.
      packets: the headers of that stream's packets.
      clock: the packets' times, and where their timestamps restart.
      kind: FFmpeg's name for the file's format.
    """
    keyframes = packets.keyframes.tolist()
    settings = set(keyframes[:1] or [0])
    current = next(iter(packets.settings), b"")
    # Unless every keyframe carries parameter sets, a keyframe that changes them must be decoded on
    # the way to later ones.
    for number, carried in zip(keyframes, packets.settings, strict=True):
        if carried and carried != current and not all(packets.settings):
            settings.add(number)
        current = carried or current
    # In FLV, new codec parameters lie between the packets, where a seek would miss them.
    if kind == "flv":
        announced = packets.stray_bytes > FLV_TAG_BYTES * (1 + packets.between)
        settings.update(np.intersect1d(np.flatnonzero(announced), keyframes).tolist())
    pts = packets.pts[keyframes]
    dts = np.where(np.isfinite(packets.dts[keyframes]), packets.dts[keyframes], pts)
    seekable = kind in ORDERED and not len(clock.restarts) and np.isfinite(pts).all()
    targets = {}
    if seekable and (np.diff(pts) > 0).all():
        targets = {k: (int(p), int(d)) for k, p, d in zip(keyframes, pts, dts, strict=True)}
    return Route(track, packets.sizes, clock.ticks, targets, frozenset(settings))


def _order_by_stamps(packets: Packets, clock: Clock) -> np.ndarray:
    """Returns the numbers of the packets whose frames are displayed, sorted by their timestamps.

    `packets` holds the headers of a video track's packets (compressed frames), and `clock` their
    times. The result is empty if a packet lacks a timestamp, or if there is no keyframe.
    """
    if not len(packets.keyframes) or not np.isfinite(packets.pts).all():
        return np.zeros(0, np.int64)
    first = packets.keyframes[0]
    shown = (np.arange(len(clock.ticks)) >= first) & (clock.ticks >= clock.ticks[first])
    shown[packets.hidden] = False
    return np.flatnonzero(shown)[np.argsort(clock.ticks[shown], kind="stable")]


def _sample(
    decoder: PacketDecoder, packets: Packets, clock: Clock, order: np.ndarray, faults: set[int]
) -> list[Any]:
    """Decodes and returns a video's first frame and a few later keyframes, to find the frame sizes.

    It also checks that the first frames leave the decoder in the expected order, and returns an
    empty list if that order cannot be trusted.

    Args:
      decoder: an open decoder of the video track.
      packets: the headers of the track's packets (compressed frames).
      clock: the packets' times.
      order: the packets' numbers in the display order that their timestamps give.
      faults: the numbers of the packets that are known to be damaged.
    """
    keyframes, codec = packets.keyframes, decoder.codec
    last = min(int(order[0]) + CHECKED_PACKETS, len(clock.ticks) - 1)
    opening = [each for each in decoder.decode(int(keyframes[0]), last) if each.frame is not None]
    damaged = min(faults, default=last + 1) <= last
    if not damaged and [each.number for each in opening] != order[order <= last].tolist():
        return []
    # With interlaced fields or VP8's hidden frames, a packet is not always a frame.
    if codec.name == "vp8" or any(each.frame.interlaced_frame for each in opening):
        return []
    # The timestamps are no guide if the codec reorders frames, but they show no reordering or
    # repeat.
    doubtful = (np.diff(order) > 0).all() or not np.diff(clock.ticks[order]).all()
    if codec.has_b_frames and codec.name not in ("av1", "libdav1d", "vp9") and doubtful:
        return []
    if codec.name in ("h264", "hevc"):  # Only new parameter sets can change the size.
        changed = dict(zip(packets.settings, keyframes.tolist(), strict=True))
        later = sorted({*changed.values(), *decoder.settings, int(keyframes[-1])})
    else:
        later = keyframes.tolist()
    frames = [each.frame for each in opening[:1]]
    for number in np.unique(np.quantile(later, np.linspace(0, 1, SIZE_PROBES), method="nearest")):
        if number > last:
            frames += [e.frame for e in decoder.decode(int(number), int(number)) if e.intact]
    return frames


def _decode_everything(
    origin: Origin, route: Route, threads: int
) -> tuple[np.ndarray, list[Any], set[int]]:
    """Decodes the whole video, for a file whose timestamps do not give the order of its frames.

    Returns the packet number of each frame in display order, one sample frame of each size, and the
    numbers of the packets that failed to decode.

    Args:
      origin: the video's path or bytes.
      route: which track to decode, with the sizes and times of its packets (compressed frames).
      threads: the number of threads that the codec uses.
    """
    order: list[int] = []
    samples: dict[tuple[int, int, bool], Any] = {}
    faults: list[Decoded] = []
    with contextlib.closing(PacketDecoder(origin, route, threads)) as decoder:
        for each in decoder.decode(0, len(route.sizes) - 1):
            if not each.intact:
                faults.append(each._replace(frame=None))
            if (frame := each.frame) is not None:
                order.append(each.number)
                samples.setdefault((frame.width, frame.height, frame.interlaced_frame), frame)
    if faults and threads > 1:  # A threaded codec reports an error at a later packet.
        return _decode_everything(origin, route, 1)
    if not order:
        raise VideoError(f"{origin} has no frame that can be decoded")
    return np.array(order), list(samples.values()), {each.number for each in faults}


def _duration(
    times: np.ndarray, seconds: np.ndarray, order: np.ndarray, packets: Packets, one_clock: bool
) -> float:
    mean_step = times[-1] / (len(times) - 1) if times[-1] > 0 else 1.0
    duration = len(times) * mean_step
    stated = (seconds[order] + packets.durations[order] * packets.tick).max()
    if stated > duration + HELD_SECONDS:
        duration = stated
    # A player keeps the last frame on the screen while the audio goes on.
    audio = packets.other_ends.get("audio", 0) - packets.pts[order[0]] * packets.tick
    return float(audio if one_clock and audio > duration + AUDIO_OUTLASTS_SECONDS else duration)


def keyframe_before(index: FrameIndex, frames: np.ndarray) -> np.ndarray:
    """Returns, for each frame number in `frames`, the codec keyframe at which its decoding starts.

    That is the last keyframe that is neither stored nor displayed after the frame. It is given as a
    position in `index.keyframes`, where `index` is the video's table of frames.
    """
    packets = index.packets[frames]
    stored = np.searchsorted(index.keyframes, packets, "right") - 1
    leading = index.seconds[packets] < index.seconds[index.keyframes[stored]]
    return np.asarray(np.maximum(stored - leading, 0))
