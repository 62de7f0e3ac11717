"""Listing the frames that a video really holds: their order, times, size and damage."""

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

# Containers whose stamps tell the order of the pictures. The others are decoded once to find it.
ORDERED = {"mov", "matroska", "mpegts", "flv"}
# Packets decoded to check that order, and keyframes decoded to find the largest picture.
CHECKED_PACKETS, SIZE_PROBES = 12, 6
# A last picture that stays this long is part of the duration.
HELD_SECONDS = 0.25
AUDIO_OUTLASTS_SECONDS = 1.0
# Bytes of FLV's own around each packet.
FLV_TAG_BYTES = 24
# Earlier builds of x264 wrote a dialect that only the first packet announces.
_OLD_X264 = re.compile(rb"x264 - core (\d\d?|1[0-4]\d|150)\b")


class FrameIndex(NamedTuple):
    """The N frames of a video, and its P packets.

    Attributes:
      times: [N] seconds since the first frame.
      packets: [N] the packet behind each frame.
      seconds: [P] each packet's time.
      keyframes: the packets at which decoding can start.
      counted: whether frames can be found only by counting from the start.
      duration: seconds until the last picture ends.
      ending: what the header promises beyond the last packet.
      faults: the packets that are known to be damaged.
      zero: the first frame's second on the file's own clock, if it has `one_clock`.
      has_text: whether there is a subtitle track.
      sound_tracks: the streams that hold sound, the main one first.
      plain: whether the file needs none of the corrections that version 1 of the cache lacked.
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
    """Reads every packet's header, and decodes as little as the container allows."""
    with containers.open_container(origin) as container:
        kind, track = containers.format_of(container), containers.main_track(origin, container)
        if kind in damage.STATE_DURATION:
            stated = (container.duration or 0) - max(0, container.start_time or 0)
            containers.check_duration(origin, stated / av.time_base)
        packets = read_packets(container, track)
        if not len(packets.sizes):
            raise VideoError(f"{origin} holds no video frames")
        ending = damage.ending(origin, container, track, packets)
        holes = damage.holes(packets, kind)
        clock = read_clock(packets, kind, float(track.guessed_rate or 25), holes)
        route, aspect = _route(track.index, packets, clock, kind), track.sample_aspect_ratio
        has_text, sound = bool(container.streams.subtitles), sound_tracks(container)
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
    keyframes = packets.keyframes.tolist()
    settings, current = set(keyframes[:1] or [0]), next(iter(packets.settings), b"")
    # Unless every keyframe brings its own, a change must be decoded on the way to later ones.
    for number, carried in zip(keyframes, packets.settings, strict=True):
        if carried and carried != current and not all(packets.settings):
            settings.add(number)
        current = carried or current
    if kind == "flv":  # New settings lie between the packets, where a seek would miss them.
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
    """The packets that are shown, in the order of their stamps; none if any lacks one."""
    if not len(packets.keyframes) or not np.isfinite(packets.pts).all():
        return np.zeros(0, np.int64)
    first = packets.keyframes[0]
    shown = (np.arange(len(clock.ticks)) >= first) & (clock.ticks >= clock.ticks[first])
    shown[packets.hidden] = False
    return np.flatnonzero(shown)[np.argsort(clock.ticks[shown], kind="stable")]


def _sample(
    decoder: PacketDecoder, packets: Packets, clock: Clock, order: np.ndarray, faults: set[int]
) -> list[Any]:
    """The first frame and some later ones; none if the stamps do not name the right pictures."""
    keyframes, codec = packets.keyframes, decoder.codec
    last = min(int(order[0]) + CHECKED_PACKETS, len(clock.ticks) - 1)
    opening = [each for each in decoder.decode(int(keyframes[0]), last) if each.frame is not None]
    damaged = min(faults, default=last + 1) <= last
    if not damaged and [each.number for each in opening] != order[order <= last].tolist():
        return []
    # With interlaced fields or VP8's hidden frames, a packet is not always a frame.
    if codec.name == "vp8" or any(each.frame.interlaced_frame for each in opening):
        return []
    # A codec that reorders pictures, under stamps that do not or cannot show it.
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
    """The packet behind each frame, a frame of each size, and the packets that failed."""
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
    if faults and threads > 1:  # Threads report a fault late.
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
    # A player keeps the last picture up while the sound goes on.
    audio = packets.other_ends.get("audio", 0) - packets.pts[order[0]] * packets.tick
    return float(audio if one_clock and audio > duration + AUDIO_OUTLASTS_SECONDS else duration)


def keyframe_before(index: FrameIndex, frames: np.ndarray) -> np.ndarray:
    """Which keyframe each frame is decoded from: one that is neither stored nor shown later."""
    packets = index.packets[frames]
    stored = np.searchsorted(index.keyframes, packets, "right") - 1
    leading = index.seconds[packets] < index.seconds[index.keyframes[stored]]
    return np.asarray(np.maximum(stored - leading, 0))
