"""Screens in other scripts are read, or else reported."""

import importlib.metadata
from pathlib import Path
from types import SimpleNamespace

import matplotlib
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

import framesel_jax as fs
from framesel_jax.encoders.hub import Repository
from framesel_jax.pipeline.evidence import screen_text
from framesel_jax.pipeline.models import Models
from framesel_jax.words import ocr
from tests.helpers import write_video

pytest.importorskip("rapidocr")

FONT = Path(matplotlib.get_data_path()) / "fonts" / "ttf" / "DejaVuSans.ttf"
RUSSIAN = "Годовой отчёт компании"


def slide(*lines):
    image = Image.new("RGB", (480, 480), "white")
    for number, line in enumerate(lines):
        ImageDraw.Draw(image).text(
            (20, 30 + 70 * number), line, "black", ImageFont.truetype(FONT, 24)
        )
    return np.array(image)


def model(text, confidence):
    """Stands in for one that must be downloaded. It is unsure of short lines."""

    def recognize_txt(crops):
        scores = [confidence if crop.shape[1] > 8 * crop.shape[0] else 0.3 for crop in crops]
        return SimpleNamespace(txts=[text] * len(crops), scores=scores)

    return SimpleNamespace(recognize_txt=recognize_txt)


@pytest.fixture(autouse=True)
def models(monkeypatch):
    available = {}
    monkeypatch.setattr(ocr, "script_models", lambda: available)
    return available


def test_lines_in_other_scripts_count_as_unread():
    lines = [
        RUSSIAN,
        "Revenue and выручка 2024",
        "דוח שנתי של החברה",
        "Ετήσια έκθεση της εταιρείας",
    ]
    screen = screen_text._recogniser()(slide("Größe für Übung", "x = f(y) + 3", *lines))
    assert screen.unread == 4 and screen.lines[:2] == ["Größe für Übung", "x = f(y) + 3"]


def test_unread_text_is_reported_once_and_read_when_its_model_comes(tiny, tmp_path, caplog, models):
    frames = [slide("Agenda")] * 3 + [slide("Summary", RUSSIAN)] * 3
    path = write_video(tmp_path / "a.mp4", iter(frames), fps=1)

    def select():
        caplog.clear()
        found = fs.select_frames(path, "отчёт", 1, scorer=tiny, ocr=True)
        return found.words[0], caplog.text.count("could not be read on 1 of 2 screens")

    assert select()[1] == 1 and select()[1] == 1
    models |= {"korean": model("서울의 날씨", 0.85), "cyrillic": model(RUSSIAN, 0.97)}
    assert select() == (f"On screen: Summary {RUSSIAN}", 0)
    models |= {"cyrillic": None}  # The rest comes from the cache.
    assert select() == (f"On screen: Summary {RUSSIAN}", 0)


def test_a_full_screen_keeps_its_last_line(tiny, monkeypatch):
    lines = [f"line {n} of a long and dull listing of the build" for n in range(200)]
    screen = ocr.Screen([*lines, "failed with ZX-4471"])
    monkeypatch.setattr(screen_text, "_recogniser", lambda: lambda image: screen)
    (text,) = fs.select_frames(slide()[None], "ZX-4471", 1, scorer=tiny, ocr=True).words
    assert text.endswith("failed with ZX-4471") and len(text) <= 600


def test_earlier_runs_resume_but_their_cached_words_are_not_served():
    recipe = fs.Recipe(method="uniform", speech=True, ocr=True)
    speech, text = Repository(recipe.whisper).revision(), importlib.metadata.version("rapidocr")
    described = recipe.describe()
    assert (described["speech"], described["evidence"]) == (speech, {"ocr": f"rapidocr {text}"})
    for evidence in (Models(recipe).transcriber, *Models(recipe).further_evidence):
        assert evidence.identity != evidence.provenance
