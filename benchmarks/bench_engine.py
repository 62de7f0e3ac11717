"""How well the engine overlaps decoding with encoding, and what further questions cost in memory.

The scorer is a stand-in that sleeps for each batch, as the host does while a device works.
"""

import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from absl import app, flags

import framesel_jax as fs
from benchmarks import timing
from framesel_jax.encoders.resize import Resize
from framesel_jax.pipeline.sampling.window import Window

VIDEO = flags.DEFINE_string("video", None, "At least five minutes of footage.", required=True)
QUESTIONS = flags.DEFINE_integer("questions", 0, "Only select for this many questions.")
MEMORY = flags.DEFINE_bool("memory", True, "Also measure the memory of many questions.")
SECONDS = np.geomspace(4, 300, 20).round()


class Device:
    """A batch takes the same time however full it is."""

    batch_size, resize = 64, Resize(224)

    def __init__(self, seconds_a_frame: float) -> None:
        self.pause = seconds_a_frame * self.batch_size

    def score(self, images: np.ndarray, queries: list[str]) -> np.ndarray:
        time.sleep(self.pause)
        return np.tile(images[:, 0, 0, 0], (len(queries), 1))

    def embed(self, images: np.ndarray) -> np.ndarray:
        return images[:, :16, :16].reshape(len(images), -1)


def overlap(folder: Path) -> None:
    paths = [folder / f"{number}.mp4" for number in range(len(SECONDS))]
    for path, seconds in zip(paths, np.random.default_rng(0).permutation(SECONDS), strict=True):
        cut = ["-t", str(seconds), "-c", "copy", str(path)]
        subprocess.run(["ffmpeg", "-v", "error", "-i", VIDEO.value, *cut], check=True)

    def decode() -> int:
        videos = map(fs.Video, paths)
        return sum(
            1
            for v in videos
            for _ in v.stream(Window(v, fs.Sampling()).candidates(), Device.resize)
        )

    def batch(scorer: Device) -> None:
        recipe = fs.Recipe(method="wfs", scorer=scorer, sampling="dense", cache=None)
        for _, _, error in fs.select_jobs((fs.Job(path, "query") for path in paths), recipe):
            if error:
                raise error

    batch(Device(0))  # Compiles.
    frames, once = decode(), timing.race({"": decode}, 1, warm=False)[""]
    for ratio in (0.5, 1, 2):
        device = Device(ratio * once / frames)
        best = timing.race({"decode": decode, "batch": lambda: batch(device)}, 2, warm=False)  # noqa: B023
        print(
            f"decoding {best['decode']:.1f} s, encoding {ratio * once:.1f} s: the batch takes "
            f"{best['batch']:.1f} s, {best['batch'] / max(best['decode'], ratio * once):.2f}x"
        )


def main(_: list[str]) -> None:
    if QUESTIONS.value:
        queries = [f"question {number}" for number in range(QUESTIONS.value)]
        fs.select_frames(VIDEO.value, queries, scorer=Device(0), cache=False)
        return
    for count in (5, 500) if MEMORY.value else ():
        run = timing.run_module(__spec__.name, f"--video={VIDEO.value}", f"--questions={count}")
        print(f"{count} questions: {run.megabytes:.0f} MB", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        overlap(Path(folder))


if __name__ == "__main__":
    app.run(main)
