"""`framesel tasks`."""

import shlex
from pathlib import Path

from absl import flags

from framesel_jax.chat.sizing import PIXELS_PER_TOKEN
from framesel_jax.cli import options
from framesel_jax.datasets.question import VideoFolder
from framesel_jax.datasets.runs import read_runs
from framesel_jax.lmms.task import write_tasks


def run(values: flags.FlagValues, arguments: list[str]) -> None:
    """Writes the task, and prints the command that runs it."""
    keyframes = Path(options.one_argument(arguments, "KEYFRAMES"))
    video_dir, out = (options.required_path(values, name) for name in ("video_dir", "out"))
    shown = {"max_side": values.max_side or 0, "max_pixels": values.tokens * PIXELS_PER_TOKEN}
    shown["time_codes"] = values.time_codes
    runs = read_runs(keyframes, options.subset(values))
    names = ",".join(write_tasks(runs, VideoFolder(video_dir), out, values.name, shown))
    print(f"lmms-eval --include_path {shlex.quote(str(out))} --tasks {names} --model MODEL")
