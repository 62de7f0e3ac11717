"""Parallel decoding, memory on long and large videos, and leaks. Needs the ffmpeg program.

A one-layer random model with SigLIP 2's input size and embedding width stands in for it, so
that hours of video take minutes. Every array that grows with a video keeps its real size.
"""

import functools
import gc
import multiprocessing
import os
import subprocess
import tempfile
from pathlib import Path

import jax
import numpy as np
from absl import app, flags

import framesel_jax as fs
from benchmarks import timing
from framesel_jax.pipeline.sampling.window import Window

VIDEO = flags.DEFINE_string("video", None, "A video of about a quarter of an hour.", required=True)


def ffmpeg(*arguments) -> None:
    subprocess.run(["ffmpeg", "-v", "error", *map(str, arguments)], check=True)


def save_representative(folder: Path) -> None:
    import transformers

    from tests import random_models

    small = {"num_hidden_layers": 1, "intermediate_size": 64}
    config = transformers.SiglipConfig(
        vision_config=small | {"patch_size": 56},
        text_config=small | random_models.TOKEN_IDS | {"vocab_size": 260},
    )
    random_models.save(transformers.SiglipModel(config), folder)


def decoding() -> None:
    def read(threads: int) -> int:
        video = fs.Video(VIDEO.value, threads)
        return sum(1 for _ in video.stream(Window(video, fs.Sampling()).candidates()))

    rivals = {f"{n} thread(s)": functools.partial(read, n) for n in (1, os.cpu_count())}
    for name, seconds in timing.race(rivals, rounds=1, warm=False).items():
        print(f"decoding at 1 fps on {name}: {seconds:.1f} s", flush=True)


def memory(folder: Path) -> None:
    large = folder / "4k.mp4"
    ffmpeg(
        "-i",
        VIDEO.value,
        "-t",
        40,
        "-vf",
        "fps=2,scale=3840:2160",
        "-preset",
        "ultrafast",
        "-g",
        10,
        large,
    )
    for source, copies, modes in ((VIDEO.value, 11, ("dense", "sparse")), (large, 10, ("dense",))):
        longer = folder / f"x{copies}.mp4"
        ffmpeg("-stream_loop", copies - 1, "-i", source, "-c", "copy", longer)
        for mode in modes:
            for path in (source, longer):
                run = timing.run_module(
                    "framesel_jax",
                    "select",
                    path,
                    "--query=a",
                    f"--scorer={folder}",
                    "--nocache",
                    f"--sampling={mode}",
                )
                video = fs.Video(path)
                print(
                    f"{video.height}p, {video.duration:6.0f} s, {mode:6}: {run.megabytes:5.0f} "
                    f"MB, {run.seconds:4.0f} s",
                    flush=True,
                )


def leaks(folder: Path) -> None:
    compiled, clip = [], folder / "small.mp4"
    jax.monitoring.register_event_duration_secs_listener(
        lambda event, *_, **__: compiled.append("backend_compile" in event)
    )
    ffmpeg("-i", VIDEO.value, "-vf", "fps=1,scale=64:36", "-frames:v", 1010, clip)
    duration = fs.Video(clip).duration
    for done, length in enumerate(np.random.default_rng(0).permutation(1000) + 10, 1):
        fs.select_frames(
            clip,
            f"query {done}",
            8,
            scorer=folder,
            fps=length / duration,
            cache_dir=folder,
            progress=False,
        )
        if done % 250 == 0:
            gc.collect()
            resident = (
                int(Path("/proc/self/statm").read_text().split()[1])
                * os.sysconf("SC_PAGE_SIZE")
                / 1e6
            )
            handles = len(list(Path("/proc/self/fd").iterdir()))
            print(
                f"{done:4} lengths: {resident:.0f} MB, {handles} open files, {sum(compiled)} "
                "compilations",
                flush=True,
            )


def main(_: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        # A child's peak memory starts from its parent's, so PyTorch stays out of this process.
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            pool.apply(save_representative, [Path(folder)])
        memory(Path(folder))
        decoding()
        leaks(Path(folder))


if __name__ == "__main__":
    app.run(main)
