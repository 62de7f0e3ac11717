import shutil
import threading
import types
from fractions import Fraction

import numpy as np
import pytest

import framesel_jax as fs
from framesel_jax.support import errors
from framesel_jax.support.clock import time_code
from framesel_jax.video import clock, container, images
from framesel_jax.video.readers import open_video
from tests.helpers import GALLERY, scenes, write_video
from tests.make_clips import ffmpeg, read_index


def test_every_valid_clip_gives_the_right_count_times_and_pixels(clips):
    folder, expected = clips
    random = np.random.default_rng(0)
    for name, facts in expected.items():
        if facts["outcome"] == "ok":
            video = fs.Video(folder / name, threads=3)
            assert (len(video), video.width, video.height) == (
                facts["frames"],
                facts["width"],
                facts["height"],
            ), name
            np.testing.assert_allclose(
                video.times, facts["timestamps"], atol=facts.get("slack", 1.1e-3), err_msg=name
            )
            assert video.pixel_aspect == pytest.approx(float(Fraction(facts["sar"]))), name
            for indices in (np.arange(len(video)), *random.integers(0, len(video), (4, 9))):
                assert [read_index(frame) for frame in video.read(indices)] == indices.tolist(), (
                    name
                )


def test_every_broken_file_is_refused_with_its_cause(clips):
    folder, expected = clips
    causes = {"truncated": "truncated|cut short", "audio": "only audio", "empty": "is empty"}
    for name in [name for name, facts in expected.items() if facts["outcome"] == "error"]:
        cause = next(
            (text for start, text in causes.items() if name.startswith(start)), "is not a video"
        )
        with pytest.raises(errors.VideoError, match=cause):
            fs.Video(folder / name)
    for path, cause in ((folder / "absent.mp4", "does not exist"), (folder, "not a file")):
        with pytest.raises(errors.VideoError, match=cause):
            fs.Video(path)


def test_frame_numbers_equal_decords(clips):
    decord = pytest.importorskip("decord")
    for name in (
        "h264_bframes.mp4",
        "h264.mkv",
        "vp9.webm",
        "variable_rate.mp4",
        "rotate_90.mp4",
        "mpeg4.avi",
    ):
        path, indices = clips[0] / name, [0, 249, 77, 130]
        ours = fs.Video(path)
        for theirs in (open_video(path, "decord"), open_video(decord.VideoReader(str(path)))):
            np.testing.assert_allclose(theirs.times, ours.times, atol=1e-3)
            assert [read_index(frame) for frame in theirs.read(indices)] == indices
        assert theirs.content_key() is None
    with pytest.raises(errors.VideoError, match="use the default decoder"):
        open_video(clips[0] / "av1.mp4", "decord")


@pytest.mark.parametrize("tags", ["bt709:out_range=tv", "bt601:out_range=pc"])
def test_colours_follow_the_streams_matrix_and_range(clips, tmp_path, tags):
    matrix = "-colorspace bt709" if "709" in tags else "-colorspace smpte170m -color_range pc"
    source = "-f lavfi -i color=0xC83214:size=64x64:duration=1,format=rgb24"
    ffmpeg(
        source, f"-vf scale=out_color_matrix={tags} -pix_fmt yuv420p", matrix, tmp_path / "red.mp4"
    )
    np.testing.assert_allclose(
        fs.Video(tmp_path / "red.mp4").read([0])[0, 9, 9], [200, 50, 20], atol=4
    )


def test_exported_images_have_square_pixels(clips):
    video = fs.Video(clips[0] / "non_square_pixels.mp4")
    assert next(images.displayed(video, [3])).size == (213, 120)
    assert next(images.displayed(video, [3], max_side=71)).size == (71, 40)


def test_leaving_a_stream_early_stops_its_threads():
    before = threading.active_count()
    stream = fs.Video(GALLERY, threads=4).stream(range(1200))
    assert next(stream)[0] == 0
    stream.close()
    assert threading.active_count() <= before


def test_bad_frame_numbers_and_a_replaced_file(tmp_path):
    video = fs.Video(shutil.copy(GALLERY, tmp_path))
    assert video.read([]).shape == (0, 270, 480, 3)
    for indices, cause in (
        ([1200], "no frame 1200"),
        ([-1], "no frame -1"),
        ([0.5], "whole numbers"),
    ):
        with pytest.raises(fs.FrameselError, match=cause):
            video.read(indices)
    write_video(video.path, scenes(0, 10))
    with pytest.raises(errors.VideoError, match="changed after it was opened"):
        video.read([0])


def test_limits_on_duration_and_resolution(tmp_path, monkeypatch):
    path = write_video(tmp_path / "long.mkv", scenes(0, 2), times=[0, 101 * 3600])
    with pytest.raises(errors.VideoError, match="101 hours; the limit is 100"):
        fs.Video(path)
    monkeypatch.setattr(container, "MAX_FRAME_PIXELS", 100_000)
    with pytest.raises(errors.VideoError, match="480x270; the limit"):
        fs.Video(GALLERY)


def test_time_codes():
    codes = [time_code(seconds) for seconds in (0, 59.999, 75.25, 3723.5)]
    assert codes == ["00:00.00", "01:00.00", "01:15.25", "1:02:03.50"]


def test_a_slow_matroska_file_whose_decoding_times_are_guessed_is_intact():
    pts = np.float64([0, 4, 2, 1, 3, 8, 6, 5, 7, 12, 10, 9, 11])
    dts = np.float64([0, 4, np.nan, 1, 2, 3, 6, 5, 7, 8, 10, 9, 11])
    packets = types.SimpleNamespace(pts=pts, dts=dts, tick=1, keyframes=[0])
    assert not len(clock.read_clock(packets, "matroska", 1, []).restarts)
