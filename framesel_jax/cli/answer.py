"""The command `framesel answer`, which asks a model about picked frames and scores its replies."""

import sys

from absl import flags

from framesel_jax.ablation.answer import answer
from framesel_jax.cli import options

FLAGS = ("model", "video_dir", "server", "blind", "samples", "baseline", "tokens", "max_side")
FURTHER_FLAGS = ("time_codes", "subtitles", "max_tokens", "concurrency")


def run(values: flags.FlagValues, arguments: list[str]) -> int:
    """Runs `framesel answer`, which asks a model the questions in keyframe files or sweeps.

    `values` are the parsed flags, and `arguments` name those files or folders. It saves the answers
    and prints a table of accuracies. Returns 1 if any question went unanswered, or else 0.
    """
    out = options.required_path(values, "out")
    given = {name: getattr(values, name) for name in (*FLAGS, *FURTHER_FLAGS)}
    given |= {"out": out, "names": options.display_names(values), **options.scope(values)}
    if values.dry_run:
        return options.report_estimates({out: answer(arguments, dry_run=True, **given)})
    result = answer(arguments, **given)
    if arguments:
        print(f"{result.requests} answers needed a request", file=sys.stderr)
    if table := str(result):
        print(table)
    print(f"Wrote {len(result.answers)} answers to {out}", file=sys.stderr)
    advice = "; run this again to repeat the requests" if result.worth_repeating else ""
    return options.report_failures(result.errors, f"are not scored (*){advice}")
