"""`extract` over 720p videos with three questions each, beside the WFS-SB authors' way.

Both score a frame a second with BLIP-2. Theirs decodes with decord and runs the whole PyTorch
model for each question. Weights are random and videos are synthetic, so nothing is downloaded.
"""

import json
import shutil
import subprocess
import time
from pathlib import Path

import av
import decord
import numpy as np
import torch
import transformers

from framesel_jax.cli import main
from framesel_jax.support.threads import cores
from tests import random_models

QUESTIONS = [letter * 30 for letter in "abc"]
CONFIG = Path(__file__).parents[1] / "configs/wfs_paper.py"
WATCH = "nvidia-smi --query-gpu=utilization.gpu --format=csv,noheader,nounits -lms 100"


def write_720p(path: Path, seconds: int) -> None:
    """Shots of a few seconds, each a pan over a blocky picture."""
    random = np.random.default_rng(0)
    with av.open(str(path), "w") as container:
        options = {"preset": "veryfast", "g": "150"}
        stream = container.add_stream("libx264", 30, options, width=1280, height=720)
        for number in range(30 * seconds):
            if number % 210 == 0:
                scene = random.integers(0, 256, (135, 220), np.uint8).repeat(8, 0).repeat(8, 1)
            view = np.ascontiguousarray(scene[:, 2 * (number % 210) :][:, :1280])
            container.mux(stream.encode(av.VideoFrame.from_ndarray(view, "yuv420p")))
        container.mux(stream.encode())


@torch.inference_mode()
def authors_way(model: torch.nn.Module, video: Path) -> float:
    """Seconds for one video."""
    side, start = model.config.vision_config.image_size, time.perf_counter()
    processor = transformers.BlipImageProcessorPil(size={"height": side, "width": side})
    for question in QUESTIONS:
        reader = decord.VideoReader(str(video))
        frames = np.arange(0, len(reader), int(reader.get_avg_fps()))
        ids = torch.tensor([random_models.byte_tokenizer().encode(question).ids])
        for part in np.array_split(frames, -(-len(frames) // 32)):
            pixels = processor(list(reader.get_batch(part).asnumpy()), return_tensors="pt")
            text = ids.expand(len(part), -1).to(model.device)
            given = pixels.pixel_values.to(model.device, model.dtype), text, torch.ones_like(text)
            model(*given, use_image_text_matching_head=True).logits_per_image.cpu()
    return time.perf_counter() - start


def run(model: torch.nn.Module, saved: Path, videos: int, seconds: int) -> None:
    """`saved` is the folder of the `model`. Ours includes loading it and compiling."""
    folder = saved.parent
    write_720p(first := folder / "video.mp4", seconds)
    names = [Path(shutil.copy(first, folder / f"{n}.mp4")).name for n in range(videos)]
    rows = [{"video": name, "question": question} for name in names for question in QUESTIONS]
    (manifest := folder / "questions.json").write_text(json.dumps(rows))
    watching = shutil.which("nvidia-smi")
    watch = watching and subprocess.Popen(WATCH.split(), stdout=subprocess.PIPE, text=True)
    start, used = time.perf_counter(), time.process_time()
    flags = [f"--config={CONFIG}", f"--scorer={saved}", "--nocache", f"--out={folder}/store"]
    if main.run(["extract", str(manifest), *flags]):
        raise SystemExit("some videos failed")
    taken, used = time.perf_counter() - start, time.process_time() - used
    print(
        f"ours: {taken / videos:.2f} s a video; {cores()} cores {used / taken / cores():.0%} busy"
    )
    if watch:
        watch.terminate()
        print(f"the device was {np.mean([*map(float, watch.stdout)]):.0f}% busy")
    theirs = min(authors_way(model, first) for _ in range(2))
    print(f"the authors' way: {theirs:.2f} s a video, {theirs / taken * videos:.1f}x")
