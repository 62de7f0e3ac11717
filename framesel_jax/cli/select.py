"""`framesel select`: picks the frames of one video for one or more questions."""

import json
import sys
from pathlib import Path
from typing import Any

from absl import flags

from framesel_jax.chat.content import shortened
from framesel_jax.cli import options
from framesel_jax.pipeline.jobs import Job
from framesel_jax.pipeline.keyframes import Keyframes
from framesel_jax.pipeline.select import select_one
from framesel_jax.support.clock import time_code


def run(values: flags.FlagValues, arguments: list[str]) -> None:
    """Runs `framesel select`, which picks a video's frames for each query and prints them.

    `values` are the parsed flags, and `arguments` holds the video. With --out, the frames are also
    saved, with a report.
    """
    video = options.one_argument(arguments, "VIDEO")
    models = options.models(values)
    queries: list[Any] = [*values.query, *map(Path, values.image)]
    count = 1 if values.joint or not queries else len(queries)
    if values.out:
        from framesel_jax.report import export  # Late: Matplotlib is slow to import.

        export.output_folder(out := options.required_path(values, "out"), count)
    results = select_one(Job(video, queries), models, True)
    for number, keyframes in enumerate(results):
        if values.json:
            print(json.dumps(keyframes.to_dict() | {"video": video}), flush=True)
        else:
            print(f"\n{table(keyframes)}" if number else table(keyframes), flush=True)
    if values.out:
        export.save([keyframes.analysis() for keyframes in results], out)
        frames = sum(map(len, results))
        print(f"Wrote {frames} frames, a picture and a report to {out}", file=sys.stderr)


def table(keyframes: Keyframes) -> str:
    """Formats the picked frames as a text table, with a title and a row for each frame."""
    facts = [keyframes.method, keyframes.scorer, f"{keyframes.frames_encoded} frames encoded"]
    lines = [
        f"{keyframes.title}  ({', '.join(filter(None, facts))})",
        "       time     frame   score  rank",
    ]
    for frame in keyframes.to_dict()["frames"]:
        score = "-" if frame["score"] is None else f"{frame['score']:.3f}"
        notes = [frame.get("words", "")]
        if frame.get("reason", keyframes.query) != keyframes.query:
            notes.insert(0, f"[{shortened(frame['reason'], 40)}]")
        if frame.get("weak"):
            notes.insert(0, "(weak)")
        numbers = f"{time_code(frame['time']):>11} {frame['index']:9} {score:>7} {frame['rank']:5}"
        lines.append(f"{numbers}  {options.one_line(' '.join(notes))}".rstrip())
    return "\n".join(lines)
