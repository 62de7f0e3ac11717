"""Reads a video file's audio tracks and its text subtitle tracks."""

import contextlib
from collections.abc import Iterator
from typing import Any

import av
import numpy as np

from framesel_jax.video.container import Origin, open_container
from framesel_jax.video.packets import each_packet

SAMPLE_RATE = 16_000
# Audio that is further than this from its timestamp is moved there. Nearer audio simply follows the
# previous block.
DRIFT_SECONDS = 0.25
# An Event is a subtitle's start and length in seconds, its speaker (the ASS Name field) and its ASS
# text. A TextTrack is a track's language and its events.
Event = tuple[float, float, str, str]
TextTrack = tuple[str, list[Event]]


def text_tracks(origin: Origin, zero: float) -> list[TextTrack]:
    """Returns the language and the subtitles of each track in a video that holds them as text.

    `origin` is the video's path or bytes. Tracks of bitmap subtitles are left out. A subtitle is
    (start, length, speaker, text), with times in seconds. Start times count from `zero`, which is
    the first frame's time in seconds by the file's own timestamps.
    """
    with open_container(origin) as container:
        tracks = [track for track in container.streams.subtitles if track.codec_context]
        tracks = [track for track in tracks if track.codec_context.codec.text_sub]
        events: dict[int, list[Event]] = {track.index: [] for track in tracks}
        for packet in each_packet(container, *tracks) if tracks else ():
            start = float((packet.pts or 0) * packet.time_base)
            length = float((packet.duration or 0) * packet.time_base)
            with contextlib.suppress(av.FFmpegError):
                for each in packet.decode():
                    # Eight fields come before an event's text, and the fourth is its speaker.
                    *fields, text = each.ass.decode(errors="replace").split(",", 8)
                    name = "".join(fields[3:4]).strip()
                    events[packet.stream_index].append((start - zero, length, name, text))
        return [(track.language or "", events[track.index]) for track in tracks]


def sound_tracks(container: Any) -> list[int]:
    """Returns the indices of the audio streams that can be decoded, with the main one first."""
    main = container.streams.best("audio")
    tracks = sorted(container.streams.audio, key=lambda track: track is not main)
    return [track.index for track in tracks if track.codec_context]


def sound(origin: Origin, number: int, zero: float, one_clock: bool) -> Iterator[np.ndarray]:
    """Yields one audio track of a video as consecutive float32 arrays [channels, n] at 16 kHz.

    To keep the sound in step with the frames, gaps are filled with silence and overlaps are cut.

    Args:
      origin: the video's path or bytes.
      number: the audio stream's index in the file.
      zero: the time at which the samples start, in seconds by the file's own timestamps.
      one_clock: whether the file's timestamps never restart. If they do restart, only the start of
        the audio is aligned.
    """
    silence = np.zeros((1, int(DRIFT_SECONDS * SAMPLE_RATE)), np.float32)
    with open_container(origin) as container:
        written = 0
        for frame, samples in _resampled(container, container.streams[number]):
            ahead = 0.0 if frame.time is None else frame.time - zero - written / SAMPLE_RATE
            if abs(ahead) > DRIFT_SECONDS and (one_clock or not written):
                samples = samples[:, max(0, round(-ahead * SAMPLE_RATE)) :]
                for _ in range(int(ahead / DRIFT_SECONDS)):
                    yield silence
                    written += silence.size
            written += samples.shape[1]
            yield samples


def _resampled(container: Any, track: Any) -> Iterator[tuple[Any, np.ndarray]]:
    """Yields each decoded audio frame with its float32 samples [channels, n] at 16 kHz."""
    # A broadcast can change its channel layout midway, so each format has a resampler.
    resamplers: dict[tuple[Any, ...], av.AudioResampler] = {}
    for packet in each_packet(container, track):
        with contextlib.suppress(av.FFmpegError):  # A bad packet becomes silence.
            for frame in packet.decode():
                if (form := (frame.format.name, frame.layout.name, frame.rate)) not in resamplers:
                    resamplers[form] = av.AudioResampler("flt", rate=SAMPLE_RATE)
                for each in resamplers[form].resample(frame):
                    yield frame, each.to_ndarray().reshape(each.samples, -1).T
