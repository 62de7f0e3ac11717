"""Every distinct WFS-SB setting of Tables 4, 5, 6, 8 and 12 over a store the size of Video-MME.

Each size is one whole `framesel sweep` process, with compilation and all its output.
"""

import os
import runpy
import tempfile
from pathlib import Path

import numpy as np
from absl import app, flags

from benchmarks import timing
from framesel_jax.ablation import settings, store
from framesel_jax.ablation.datasets.question import Question
from tests import synthetic

TABLES = (4, 5, 6, 8, 12)
# Seconds: Video-MME's short, medium and long videos.
LENGTHS = ((11, 120), (240, 900), (1800, 3600))
VIDEOS, QUESTIONS, WIDTH = 900, 3, 256


def get_config():
    distinct = {}
    for table in TABLES:
        (path,) = (Path(__file__).parents[1] / "configs").glob(f"wfs_table{table}_*.py")
        for name, selector in settings.selectors_of(
            runpy.run_path(str(path))["get_config"]()
        ).items():
            distinct.setdefault(selector, name)
    return settings.experiment({name: selector for selector, name in distinct.items()})


def make_store(folder: Path, scale: int) -> None:
    """Beyond the first 900, videos are hard links, to spare the disk. Each is still run."""
    random, parts = np.random.default_rng(0), folder / store.VIDEOS
    parts.mkdir(parents=True)
    questions, locations = [], []
    for video in range(VIDEOS * scale):
        if video < VIDEOS:
            n = random.integers(*LENGTHS[video % 3], endpoint=True)
            scores = np.stack([synthetic.curve(random, n) for _ in range(QUESTIONS)])
            features = random.standard_normal((n, WIDTH), np.float32)
            (parts / str(video)).write_bytes(
                store.Part(
                    30 * np.arange(n), np.arange(n), n, {"features": features}, {"scores": scores}
                ).encode()
            )
        else:
            os.link(parts / str(video % VIDEOS), parts / str(video))
        for row in range(QUESTIONS):
            questions.append(
                Question({"id": len(questions)}, evidence=[[2, 9]], task=f"task {video % 12}")
            )
            locations.append(store.Location(str(video), row))
    store.write_index(folder, {"synthetic": True}, questions, locations)


def main(_: list[str]) -> None:
    for scale in map(int, flags.FLAGS.scales):
        with tempfile.TemporaryDirectory() as folder:
            make_store(Path(folder), scale)
            run = timing.run_module(
                "framesel_jax",
                "sweep",
                f"--config={__file__}",
                f"--store={folder}",
                f"--out={folder}/out",
                "--nocache",
            )
        count = len(settings.selectors_of(get_config()))
        print(
            f"{count} settings, {VIDEOS * QUESTIONS * scale} questions: {run.seconds:.0f} s, "
            f"{run.megabytes:.0f} MB",
            flush=True,
        )


if __name__ == "__main__":
    flags.DEFINE_list("scales", ["1", "10"], "Multiples of 2,700 questions.")
    app.run(main)
