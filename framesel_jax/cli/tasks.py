"""`framesel tasks`: turns the keyframes of a batch or a sweep into lmms-eval tasks."""

import shlex
from pathlib import Path

from absl import flags

from framesel_jax.ablation.datasets.manifest import Subset
from framesel_jax.ablation.datasets.question import Question, VideoFolder
from framesel_jax.ablation.datasets.recorded import Recorded
from framesel_jax.ablation.lmms_tasks import write_tasks
from framesel_jax.ablation.prompts import Prompter
from framesel_jax.ablation.runs import read_runs
from framesel_jax.chat.sizing import PIXELS_PER_TOKEN
from framesel_jax.cli import options
from framesel_jax.support.errors import InputError


def run(values: flags.FlagValues, arguments: list[str]) -> None:
    """Runs `framesel tasks`, which writes lmms-eval tasks that show a model the picked frames.

    `values` are the parsed flags, and `arguments` holds a keyframe file or a sweep's folder. It
    prints the lmms-eval command that runs the tasks.
    """
    keyframes = Path(options.one_argument(arguments, "KEYFRAMES"))
    video_dir, out = (options.required_path(values, name) for name in ("video_dir", "out"))
    shown = {"max_side": values.max_side or 0, "max_pixels": values.tokens * PIXELS_PER_TOKEN}
    shown["time_codes"] = values.time_codes
    runs = read_runs(keyframes, Subset.of(**options.scope(values)))
    if values.benchmark:
        raise InputError("a benchmark of your own is scored by `answer`, not by lmms-eval")
    prompter = Prompter(runs, videos := VideoFolder(video_dir), values.subtitles, None)

    def prompt(question: Question, frames: Recorded) -> tuple[Recorded, str, str]:
        request = prompter.request(question, frames, 0)
        return request.frames, request.lead, request.prompt

    names = ",".join(write_tasks(runs, videos, out, values.name, shown, prompt))
    print(f"lmms-eval --include_path {shlex.quote(str(out))} --tasks {names} --model MODEL")
