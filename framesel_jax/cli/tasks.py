"""usage: framesel tasks KEYFRAMES --video_dir=DIR --out=DIR

Writes an lmms-eval task that feeds a model the frames recorded by `framesel batch` or `sweep`.
"""

import shlex
from pathlib import Path

from absl import flags

from framesel_jax.cli import options
from framesel_jax.lmms.task import write_task


def define_flags(values: flags.FlagValues, arguments: list[str]) -> None:
    """Adds this command's flags."""
    flags.DEFINE_string("video_dir", None, "The folder of videos.", values)
    flags.DEFINE_string("out", None, "The folder to pass to lmms-eval as --include_path.", values)
    flags.DEFINE_string("name", None, "The task's name, if not framesel_<benchmark>.", values)
    flags.DEFINE_integer(
        "max_side", None, "Shrink frames to this many pixels.", 1, flag_values=values
    )
    flags.DEFINE_bool("time_codes", True, "Tell chat models each frame's time.", values)


def run(values: flags.FlagValues, arguments: list[str]) -> None:
    """Writes the task, and prints the command that runs it."""
    keyframes = Path(options.one_argument(arguments, "KEYFRAMES"))
    video_dir, out = (options.required_path(values, name) for name in ("video_dir", "out"))
    name = write_task(keyframes, video_dir, out, values.name, values.max_side, values.time_codes)
    print(f"lmms-eval --include_path {shlex.quote(str(out))} --tasks {name} --model MODEL")
