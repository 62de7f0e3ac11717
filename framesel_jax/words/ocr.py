"""The lines of text in a picture, by RapidOCR, in whichever script they are written."""

import importlib.resources
import logging
import re
import unicodedata
from typing import Any, NamedTuple

import huggingface_hub.constants
import numpy as np

from framesel_jax.support.errors import first_line
from framesel_jax.support.threads import cores, once

# RapidOCR comes with a model for Latin, Chinese and Japanese, and downloads these.
SCRIPTS = {
    "cyrillic": "[\u0400-\u052f]",
    "korean": "[\uac00-\ud7af]",
    "arabic": "[\u0600-\u06ff]",
    "devanagari": "[\u0900-\u097f]",
    "th": "[\u0e00-\u0e7f]",
    "el": "[\u0370-\u03ff]",
    "ta": "[\u0b80-\u0bff]",
    "te": "[\u0c00-\u0c7f]",
}
# A reading is kept from the first confidence on, and trusted from the second.
KEPT, TRUSTED = 0.5, 0.8
# So many of a screen's doubtful lines are tried in every script.
PROBES = 3
# Screens that are read at once. Separate screens use the cores better than one model's threads.
SCREENS_AT_ONCE = min(cores(), 2)
_log = logging.getLogger(__name__)


class Reading(NamedTuple):
    """One line's `text`, and the model's `confidence` in it."""

    text: str
    confidence: float


class Screen(NamedTuple):
    """The `lines` that were read, and how many stayed `unread` after so many further `scripts`."""

    lines: list[str]
    unread: int = 0
    scripts: int = 0


class Reader:
    """Finds lines in any script, and turns to further models where its own one falters."""

    def __init__(self) -> None:
        self._engine = _engine({})

    def __call__(self, image: np.ndarray) -> Screen:
        from rapidocr.main import RapidOCRError

        # It takes an array's channels in OpenCV's order.
        prepared = self._engine.preprocess_img(np.ascontiguousarray(image[..., ::-1]))
        try:
            crops, found = self._engine.detect_and_crop(*prepared)
        except RapidOCRError:  # There is no text.
            return Screen([])
        readings = _read(self._engine, crops)
        lines = zip(readings, found.boxes, found.scores, strict=True)
        doubtful = {place for place, line in enumerate(lines) if _is_doubtful(*line)}
        models = script_models() if doubtful else {}
        for probe in sorted(doubtful, key=lambda place: -crops[place].shape[1])[:PROBES]:
            if probe in doubtful and (script := _script_of(crops[probe], readings[probe], models)):
                for place, reading in enumerate(_read(models[script], crops)):
                    if _is_better(reading, readings[place], script):
                        readings[place] = reading
                        doubtful.discard(place)
        texts = [" ".join(each.text.split()) for each in readings if each.confidence >= KEPT]
        return Screen(list(filter(None, texts)), len(doubtful), len(models))


@once
def script_models() -> dict[str, Any]:
    """Those that are on disk or can be downloaded, by script."""
    folder = importlib.resources.files("rapidocr") / "models"
    models, online = {}, not huggingface_hub.constants.HF_HUB_OFFLINE
    for script in SCRIPTS:
        if online or (folder / f"{script}_PP-OCRv5_rec_mobile.onnx").is_file():
            try:
                models[script] = _script_model(script)
            except Exception as error:  # RapidOCR's errors share no narrower base.
                _log.info("RapidOCR has no model for %s: %s", script, first_line(error))
                online = False  # Each further try could wait a minute.
    return models


def _script_model(script: str) -> Any:
    from rapidocr import LangRec, ModelType, OCRVersion

    model = {"Rec.ocr_version": OCRVersion.PPOCRV5, "Rec.model_type": ModelType.MOBILE}
    engine = _engine(model | {"Rec.lang_type": LangRec(script)})
    _read(engine, [np.zeros((48, 48, 3), np.uint8)])  # The model is loaded on first use.
    return engine


def _engine(settings: dict[str, Any]) -> Any:
    from rapidocr import RapidOCR

    usual = {
        "Global.log_level": "critical",
        # All screens share one pool, and this number includes one calling thread.
        "EngineConfig.onnxruntime.intra_op_num_threads": cores() - SCREENS_AT_ONCE + 1,
        "EngineConfig.onnxruntime.enable_cpu_mem_arena": True,
    }
    return RapidOCR(params=usual | settings)


def _read(engine: Any, crops: list[np.ndarray]) -> list[Reading]:
    found = engine.recognize_txt(crops)
    return list(map(Reading, found.txts, found.scores))


def _is_doubtful(reading: Reading, box: np.ndarray, sureness: float) -> bool:
    """Whether there surely is a line in the `box` [4, 2], and the `reading` is not all of it."""
    width, height = np.linalg.norm(box[[1, 3]] - box[0], axis=1)
    # Arrows and logos also pass for short lines.
    if width < 1.2 * height or sureness < (0.73 if width > 2.5 * height else 0.82):
        return False
    # A model is confident of the spaces between the letters that it does not know.
    letters = "".join(reading.text.split())
    columns = sum(2 if unicodedata.east_asian_width(each) == "W" else 1 for each in letters)
    has_holes = columns < 0.8 * width / height or (
        "  " in reading.text and reading.confidence < 0.97
    )
    is_greek = len(re.findall(SCRIPTS["el"], letters)) > 3  # It knows only some of those letters.
    return bool(reading.confidence < TRUSTED or has_holes or is_greek)


def _script_of(crop: np.ndarray, first: Reading, models: dict[str, Any]) -> str | None:
    tried = {script: _read(model, [crop])[0] for script, model in models.items()}
    better = [script for script, reading in tried.items() if _is_better(reading, first, script)]
    return max(better, key=lambda script: _worth(tried[script]), default=None)


def _is_better(reading: Reading, earlier: Reading, script: str) -> bool:
    is_own = len(re.findall(SCRIPTS[script], reading.text)) > 1
    return is_own and reading.confidence >= TRUSTED and _worth(reading) > _worth(earlier)


def _worth(reading: Reading) -> float:
    """Letters, by how sure they are. The wrong model drops most, and doubts the rest."""
    return sum(map(str.isalnum, reading.text)) * reading.confidence**4
