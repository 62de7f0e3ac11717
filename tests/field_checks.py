"""Whether a clip of `field_clips` is read as its row says."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import framesel_jax as fs
from framesel_jax.pipeline.sampling.window import Window
from tests.field_clips import BARS, CLIPS, RATE, SIZE, expected, number_on

REOPEN = """
import sys, av, framesel_jax as fs
av.logging.set_level(av.logging.ERROR)
for _ in range(40):
    fs.Video(sys.argv[1]).read([3, 60])
"""


def find_faults(name: str, path: Path) -> Iterator[str]:
    clip, times = CLIPS[name], np.array(expected(name)["times"])
    video = fs.Video(path, threads=2)
    if (video.width, video.height) != clip.size:
        yield f"size {video.width}x{video.height}, not {clip.size[0]}x{clip.size[1]}"
    first, last = clip.damaged or (0, 0)
    if not clip.frames - (last - first) <= len(video) <= clip.frames:
        yield f"{len(video)} frames, not {clip.frames}"
        return
    numbers = np.r_[:first, last : clip.frames]
    indices = np.where(numbers < last, numbers, numbers - (clip.frames - len(video)))
    if (off := np.abs(video.times[indices] - times[numbers]).max()) > clip.slack:
        yield f"times off by up to {off:.2f} s"

    if clip.colour is not None:
        step = SIZE[0] // len(BARS)
        seen = video.read([5])[0, SIZE[1] // 2, step // 2 :: step].astype(int)
        if (off := np.abs(seen - BARS).max()) > clip.colour:
            yield f"colours off by up to {off}: red is {seen[0].tolist()}, not {list(BARS[0])}"
    elif clip.repeatable:
        in_order = fs.Video(path, threads=1).read(indices)
        if differ := [i for i in (10, 60, 110, 160) if (video.read([i])[0] != in_order[i]).any()]:
            yield f"frames {differ} differ when read alone"
    else:
        shown = dict(zip(numbers, map(number_on, video.read(indices)), strict=True))
        wrong = {number for number, seen in shown.items() if seen != number}
        alone = zip(numbers[7::23], indices[7::23], strict=True)
        wrong |= {number for number, i in alone if number_on(video.read([i])[0]) != number}
        if wrong:
            yield f"{len(wrong)} wrong pictures, from picture {min(wrong)}"

    if clip.damaged:
        fs.select_frames(video, None, fps=RATE, cache=False, progress=False).images()
    if clip.duration is not None:
        if abs(video.duration - clip.duration) > 0.1:
            yield f"lasts {video.duration:.2f} s, not {clip.duration}"
        if len(video) - 1 not in Window(video, fs.Sampling()).candidates():
            yield "the last picture is never a candidate"
    if clip.logging:
        try:
            subprocess.run([sys.executable, "-c", REOPEN, str(path)], timeout=45, check=True)
        except subprocess.TimeoutExpired:
            yield "hangs with PyAV's logging on"
