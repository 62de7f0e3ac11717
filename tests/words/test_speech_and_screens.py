import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

import framesel_jax as fs
from framesel_jax.pipeline.evidence import screen_text, speech
from tests.helpers import GALLERY, scenes, write_video
from tests.make_clips import ffmpeg

TOPICS = "volcanoes glaciers deserts rainforests earthquakes"


def talk(path, slides, seconds=6):
    """Slides that differ in one line, beside an inset that never stops moving."""
    inset = scenes(0, len(slides) * seconds, 1)

    def frames():
        for text in slides:
            slide = Image.new("RGB", (640, 360), "white")
            for top, line in ((30, "Earth science"), (180, text)):
                ImageDraw.Draw(slide).text((40, top), line, "black", ImageFont.load_default(20))
            for _ in range(seconds):
                slide.paste(Image.fromarray(next(inset)), (576, 0))
                yield np.array(slide)

    return write_video(path, frames(), fps=1)


def test_twenty_frames_of_twenty_slides_are_the_slides(tiny, tmp_path):
    lines = [
        " ".join(np.random.default_rng(n).permutation(TOPICS.split())) + f" {n}" for n in range(20)
    ]
    path = talk(tmp_path / "a.mp4", lines)
    for query in (None, "a cat"):
        found = fs.select_frames(path, query, 20, scorer=tiny)
        assert (found.indices // 6).tolist() == list(range(20))
    assert 20 <= found.frames_encoded <= 22  # Something new in the inset gets a frame too.


def test_each_screen_is_read_once_and_found_by_its_words(tiny, tmp_path, monkeypatch):
    pytest.importorskip("rapidocr")
    monkeypatch.setattr(screen_text.ocr, "script_models", dict)  # Nothing is downloaded.
    path, read, reader = (
        talk(tmp_path / "a.mp4", [f"All about {t}" for t in TOPICS.split()]),
        [],
        screen_text._recogniser(),
    )
    monkeypatch.setattr(
        screen_text, "_recogniser", lambda: lambda image: read.append(1) or reader(image)
    )
    for sampling in ("auto", "dense"):
        found = fs.select_frames(path, "Which desert?", 1, scorer=tiny, ocr=True, sampling=sampling)
        assert found.indices[0] // 6 == 2 and "All about deserts" in found.words[0]
    assert len(read) == 5
    blank = np.zeros((3, 48, 64, 3), np.uint8)
    assert not any(fs.select_frames(blank, "a cat", scorer=tiny, ocr=True).words)


@pytest.mark.skipif(not shutil.which("espeak-ng"), reason="needs the espeak-ng program")
def test_speech_is_found_within_three_seconds(tiny, tmp_path, monkeypatch):
    pytest.importorskip("faster_whisper")
    said = {
        10: "The weather is very cold today.",
        57: "My brother bought a yellow bicycle.",
        95: "We are cooking dinner.",
    }
    inputs = []
    for second, text in said.items():
        subprocess.run(
            ["espeak-ng", "-s", "140", "-w", tmp_path / f"{second}.wav", text], check=True
        )
        inputs += ["-i", tmp_path / f"{second}.wav"]
    delays = "".join(f"[{n}]adelay={second}000[s{n}];" for n, second in enumerate(said, 1))
    ffmpeg(
        "-i",
        GALLERY,
        *inputs,
        f"-filter_complex {delays}[s1][s2][s3]amix=3 -c:v copy",
        path := tmp_path / "a.mp4",
    )
    monkeypatch.setattr(speech, "STRETCH_SECONDS", 60)
    for query, second in (("yellow bicycle", 58), ("cold weather", 11), ("cooking dinner", 96)):
        found = fs.select_frames(path, query, 1, scorer=tiny, speech=True)
        assert abs(found.times[0] - second) <= 3 and query.split()[1] in found.words[0]
        monkeypatch.setattr(speech.whisper, "_load", None)  # The rest comes from the cache.
    assert len(fs.select_frames(GALLERY, "a cat", scorer=tiny, speech=True)) == 8
