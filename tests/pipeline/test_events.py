"""Whatever is plainly on screen for two seconds is encoded by the default sampling."""

import numpy as np
import pytest

import framesel_jax as fs
from tests.helpers import GALLERY, write_video

RATE, SECONDS, UP = 5, 160, (71.2, 73.3)
RANDOM = np.random.default_rng(0)
STILL = fs.Video(GALLERY).read([50])[0, :180, :320].mean(axis=2, keepdims=True).repeat(3, 2)
WIDE = RANDOM.integers(40, 200, (15, 300, 1)).repeat(12, 0).repeat(12, 1).repeat(3, 2)


class Magenta:
    def score(self, images, queries):
        red, green, blue = np.float32(images[:, 60:63, 150:153]).mean(axis=(1, 2)).T
        return [(red + blue) / 2 - green]


def footage(side, busy=False, gain=1.0, noise=0, corner=False):
    for number in range(RATE * SECONDS):
        frame = np.float32(WIDE[:, 3 * number : 3 * number + 320] if busy else STILL)
        if corner:  # Something else keeps moving, over too much of the picture for an inset.
            frame[:, :110] = WIDE[:, 3 * number : 3 * number + 110]
        if UP[0] <= number / RATE < UP[1]:
            frame[60 : 60 + side, 150 : 150 + side] = (255, 0, 255)
        grain = noise * RANDOM.standard_normal((*frame.shape[:2], 1), np.float32) if noise else 0
        yield np.uint8(np.clip(gain * frame + grain, 0, 255))


@pytest.mark.parametrize(
    "kind",
    [
        {"side": 100},
        {"side": 4},
        {"side": 20, "noise": 5},
        {"side": 50, "gain": 0.06},
        {"side": 100, "busy": True},
        {"side": 20, "corner": True},
    ],
    ids=str,
)
def test_a_box_is_seen(kind, tmp_path):
    path = write_video(tmp_path / "a.mp4", footage(**kind), RATE)
    found = fs.select_frames(path, "a box", 1, "topk", Magenta())
    assert UP[0] <= found.times.item() < UP[1]
    assert found.frames_encoded <= SECONDS / 3


@pytest.mark.parametrize("place", ["over a pan", "in an inset", "at night, with a lamp"])
def test_a_photograph_is_seen(place):
    photo = fs.Video(GALLERY).read([450])[0, ::4, ::4][:52, :76]
    smooth = np.tile(np.uint8(STILL), (1, 5, 1))
    frames = np.stack([smooth[:, 6 * n : 6 * n + 320] for n in range(SECONDS)])
    if place != "over a pan":
        inset, frames = frames[:, :60, :100].copy(), np.tile(np.uint8(STILL), (SECONDS, 1, 1, 1))
        if place == "in an inset":
            frames[:, 115:175, 215:315] = inset
    frames[71:73, 119:171, 228:304] = photo
    if place == "at night, with a lamp":
        frames //= 20
        frames[:, 10:20, 10:20] = 255
    frames[:, 60:63, 150:153] = 0
    frames[71:73, 60:63, 150:153, 0] = 1  # Too slight for the scan, but it tells the scorer.
    assert fs.select_frames(frames, "a", 1, "topk", Magenta()).indices.item() in (71, 72)


def test_a_slide_that_comes_back_in_a_tiny_packet_is_seen(tmp_path):
    slides = [np.uint8(STILL), next(f for n, f in enumerate(footage(100)) if n == 72 * RATE)]
    frames = (slides[n % 40 in range(20, 23)] for n in range(200))
    path = write_video(tmp_path / "a.webm", frames, 1, codec="libvpx-vp9", keyframes=500)
    timeline = fs.select_frames(path, "a box", 1, "topk", Magenta()).timeline
    assert np.flatnonzero(timeline.scores > 0.5).tolist() == [
        n for n in range(200) if 20 <= n % 40 < 23
    ]


def test_every_shot_gets_a_frame_even_past_the_share():
    shots = RANDOM.integers(0, 256, (60, 6, 12, 3), np.uint8).repeat(24, 1).repeat(24, 2)
    frames = np.stack([shot[:, 2 * n : 200 + 2 * n] for shot in shots for n in range(3)])
    timeline = fs.select_frames(frames, "a", 1, "topk", Magenta()).timeline
    assert (timeline.channels["borrowed"].reshape(60, 3).min(axis=1) == 0).all()


def test_with_no_query_dissolves_give_the_stills():
    stills = np.float32(fs.Video(GALLERY).read([50, 250, 450, 650]))
    place = np.interp(np.arange(92), [0, 14, 26, 40, 52, 66, 78, 92], [0, 0, 1, 1, 2, 2, 3, 3])
    shares = np.maximum(1 - np.abs(place[:, None] - np.arange(4)), 0)
    found = fs.select_frames(np.uint8(np.einsum("ns,shwc->nhwc", shares, stills)), budget=4)
    assert place[found.indices].tolist() == [0, 1, 2, 3]
