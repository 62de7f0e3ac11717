"""`select_batch` beside one NumPy pass over the features, and beside WFS-SB in NumPy."""

import functools

import jax
import numpy as np
from absl import app, flags

import framesel_jax as fs
from benchmarks import timing
from tests import numpy_wfs, synthetic

VIDEOS = flags.DEFINE_integer("videos", 2700, "How many videos of 1,040 frames and 256 features.")
LENGTH, WIDTH, BUDGET = 1040, 256, 32


def main(_: list[str]) -> None:
    random = np.random.default_rng(0)
    timelines = [synthetic.timeline(random, LENGTH, WIDTH) for _ in range(VIDEOS.value)]
    batch = fs.stack(timelines)
    seconds = timing.race(
        {
            "NumPy max of the features": lambda: [t.features.max() for t in timelines],
            "WFS, stacked": lambda: fs.select_batch(fs.WFS(), batch, BUDGET),
            "WFS, from a list": lambda: fs.select_batch(fs.WFS(), timelines, BUDGET),
            **{
                f"{kind.__name__}, stacked": functools.partial(
                    fs.select_batch, kind(), batch, BUDGET
                )
                for kind in (fs.MEC, fs.MMR, fs.Auto, fs.LDDR, fs.OMP)
            },
            "WFS in NumPy, pywt and SciPy": lambda: [
                numpy_wfs.select(t.scores, t.features, BUDGET) for t in timelines
            ],
        },
        rounds=3,
    )
    print(f"{len(timelines)} videos on {jax.devices()[0].device_kind}, jax {jax.__version__}")
    for name, taken in seconds.items():
        ratio = taken / seconds["NumPy max of the features"]
        print(
            f"{name:30} {1e3 * taken:8.1f} ms {1e3 * taken / len(timelines):7.3f} ms a video "
            f"{ratio:6.1f}x the max"
        )


if __name__ == "__main__":
    app.run(main)
