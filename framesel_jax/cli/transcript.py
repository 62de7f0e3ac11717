"""`framesel transcript`: prints a video's subtitles, speech or on-screen text."""

from absl import flags

from framesel_jax.cli import options
from framesel_jax.pipeline.jobs import Job
from framesel_jax.pipeline.transcript import read_lines
from framesel_jax.support.errors import InputError
from framesel_jax.words.subtitles import as_srt


def run(values: flags.FlagValues, arguments: list[str]) -> None:
    """Runs `framesel transcript`, which prints a video's subtitles, speech or screen text as SRT.

    `values` are the parsed flags, and `arguments` holds the video.
    """
    job = Job(options.one_argument(arguments, "VIDEO"))
    lines = read_lines(job, options.models(values), True)
    if not (lines or values.speech or values.ocr):
        raise InputError("no subtitles were found; --speech makes them, and --ocr reads the screen")
    print(options.printable(as_srt(lines)), end="")
