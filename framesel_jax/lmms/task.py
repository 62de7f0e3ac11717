"""Writing an lmms-eval task: a YAML file, and the questions with their recorded frames."""

import importlib.util
import json
import re
import string
from collections.abc import Sequence
from pathlib import Path

from framesel_jax.errors import FrameselError, InputError
from framesel_jax.storage import files
from framesel_jax.storage.manifest import Question, VideoFolder, read_manifest
from framesel_jax.storage.tables import Row, write_rows

# A benchmark's prompts and metrics stay lmms-eval's own.
UPSTREAM = {
    "videomme": "videomme/videomme.yaml",
    "longvideobench": "longvideobench/longvideobench_val_v.yaml",
    "mlvu": "mlvu/mlvu_dev.yaml",
}
HOOKS = "framesel_jax.lmms.hooks"
OWN_TASK = f"""\
output_type: generate_until
doc_to_text: !function {HOOKS}.doc_to_text
doc_to_target: answer
process_results: !function {HOOKS}.process_results
generation_kwargs: {{max_new_tokens: 16, temperature: 0, do_sample: false}}
lmms_eval_specific_kwargs: {{default: {{}}}}
metric_list:
  - {{metric: accuracy, aggregation: mean, higher_is_better: true}}
"""
LETTERS = string.ascii_uppercase
_LABEL = re.compile(r"\(?([A-Za-z])[.):]\s+")


def write_task(
    keyframes: Path,
    video_dir: Path,
    out: Path,
    name: str | None,
    max_side: int | None,
    time_codes: bool,
) -> str:
    """Writes the task into `out` and returns its name. Every question must have frames."""
    questions, videos = read_manifest(keyframes), VideoFolder(video_dir)
    benchmark = questions[0].benchmark
    name = name or f"framesel_{benchmark}"
    if not re.fullmatch(r"[\w-]+", name):
        raise InputError(f"a task's name may hold only letters, digits, _ and -, got {name!r}")
    shown = {"benchmark": benchmark, "max_side": max_side or 0, "time_codes": time_codes}
    documents: list[Row] = []
    for number, question in enumerate(questions, 1):
        try:
            recorded = (
                shown | _recorded(question) | {"video": str(videos.find(question.video).absolute())}
            )
            documents.append(_document(question) | {"framesel": recorded})
        except FrameselError as error:
            raise InputError(f"{keyframes}, question {number}: {error}") from None
    data = (out / f"{name}.docs.jsonl").absolute()
    files.protect_inputs([data], [keyframes])
    most_frames = max(len(document["framesel"]["indices"]) for document in documents)
    text = (OWN_TASK if benchmark == "custom" else _include(benchmark)) + (
        f"task: {json.dumps(name)}\n"
        "dataset_path: json\n"
        f"dataset_kwargs: {{data_files: {{test: {json.dumps(str(data), ensure_ascii=False)}}}}}\n"
        "test_split: test\n"
        f"doc_to_visual: !function {HOOKS}.doc_to_visual\n"
        f"doc_to_messages: !function {HOOKS}.doc_to_messages\n"
        # llava_onevision reads a list of images as a video only when told so.
        f"metadata: {{task_type: video, sample_frames: {most_frames}}}\n"
    )
    out.mkdir(parents=True, exist_ok=True)
    write_rows(data, documents)
    files.write_bytes(out / f"{name}.yaml", text.encode())
    return name


def _include(benchmark: str) -> str:
    package = importlib.util.find_spec("lmms_eval")
    if package is None or package.origin is None:
        raise InputError("a benchmark's task needs the extra: pip install lmms-eval")
    path = Path(package.origin).parent / "tasks" / UPSTREAM[benchmark]
    return f"include: {json.dumps(str(path), ensure_ascii=False)}\n"


def _recorded(question: Question) -> Row:
    indices = question.field("keyframe_indices")
    if not indices or not isinstance(indices, list):
        cause = question.field("error") or "run `framesel batch` first"
        raise InputError(f"no frames are recorded ({cause})")
    # A folder of images has no times of its own.
    times = dict(zip(indices, question.field("keyframe_times") or [], strict=False))
    return {"indices": indices, "times": [float(times[index]) for index in sorted(times)]}


def _document(question: Question) -> Row:
    """The row in the form that the task's prompts and metrics read."""
    row, options = question.row, list(question.options)
    if question.benchmark == "videomme" or (question.benchmark == "mlvu" and not options):
        return row
    if question.benchmark == "longvideobench":
        return row | {f"option{n}": option for n, option in enumerate([*options, *["N/A"] * 5][:5])}
    options = unlabelled(options)
    answer = answer_letter(question.field("answer"), options)
    if question.benchmark == "mlvu":
        listed = "".join(
            f"({letter}) {option}\n" for letter, option in zip(LETTERS, options, strict=False)
        )
        return {
            "question": f"{question.text}\n{listed}",
            "answer": answer,
            "task_type": question.task,
        }
    return {"question": question.text, "options": options, "answer": answer}


def prompt(question: str, options: Sequence[str]) -> str:
    """The multiple-choice prompt for a user's own manifest."""
    lettered = [f"{letter}. {option}" for letter, option in zip(LETTERS, options, strict=False)]
    return "\n".join([question, *lettered, "Answer with the letter of the correct option."])


def unlabelled(options: list[str]) -> list[str]:
    """`options` without their "A. " labels, if all have the right one."""
    labels = [_LABEL.match(option) for option in options]
    if [label and label[1].upper() for label in labels] == list(LETTERS[: len(options)]):
        return [_LABEL.sub("", option, count=1) for option in options]
    return options


def answer_letter(answer: object, options: list[str]) -> str:
    """The letter of `answer`: a zero-based JSON number, an option's text, or a letter."""
    if not 2 <= len(options) <= len(LETTERS):
        raise InputError("an accuracy needs 2 to 26 `options`")
    letters, text = list(LETTERS[: len(options)]), str(answer)
    if isinstance(answer, int) and not isinstance(answer, bool) and 0 <= answer < len(options):
        return letters[answer]
    readings = {
        letter
        for letter, option in zip(letters, options, strict=True)
        if option.lower() == text.lower()
    }
    readings |= {text.strip("().").upper()} & set(letters)
    if len(readings) != 1:
        raise InputError(f"the answer {answer!r} must be exactly one option's letter or text")
    return readings.pop()
