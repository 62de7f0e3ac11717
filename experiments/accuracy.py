"""Goes from a manifest to a table of accuracies, with a small local model.

python -m experiments.accuracy
"""

from pathlib import Path

import pandas as pd
from absl import app, flags

import framesel_jax as fs

MANIFEST = flags.DEFINE_string("manifest", "examples/gallery.jsonl", "Questions with answers.")
VIDEO_DIR = flags.DEFINE_string("video_dir", "examples", "The folder of videos.")
MODEL = flags.DEFINE_string("model", "HuggingFaceTB/SmolVLM2-256M-Video-Instruct", "Who answers.")
OUT = flags.DEFINE_string("out", "out/accuracy", "The folder for the store and the results.")


def main(_: list[str]) -> None:
    out = Path(OUT.value)
    store = fs.extract(MANIFEST.value, out / "store", video_dir=VIDEO_DIR.value)
    result = fs.sweep(store, ["wfs", "centred"], budgets=[2], grid={"mmr_lambda": [0.3, 0.7]})
    result.save(out)
    answers = fs.answer(result, MODEL.value, video_dir=VIDEO_DIR.value, out=out)
    table = pd.DataFrame(answers.table()).query("breakdown == 'all'")
    print(table[["method", "mmr_lambda", "budget", "accuracy", "low", "high"]])


if __name__ == "__main__":
    app.run(main)
