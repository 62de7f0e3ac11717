"""The speed and fidelity of each of `ideas.py`. On a CPU, float8 is emulated: read its cosine."""

import dataclasses
from pathlib import Path

import jax
import numpy as np
from absl import app, flags

import framesel_jax as fs
from benchmarks import timing
from benchmarks.ideas import IDEAS
from framesel_jax.support import hardware

GALLERY = Path(__file__).parents[1] / "examples/gallery.mp4"


def compare(name: str | Path, images: np.ndarray, only: list[str] | None = None) -> None:
    """Prints a line for each idea, as it ends."""

    def embedding(dtype: str | None):
        with hardware.assume(dataclasses.replace(hardware.current(), float8=True)):
            scorer = fs.load_scorer(name, dtype)
        network = scorer._network("vision")
        frames = np.stack([scorer.resize(image) for image in images])
        batches = np.split(frames, range(scorer.batch_size, len(frames), scorer.batch_size))
        encode = jax.jit(
            lambda network, frames: network.encode_images(frames)[0],
            compiler_options=fs.COMPILER_OPTIONS,
        )
        return lambda: np.concatenate([encode(network, batch) for batch in batches])

    exact = embedding("float32")()
    for title in only or IDEAS:
        idea, dtype = IDEAS[title]
        with idea():
            embed = embedding(dtype)
            cosines = (embed() * exact).sum(axis=1)
            (taken,) = timing.race({title: embed}, rounds=2, warm=False).values()
        print(
            f"{title:34} {len(images) / taken:7.1f} frames/s, cosine {cosines.mean():.4f}",
            flush=True,
        )


def main(_: list[str]) -> None:
    if flags.FLAGS.as_gpu:
        with hardware.assume(hardware.Hardware.of_gpu((9, 0), 1 << 33)):
            return _compare_on_video()
    return _compare_on_video()


def _compare_on_video() -> None:
    video, count = fs.Video(flags.FLAGS.video), flags.FLAGS.frames
    compare(flags.FLAGS.scorer, video.read(np.linspace(0, len(video) - 1, count).astype(int)))


if __name__ == "__main__":
    flags.DEFINE_string("video", str(GALLERY), "Frames come from here.")
    flags.DEFINE_integer("frames", 16, "How many.")
    flags.DEFINE_string("scorer", "siglip2", "The model.")
    flags.DEFINE_bool("as_gpu", False, "Round as a GPU would. Only the cosines then count.")
    app.run(main)
