"""The functions that a task from `framesel tasks` gives to lmms-eval."""

import importlib
from pathlib import Path
from typing import Any

from PIL import Image

from framesel_jax.errors import InputError
from framesel_jax.lmms.task import LETTERS, prompt
from framesel_jax.video import images
from framesel_jax.video.readers import open_video

Document = dict[str, Any]


def _frames(doc: Document) -> list[tuple[float, Image.Image]]:
    recorded = doc.get("framesel") or {}
    if not recorded.get("indices"):
        raise InputError(f"no frames are recorded for the question {doc.get('question')!r}")
    video, indices = (
        open_video(Path(recorded["video"]), salvage=True),
        sorted(set(recorded["indices"])),
    )
    pictures = list(images.displayed(video, indices, recorded["max_side"] or None))
    return list(zip(recorded.get("times") or video.times[indices], pictures, strict=True))


def doc_to_visual(doc: Document) -> list[Image.Image]:
    """The recorded frames, in time order."""
    return [image for _, image in _frames(doc)]


def doc_to_text(doc: Document, lmms_eval_specific_kwargs: Document | None = None) -> str:
    """lmms-eval's own prompt for a benchmark, or a plain multiple-choice one."""
    benchmark = doc["framesel"]["benchmark"]
    if benchmark != "custom":
        upstream = importlib.import_module(f"lmms_eval.tasks.{benchmark}.utils")
        return str(getattr(upstream, f"{benchmark}_doc_to_text")(doc, lmms_eval_specific_kwargs))
    return prompt(doc["question"], doc["options"])


def doc_to_messages(
    doc: Document, lmms_eval_specific_kwargs: Document | None = None
) -> list[Document]:
    """One user turn: each frame after its time code, then the question."""
    content: list[Document] = []
    for time, image in _frames(doc):
        if doc["framesel"]["time_codes"]:
            content.append({"type": "text", "text": images.caption(time)})
        content.append({"type": "image", "url": image})
    content.append({"type": "text", "text": doc_to_text(doc, lmms_eval_specific_kwargs)})
    return [{"role": "user", "content": content}]


def process_results(doc: Document, results: list[str]) -> dict[str, float]:
    """Whether the reply names the right letter, by lmms-eval's own reading of it."""
    from lmms_eval.tasks._task_utils.mcq_extract import extract_mcq_answer

    chosen = extract_mcq_answer(results[0], choices=list(LETTERS[: len(doc["options"])]))
    return {"accuracy": float(chosen == doc["answer"])}
