import json
import shutil

import numpy as np
import pytest

import framesel_jax as fs
from tests import field_clips as clips
from tests.field_checks import find_faults
from tests.helpers import GALLERY, call, read_jsonl, scenes, write_jsonl, write_video

pytestmark = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs the ffmpeg program")


@pytest.mark.parametrize("name", clips.CLIPS)
def test_each_kind_is_read_rightly(name, tmp_path):
    assert list(find_faults(name, clips.make(name, tmp_path))) == []


def assert_sound(keyframes):
    shown = [clips.number_on(image) for image in keyframes.images()]
    assert shown == np.round(keyframes.times * clips.RATE).tolist()


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.mkv", clips.H264),
        ("a.webm", clips.VP9),
        ("a.mp4", clips.HEVC),
        ("a.ts", clips.H264),
        ("a.flv", clips.H264),
    ],
)
def test_a_hole_is_reported_and_no_spoilt_frame_is_picked(name, codec, tmp_path, caplog):
    clips.zeroed(codec, 0.35, 0.6)(path := tmp_path / name)
    for method in ("uniform", "mec"):
        found = fs.select_frames(path, None, 200, method, fps=25)
        assert_sound(found)
        ((start, end),) = found.to_dict()["lost_spans"]
        assert 1.5 < start < 4.5 < end and len(found) == pytest.approx(
            25 * (8 - end + start), abs=2
        )
    assert "is damaged; passed over" in caplog.text


@pytest.mark.parametrize("threads", [1, 2, 8])
def test_damage_that_only_decoding_shows_is_passed_over(tmp_path, threads):
    start, length = clips.packet_span(clips.encode(path := tmp_path / "a.mp4", clips.H264), 100)
    clips.overwrite(path, start + 20, np.random.default_rng(0).bytes(length // 2))
    for method in ("uniform", "wfs"):
        video = fs.Video(path, threads)
        assert not video.lost
        assert_sound(found := fs.select_frames(video, None, 40, method, fps=5, cache=False))
        assert found.lost == [(4, 6)] and len(found) == 40
    manifest = write_jsonl(tmp_path / "q.jsonl", [{"video": "a.mp4", "question": "?"}])
    call("batch", manifest, "--method=uniform", f"--out={tmp_path}/out.jsonl")
    assert read_jsonl(tmp_path / "out.jsonl")[0]["lost_spans"] == [[4, 6]]


@pytest.mark.parametrize("cut", [False, True])
def test_a_large_loss_is_refused_unless_the_rest_is_asked_for(tmp_path, cut):
    data = write_video(path := tmp_path / "a.mkv", scenes(0, 600)).read_bytes()
    third = len(data) // 3
    path.write_bytes(data[:third] + (b"" if cut else bytes(third) + data[2 * third :]))
    with pytest.raises(fs.FrameselError, match="truncated" if cut else r"lost \(00:\S+ to 01:"):
        fs.select_frames(path)
    found = json.loads(call("select", path, "--salvage", "--json")[1])
    ((start, end),) = found["lost_spans"]
    assert end - start >= 39 and not any(start <= f["time"] < end for f in found["frames"])


@pytest.mark.parametrize("codec", [clips.H264, clips.MPEG2])
def test_interlaced_pictures_are_not_combed(tmp_path, codec):
    moving = "-f lavfi -i color=black:96x64:50:1 -f lavfi -i color=white:16x64:50:1"
    woven = "-filter_complex overlay=x=mod(n*16\\,80),interlace=lowpass=0 -flags +ildct+ilme"
    clips.ffmpeg(moving, woven, codec, path := tmp_path / "a.ts")
    image = fs.Video(path).read([7])[0].astype(int)
    assert image.max() > 200 and np.abs(np.diff(image, axis=0)).max() < 30


def test_untagged_hd_is_bt709(tmp_path):
    source = "-f lavfi -i color=0xC83214:size=1280x720:duration=0.2,format=rgb24"
    untagged = "-vf scale=out_color_matrix=bt709,setparams=colorspace=unknown -pix_fmt yuv420p"
    clips.ffmpeg(source, untagged, path := tmp_path / "a.mp4")
    np.testing.assert_allclose(fs.Video(path).read([0])[0, 9, 9], [200, 50, 20], atol=4)


def test_only_videos_that_may_have_been_misread_get_a_new_cache_key(tmp_path):
    assert len(fs.Video(GALLERY).content_key()) == 64
    for name in (
        "selfie.mp4",
        "hlg.mov",
        "bt709.mp4",
        "ramp_up.mp4",
        "old_x264.mp4",
        "from_avi.mp4",
        "thumbnail_first.mp4",
        "settings_once.mp4",
        "clock_overlaps.ts",
        "new_coder.flv",
    ):
        assert len(fs.Video(clips.make(name, tmp_path)).content_key()) > 64, name


def test_uniform_keeps_a_picture_that_fills_the_time(tmp_path):
    times = [*range(25), *range(5000, 5025)]
    path = write_video(tmp_path / "a.mkv", scenes(0, 50), times=times)
    for budget in (3, 8):
        picked = fs.select_frames(path, None, budget, "uniform").indices
        assert 24 in picked and len(picked) == budget
