"""Reads the lines of text in a picture with RapidOCR, in whichever script they are written."""

import importlib.resources
import logging
import re
import unicodedata
from typing import Any, NamedTuple

import huggingface_hub.constants
import numpy as np

from framesel_jax.support.errors import first_line
from framesel_jax.support.threads import cores, once

# RapidOCR's default model reads Latin, Chinese and Japanese. It downloads a further model for each
# of these scripts, which are given here with a pattern for their letters.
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
# A line is kept if the model's confidence is at least KEPT. Below TRUSTED it is doubtful: it may be
# written in a script that the model does not know.
KEPT, TRUSTED = 0.5, 0.8
# At most this many of a picture's doubtful lines, the longest, are tried with every script's model.
PROBES = 3
# The number of pictures that are read in parallel. That uses the cores better than giving one
# model more threads.
SCREENS_AT_ONCE = min(cores(), 2)
_log = logging.getLogger(__name__)


class Reading(NamedTuple):
    """The result of running one OCR model on the picture of one line of text.

    It holds the recognised `text`, and the model's `confidence` in it, from 0 to 1.
    """

    text: str
    confidence: float


class Screen(NamedTuple):
    """The result of OCR on one video frame: the text that was read, and how much could not be.

    Attributes:
      lines: the text of each line.
      unread: the number of lines that were detected, but that no model read with confidence.
      scripts: how many extra OCR models, for writing systems such as Cyrillic or Arabic, were
        available to try on such lines. It is 0 if no line needed them.
    """

    lines: list[str]
    unread: int = 0
    scripts: int = 0


class Reader:
    """Reads the on-screen text of video frames with RapidOCR. Call it with one picture at a time.

    The default model reads Latin, Chinese and Japanese. Where it is unsure of a line, the models
    for other writing systems, such as Cyrillic or Arabic, are tried.
    """

    def __init__(self) -> None:
        self._engine = _engine({})

    def __call__(self, image: np.ndarray) -> Screen:
        """Returns the text in an RGB `image`, uint8 [H, W, 3]."""
        from rapidocr.main import RapidOCRError

        # RapidOCR expects the channels in OpenCV's order, BGR.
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
    """Loads the OCR models for the writing systems that the default one lacks, such as Arabic.

    Returns a RapidOCR engine for each by name. One whose model is neither on disk nor can be
    downloaded is left out.
    """
    folder = importlib.resources.files("rapidocr") / "models"
    models = {}
    online = not huggingface_hub.constants.HF_HUB_OFFLINE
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

    defaults = {
        "Global.log_level": "critical",
        # Parallel pictures share one thread pool, and this number includes one calling thread.
        "EngineConfig.onnxruntime.intra_op_num_threads": cores() - SCREENS_AT_ONCE + 1,
        "EngineConfig.onnxruntime.enable_cpu_mem_arena": True,
    }
    return RapidOCR(params=defaults | settings)


def _read(engine: Any, crops: list[np.ndarray]) -> list[Reading]:
    found = engine.recognize_txt(crops)
    return list(map(Reading, found.txts, found.scores))


def _is_doubtful(reading: Reading, box: np.ndarray, detection_score: float) -> bool:
    """Returns whether OCR seems to have misread a real line of text, so other models should try it.

    `box` [4, 2] holds the line's corners in pixels, and `detection_score` is the detector's
    confidence that it is text. It is true if the box clearly holds text, and the `reading` of it
    has low confidence, seems to lack letters, or is Greek, which the default model only partly
    knows.
    """
    width, height = np.linalg.norm(box[[1, 3]] - box[0], axis=1)
    # The detector also takes arrows and logos for short lines, so a short box needs a higher score.
    if width < 1.2 * height or detection_score < (0.73 if width > 2.5 * height else 0.82):
        return False
    # A model drops the letters that it does not know, yet stays confident of the spaces between
    # them. So text that is too short for its box, or has double spaces, is doubtful too.
    letters = "".join(reading.text.split())
    columns = sum(2 if unicodedata.east_asian_width(each) == "W" else 1 for each in letters)
    has_holes = columns < 0.8 * width / height or (
        "  " in reading.text and reading.confidence < 0.97
    )
    # The default model knows only some of the Greek letters.
    is_greek = len(re.findall(SCRIPTS["el"], letters)) > 3
    return bool(reading.confidence < TRUSTED or has_holes or is_greek)


def _script_of(crop: np.ndarray, first: Reading, models: dict[str, Any]) -> str | None:
    """Returns the name of the writing system whose OCR model best reads `crop`, an image of a line.

    `models` holds an OCR engine for each writing system. The result is None if none of them does
    better than `first`, the reading that the line already has.
    """
    tried = {script: _read(model, [crop])[0] for script, model in models.items()}
    better = [script for script, reading in tried.items() if _is_better(reading, first, script)]
    return max(better, key=lambda script: _reading_score(tried[script]), default=None)


def _is_better(reading: Reading, earlier: Reading, script: str) -> bool:
    """Returns whether a new OCR `reading` of a line of text should replace the `earlier` one.

    It should if it is confident, has at least two letters of the writing system `script`, and has
    more letters and digits than `earlier` once each count is weighted by its confidence.
    """
    is_in_script = len(re.findall(SCRIPTS[script], reading.text)) > 1
    return (
        is_in_script
        and reading.confidence >= TRUSTED
        and _reading_score(reading) > _reading_score(earlier)
    )


def _reading_score(reading: Reading) -> float:
    """Rates an OCR `reading` of a line of text, so that different models' readings can be compared.

    The score is its number of letters and digits, weighted by the model's confidence. A model for
    the wrong writing system drops most letters, and has low confidence in the rest.
    """
    return sum(map(str.isalnum, reading.text)) * reading.confidence**4
