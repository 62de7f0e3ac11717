"""Reproduces a table of the papers from its config, with the paper's values beside ours.

On the bundled example, with a small scorer and no answering model:

    python -m experiments.reproduce --config=configs/wfs_table4_components.py --scorer=siglip2

For the paper's own table, give a benchmark's --manifest and --video_dir, and its --model.
"""

from pathlib import Path

from absl import app, flags
from ml_collections import config_flags

import framesel_jax as fs

CONFIG = config_flags.DEFINE_config_file("config", None, "A file of configs/.")
MANIFEST = flags.DEFINE_string("manifest", "examples/gallery.jsonl", "The questions.")
VIDEO_DIR = flags.DEFINE_string("video_dir", None, "The videos, if not beside the manifest.")
SCORER = flags.DEFINE_string("scorer", None, "A model to score frames, in place of the config's.")
MODEL = flags.DEFINE_string("model", None, "The model that answers. Without one, none is asked.")
SERVER = flags.DEFINE_string("server", None, "The URL that serves it, if it is not local.")
OUT = flags.DEFINE_string("out", "out/reproduce", "The folder for the stores and the tables.")


def main(_: list[str]) -> None:
    out, video_dir = Path(OUT.value), VIDEO_DIR.value or Path(MANIFEST.value).parent
    scorer = {"scorer": SCORER.value} if SCORER.value else {}
    stores = fs.extract(MANIFEST.value, out / "store", video_dir, config=CONFIG.value, **scorer)
    result = fs.sweep(stores, config=CONFIG.value)
    result.save(out)
    print(result)
    if MODEL.value:
        print(fs.answer(result, MODEL.value, video_dir, out, SERVER.value))


if __name__ == "__main__":
    flags.mark_flag_as_required("config")
    app.run(main)
