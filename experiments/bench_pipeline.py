"""One question on one video, as whole processes, beside decord with float32 PyTorch.

Every cold run starts from an empty cache folder, so it also compiles everything.
"""

import itertools
import json
import sys
import tempfile

from absl import app, flags

import framesel_jax as fs
from experiments import timing

VIDEO = flags.DEFINE_string("video", None, "A long video.", required=True)
PEER = flags.DEFINE_bool("peer", True, "Also run the PyTorch pipeline, which takes longest.")
QUERY, SECOND_QUERY = "What colour is the flower?", "Where do the two people talk?"


def main(_: list[str]) -> None:
    def select(cache: str, query: str, *more: str) -> timing.Run:
        return timing.run_module(
            "framesel_jax",
            "select",
            VIDEO.value,
            f"--query={query}",
            f"--cache_dir={cache}",
            "--json",
            *more,
        )

    runs = {}
    with tempfile.TemporaryDirectory() as folder:
        runs["dense, cold"] = select(f"{folder}/dense", QUERY)
        runs["dense, second question"] = select(f"{folder}/dense", SECOND_QUERY)
        runs["MEC, cold"] = select(f"{folder}/mec", QUERY, "--method=mec")
        runs["sparse, cold"] = select(f"{folder}/sparse", QUERY, "--sampling=sparse")
        print({name: round(run.seconds, 1) for name, run in runs.items()}, file=sys.stderr)
        if PEER.value:
            runs["decord + PyTorch float32"] = timing.run_module(
                "experiments.torch_pipeline", VIDEO.value, QUERY
            )
        scorer, questions = fs.load_scorer(), map("question {}".format, itertools.count())
        inside = timing.race(
            {
                "select": lambda: fs.select_frames(
                    VIDEO.value, next(questions), scorer=scorer, cache_dir=f"{folder}/dense"
                ),
                "text": lambda: scorer.read(next(questions)),
            },
            rounds=5,
        )
    baseline, *_ = reversed(runs.values()) if PEER.value else runs.values()
    for name, run in runs.items():
        encoded = json.loads(run.output)["frames_encoded"] if run.output.startswith("{") else "all"
        print(
            f"{name:26} {run.seconds:6.1f} s {baseline.seconds / run.seconds:6.1f}x "
            f"{run.megabytes:6.0f} MB  encoded {encoded}"
        )
    print(
        f"a further question in one process: {inside['select']:.3f} s; the text tower: "
        f"{inside['text']:.3f} s"
    )


if __name__ == "__main__":
    app.run(main)
