"""How often the default sampling encodes a two-second cut to other footage.

The cuts are spliced into a copy of the video, which is encoded with or without a keyframe at each.
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
from absl import app, flags

import framesel_jax as fs

VIDEO = flags.DEFINE_string("video", None, "Some minutes of busy footage.", required=True)
GALLERY = Path(__file__).parents[1] / "examples" / "gallery.mp4"
EVERY = 23.37


class Nothing:
    def score(self, images: np.ndarray, queries: list[str]) -> np.ndarray:
        return np.zeros((len(queries), len(images)))

    def embed(self, images: np.ndarray) -> np.ndarray:
        return images[:, 0, 0, 2:] == images[:, 0, 0].max(axis=1, keepdims=True)

    def resize(self, image: np.ndarray) -> np.ndarray:
        """Whether the frame has the events' blue corner."""
        blue = (image[1, 1].astype(int) - [0, 0, 255]) ** 2
        return np.array([[[0, 1, 2 * (blue.sum() < 3000)]]], np.uint8)


def main(_: list[str]) -> None:
    video = fs.Video(VIDEO.value)
    event = f"[1]scale={video.width}:{video.height},drawbox=0:0:8:8:blue:fill[event]"
    splice = f"{event};[0][event]overlay=shortest=1:enable='gte(mod(t,{EVERY}),{EVERY - 2})'"
    for name, options in (("with keyframes at cuts", []), ("without", ["-sc_threshold", "0"])):
        with tempfile.TemporaryDirectory() as folder:
            inputs = [
                "-i",
                VIDEO.value,
                "-stream_loop",
                "-1",
                "-i",
                GALLERY,
                "-filter_complex",
                splice,
            ]
            path = Path(folder) / "spliced.mp4"
            subprocess.run(
                ["ffmpeg", "-v", "error", *inputs, "-preset", "veryfast", *options, path],
                check=True,
            )
            timeline = fs.select_frames(
                path, "-", method="topk", scorer=Nothing(), cache=False
            ).timeline
        found = np.unique((timeline.times[timeline.features[:, 0] > 0] / EVERY - 0.5).round())
        print(f"{name}: {len(found)} of {int(video.duration / EVERY)} events were encoded")


if __name__ == "__main__":
    app.run(main)
