"""Writes lmms-eval tasks: for each run, a YAML file and a file of questions with their frames."""

import functools
import importlib.util
import json
import logging
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from framesel_jax.ablation import migrate
from framesel_jax.ablation.datasets import mlvu
from framesel_jax.ablation.datasets.manifest import benchmark_of, keys
from framesel_jax.ablation.datasets.question import Question, VideoFolder
from framesel_jax.ablation.datasets.recorded import Recorded
from framesel_jax.ablation.datasets.rows import Row, write_rows
from framesel_jax.ablation.runs import Run
from framesel_jax.support.errors import FrameselError, InputError
from framesel_jax.support.outputs import OutputFolder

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
# lmms-eval's own task for MLVU's test split reads only A to D, and does not ask for a letter.
MLVU_TEST = f"""\
process_results: !function {HOOKS}.process_mlvu_test
lmms_eval_specific_kwargs:
  default: {{pre_prompt: "", post_prompt: "\\nOnly give the best option.\\nBest option: ("}}
"""
Prompt = Callable[[Question, Recorded], tuple[Recorded, str, str]]
_log = logging.getLogger(__name__)


def write_tasks(
    runs: Sequence[Run],
    videos: VideoFolder,
    out: Path,
    name: str | None,
    shown: Row,
    prompt: Prompt,
) -> list[str]:
    """Writes an lmms-eval task for each of `runs` into the folder `out`, and returns their names.

    A task is a YAML file and a data file, with which lmms-eval asks a model about the run's picked
    frames. `videos` is where the video files are found.

    Args:
      name: the name of the task, or the prefix of several. By default it names the benchmark.
      shown: how the frames are shown, as `max_side`, `max_pixels` and `time_codes`.
      prompt: a function of a question and its frames. It returns the frames with any words to show
        between them, the text before the frames, and the text after them.
    """
    name = name or f"framesel_{runs[0].questions[0].benchmark}"
    if not re.fullmatch(r"[\w-]+", name):
        raise InputError(f"a task's name may hold only letters, digits, _ and -, got {name!r}")

    names: list[str] = []
    with OutputFolder(
        out, f"tasks-{name}", [], functools.partial(migrate.task_outputs, name)
    ).writing() as staging:
        for run in runs:
            task = re.sub(r"[^\w-]+", "_", f"{name}_{run.setting.name}_k{run.budget}")
            task = name if len(runs) == 1 else task
            names.append(f"{task}_{len(names)}" if task in names else task)
            documents = _documents(run, videos, shown, prompt)
            data = f"{names[-1]}.docs.jsonl"
            write_rows(staging / data, documents)
            text = _yaml(names[-1], run, documents, (out / data).absolute())
            (staging / f"{names[-1]}.yaml").write_text(text, encoding="utf-8")
    return names


def _documents(run: Run, videos: VideoFolder, shown: Row, prompt: Prompt) -> list[Row]:
    """Returns the rows of an lmms-eval task's data file: the `run`'s questions with their frames.

    Questions whose right answer is unknown are left out. A question without frames is refused, so
    that no setting is scored on fewer than another. `videos` finds the video files, and `shown`
    holds the options for showing frames, such as their size. `prompt` maps a question and its
    frames to (the frames with any words between them, the text before them, the text after them).
    """
    documents = []
    answers = keys(run.questions, run.path)
    rows = zip(run.questions, run.frames, answers, strict=True)
    for number, (question, frames, key) in enumerate(rows, 1):
        try:
            if not frames.indices:
                cause = question.field("error") or "run `framesel batch` first"
                raise InputError(f"no frames are recorded ({cause})")
            frames, lead, text = prompt(question, frames)
            recorded = {"benchmark": question.benchmark, **shown, **frames._asdict(), "lead": lead}
            # A benchmark's standard prompt is left to lmms-eval, which adapts it to each model.
            recorded["prompt"] = "" if text == benchmark_of(question).prompt(question) else text
            recorded["video"] = str(videos.find(question.video).absolute())
        except FrameselError as error:
            raise InputError(f"{run.path}, question {number}: {error}") from None
        if key is not None:
            document = benchmark_of(question).document(question)
            documents.append(document | {"framesel": recorded})
    if None in answers:
        _log.warning("%d questions have no right answer, and are left out", answers.count(None))
    return documents


def _yaml(name: str, run: Run, documents: Sequence[Row], data: Path) -> str:
    upstream = benchmark_of(run.questions[0]).lmms_task(run.questions)
    head = _include(upstream) if upstream else OWN_TASK
    head += MLVU_TEST if upstream == mlvu.TEST_TASK else ""
    shown = (document["framesel"] for document in documents)
    if upstream and any(each["prompt"] or each["lead"] or each["words"] for each in shown):
        head += f"doc_to_text: !function {HOOKS}.doc_to_text\n"
    return head + (
        f"task: {json.dumps(name)}\n"
        "dataset_path: json\n"
        f"dataset_kwargs: {{data_files: {{test: {json.dumps(str(data), ensure_ascii=False)}}}}}\n"
        "test_split: test\n"
        f"doc_to_visual: !function {HOOKS}.doc_to_visual\n"
        f"doc_to_messages: !function {HOOKS}.doc_to_messages\n"
        # llava_onevision reads a list of images as a video only when told so.
        f"metadata: {{task_type: video, sample_frames: {run.budget}}}\n"
    )


def _include(task_file: str) -> str:
    """Returns the YAML line that includes lmms-eval's own task, with its prompts and metrics."""
    package = importlib.util.find_spec("lmms_eval")
    if package is None or package.origin is None:
        raise InputError("a benchmark's task needs the extra: pip install lmms-eval")
    path = Path(package.origin).parent / "tasks" / task_file
    return f"include: {json.dumps(str(path), ensure_ascii=False)}\n"
