"""The functions that lmms-eval calls when it runs a task written by `framesel tasks`.

Each takes a `doc`, which is one question of the benchmark with its selected frames recorded under
the key "framesel".
"""

import importlib
from pathlib import Path
from typing import Any

from PIL import Image

from framesel_jax.ablation.datasets.benchmark import Benchmark
from framesel_jax.ablation.datasets.question import Question
from framesel_jax.chat import sizing
from framesel_jax.chat.content import as_content, interleaved
from framesel_jax.support.errors import InputError
from framesel_jax.video.readers import open_video

Document = dict[str, Any]


def _frames(doc: Document) -> list[tuple[float, Image.Image]]:
    """Decodes the frames that were picked for a question, and returns (seconds, image) pairs.

    `doc` is the question's row in an lmms-eval task. Its "framesel" field names the video, the
    frames and their sizes.
    """
    recorded = doc.get("framesel") or {}
    if not recorded.get("indices"):
        raise InputError(f"no frames are recorded for the question {doc.get('question')!r}")
    video = open_video(Path(recorded["video"]), salvage=True)
    indices = recorded["indices"]
    limits = recorded["max_side"] or None, recorded.get("max_pixels")
    wanted = sizing.sized(
        video, indices, recorded.get("scales") or (), *limits, recorded.get("shares") or ()
    )
    pictures = [picture for _, picture in sizing.render(video, wanted)]
    return list(zip(recorded.get("times") or video.times[indices], pictures, strict=True))


def doc_to_visual(doc: Document) -> list[Image.Image]:
    """Gives lmms-eval the frames that were picked for a question, as images in time order.

    `doc` is the question's row in the task. Its "framesel" field names the video and the frames.
    """
    return [image for _, image in _frames(doc)]


def doc_to_text(doc: Document, lmms_eval_specific_kwargs: Document | None = None) -> str:
    """Gives lmms-eval the text prompt for the benchmark question in the row `doc`.

    A prompt in the row's "framesel" field is used if there is one. Otherwise it is lmms-eval's own
    prompt for the benchmark, made with `lmms_eval_specific_kwargs`, or a plain multiple-choice
    prompt for a custom benchmark.
    """
    if prompt := doc["framesel"].get("prompt"):
        return str(prompt)
    benchmark = doc["framesel"]["benchmark"]
    if benchmark != "custom":
        upstream = importlib.import_module(f"lmms_eval.tasks.{benchmark}.utils")
        return str(getattr(upstream, f"{benchmark}_doc_to_text")(doc, lmms_eval_specific_kwargs))
    return Benchmark().prompt(_question(doc))


def doc_to_messages(
    doc: Document, lmms_eval_specific_kwargs: Document | None = None
) -> list[Document]:
    """Gives lmms-eval the chat for the benchmark question in the row `doc`.

    It is one user message, with the picked frames and then the question. If the row's "framesel"
    field asks for them, an introduction comes first, a time code comes before each frame, and text
    such as subtitles follows each frame. `lmms_eval_specific_kwargs` are passed on to lmms-eval's
    function that words the question.
    """
    times, pictures = zip(*_frames(doc), strict=True)
    shown = [{"type": "image", "url": image} for image in pictures]
    recorded = doc["framesel"]
    parts = interleaved(times, shown, recorded.get("words") or (), recorded["time_codes"])
    lead = [recorded["lead"]] if recorded.get("lead") else []
    content = as_content([*lead, *parts, doc_to_text(doc, lmms_eval_specific_kwargs)])
    return [{"role": "user", "content": content}]


def process_results(doc: Document, results: list[str]) -> dict[str, float]:
    """Scores a model's reply to the multiple-choice question in the row `doc`, for lmms-eval.

    `results[0]` is the reply. Returns {"accuracy": 1.0} if it chooses the right option, and
    otherwise {"accuracy": 0.0}.
    """
    return {"accuracy": float(Benchmark().choice(_question(doc), results[0]) == doc["answer"])}


def process_mlvu_test(doc: Document, results: list[str]) -> dict[str, Document]:
    """Reads which option a model chose for a question of MLVU's test set, which has six options.

    `doc` is the question's row, and `results[0]` the model's reply. Returns the chosen and the
    right answer with the question and its task type, in the form that lmms-eval's MLVU metric adds
    up.
    """
    choice = Benchmark().choice(_question(doc), results[0])
    scored = {
        "question_id": doc["question"],
        "task_type": doc["task_type"],
        "answer": doc["answer"],
    }
    return {"mlvu_percetion_score": scored | {"pred_answer": choice}}


def _question(doc: Document) -> Question:
    return Question(doc, text=doc["question"], options=doc["options"])
