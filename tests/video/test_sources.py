import io

import numpy as np
import pytest
from PIL import Image

import framesel_jax as fs
from tests.helpers import GALLERY, METHODS, call, read_jsonl, scenes, write_jsonl

FRAMES = np.stack(list(scenes(0, 24, 4)))


def write_images(folder):
    folder.mkdir()
    for number, frame in enumerate(FRAMES):
        Image.fromarray(frame).save(folder / f"img{number}.PNG")
    (folder / "._img0.png").write_bytes(b"junk")
    (folder / "notes.txt").write_text("not an image")
    return folder


def test_bytes_and_files_give_what_the_path_does_and_share_its_cache(tiny):
    expected = fs.select_frames(GALLERY, "a cat", scorer=tiny)
    written = io.BytesIO()
    written.write(GALLERY.read_bytes())
    with GALLERY.open("rb") as file:
        for source in (GALLERY.read_bytes(), written, file):
            found = fs.select_frames(source, "a cat", scorer=tiny)
            assert (found.to_dict()["frames"], found.frames_encoded) == (
                expected.to_dict()["frames"],
                0,
            )
            np.testing.assert_array_equal(found.images(), expected.images())


def test_a_folder_and_an_array_agree_everywhere(tiny, tmp_path):
    folder = write_images(tmp_path / "clip")
    np.testing.assert_array_equal(fs.open_video(folder).read(range(24)), FRAMES)
    expected = fs.select_frames(FRAMES, "a cat", 4, scorer=tiny, source_fps=2)
    np.testing.assert_array_equal(expected.times, expected.indices / 2)
    expected.save(tmp_path / "saved")
    np.save(tmp_path / "clip.npy", FRAMES)
    manifest = write_jsonl(
        tmp_path / "q.jsonl", [{"video": v, "question": "a cat"} for v in ("clip", "clip.npy")]
    )
    call(
        "batch",
        manifest,
        f"--scorer={tiny}",
        "--budget=4",
        "--source_fps=2",
        f"--out={tmp_path}/o.jsonl",
    )
    assert [row["keyframe_times"] for row in read_jsonl(tmp_path / "o.jsonl")] == [
        expected.times.tolist()
    ] * 2


def test_images_are_read_as_a_viewer_shows_them(tmp_path):
    turned = Image.Exif()
    turned[0x0112] = 6
    Image.fromarray(np.rot90(FRAMES[0])).save(tmp_path / "1.png", exif=turned)
    Image.fromarray(np.full((48, 64), 0x8000, np.uint16)).save(tmp_path / "2.png")
    Image.new("RGBA", (32, 24)).save(tmp_path / "10.png")
    upright, deep, clear = fs.open_video(tmp_path).read([0, 1, 2])
    assert (upright == FRAMES[0]).all() and (deep == 128).all() and (clear == 255).all()


@pytest.mark.parametrize("method", METHODS)
def test_a_time_range_limits_the_work_and_keeps_the_videos_numbers(tiny, method):
    for sampling in ("auto", "dense", "sparse"):
        options = {"start": 30.25, "end": "1:10", "sampling": sampling, "cache": False}
        found = fs.select_frames(GALLERY, "a cat", 8, method, tiny, **options)
        assert len(found) == 8 and 30.25 <= found.times.min() < found.times.max() < 70
        assert found.candidates.min() >= 303 and found.candidates.max() < 700
        np.testing.assert_allclose(found.times, found.indices / 10)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"start": 500}, "the video lasts 02:00"),
        ({"start": 9, "end": 3}, "before end"),
        ({"start": "soon"}, "is not a time"),
        ({"video": b"#EXTM3U\n"}, "in memory is not a video"),
        ({"video": b""}, "is empty"),
        ({"video": io.StringIO()}, "a binary file"),
        ({"video": FRAMES / 255}, "must be uint8"),
        ({"video": FRAMES, "source_fps": 0}, "above 0"),
        ({"video": GALLERY.parents[1] / "configs"}, "no images"),
    ],
)
def test_a_bad_source_or_range_is_refused(options, cause):
    with pytest.raises(fs.FrameselError, match=cause):
        fs.select_frames(**{"video": GALLERY} | options)
