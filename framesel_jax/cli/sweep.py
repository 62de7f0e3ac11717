"""The command `framesel sweep`, which runs many selector settings over score stores."""

import sys

from absl import flags

from framesel_jax.ablation.sweep import sweep
from framesel_jax.ablation.sweep_result import output_folder
from framesel_jax.cli import options
from framesel_jax.support.errors import InputError


def run(values: flags.FlagValues, arguments: list[str]) -> int:
    """Runs `framesel sweep`, which tries many selector settings and budgets on score stores.

    `values` are the parsed flags, and `arguments` may name stores besides those of --store. It
    saves the keyframes and metrics in --out, and prints a table of the mean metrics. Returns 1 if
    any question has no scores, or else 0.
    """
    out, shard = options.required_path(values, "out"), options.shard(values)
    if not (stores := [*values.store, *arguments]):
        raise InputError("--store is required")
    output_folder(out)  # A clash shows before the work.
    options.keep_compiled_programs(values)
    result = sweep(
        stores if len(stores) > 1 else stores[0],
        list(dict.fromkeys(values.method)),
        values.budget or None,
        options.assignments(values.grid, "grid"),
        config=values.config,
        choose_on=values.choose_on,
        report_on=values.report_on,
        choose_by=values.choose_by,
        baseline=values.baseline,
        names=options.display_names(values),
        shard=shard,
        progress=True,
        **options.scope(values),
    )
    if not result.save(out):
        print(
            f"This shard is done; the last to finish writes the results to {out}", file=sys.stderr
        )
        return 0
    print(result)
    print(f"Wrote keyframes and metrics for {result.size} questions to {out}", file=sys.stderr)
    return options.report_failures(result.errors, "are not in the table")
