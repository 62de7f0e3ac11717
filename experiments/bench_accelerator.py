"""Everything on one accelerator: the recorded cases, the encoders, the core, a sweep and a batch.

It needs no download: weights are random and videos are synthetic.
"""

import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import av
import jax
import numpy as np
import torch
from absl import app, flags

import framesel_jax as fs
from experiments import bench_core, random_models, synthetic, timing
from framesel_jax import hardware
from framesel_jax.threads import cores

PARTS = flags.DEFINE_list("parts", "cases,blip2,siglip,core,sweep,batch", "What to run.")
FRAMES = flags.DEFINE_integer("frames", 1040, "For each encoder.")
# With one token to a byte, it is 32 tokens long.
QUERY = "a" * 30
VIDEOS, VIDEO_SECONDS = 48, 140


def cases(folder: Path) -> None:
    # At one length and width, and with wavelets as numbers, they need six compilations.
    right, recorded = 0, list(synthetic.recorded_cases())
    for case, wfs, timeline in recorded:
        features = timeline.features
        if features is not None:
            features = np.pad(features, ((0, 4096 - timeline.size), (0, 32 - features.shape[1])))
        padded = fs.Timeline(
            np.pad(timeline.scores, (0, 4096 - timeline.size)), features, length=timeline.size
        )
        ranks = np.asarray(_ranks(wfs.as_numbers(), padded, min(case["budget"], timeline.size)))
        right += np.flatnonzero(ranks >= 0).tolist() == case["selected"]
    print(f"{right} of {len(recorded)} recorded WFS-SB cases give exactly the recorded frames")


_ranks = jax.jit(fs.WFS.ranks)


def pytorch(model: torch.nn.Module, frames: np.ndarray, batch: int):
    pixels = torch.from_numpy(frames).to(model.device).permute(0, 3, 1, 2)
    ids = torch.tensor([random_models.byte_tokenizer().encode(QUERY).ids], device=model.device)

    @torch.inference_mode()
    def run() -> None:
        outputs = []
        for part in pixels.split(batch):
            part, text = (part / 255).to(model.dtype), ids.expand(len(part), -1)
            if hasattr(model, "qformer"):
                mask = torch.ones_like(text)
                outputs.append(
                    model(part, text, mask, use_image_text_matching_head=True).logits_per_image
                )
            else:
                outputs.append(model.vision_model(part).pooler_output)
        torch.cat(outputs).cpu()

    return run


def random_model(family: str, folder: Path) -> torch.nn.Module:
    with torch.device("cuda" if torch.cuda.is_available() else "cpu"):
        model = random_models.build(family, full_size=True).to(torch.bfloat16)
    random_models.save(model, folder / family)
    return model


def encoder(family: str, folder: Path) -> None:
    frames = np.random.default_rng(0).integers(0, 256, (FRAMES.value, 224, 224, 3), np.uint8)
    model, on_device, rivals = random_model(family, folder), jax.device_put(frames), {}
    fused = jax.jit(fs.score_and_select, static_argnums=4)
    for dtype in ["bfloat16", "float8"][: 1 + hardware.current().float8]:
        scorer = fs.load_scorer(folder / family, dtype)
        given = (scorer.network(), on_device, scorer.tokenize(QUERY), fs.WFS(), 32)
        rivals[f"ours, {dtype}"] = lambda given=given: fused(*given)
    # Batches of one size spare the compiled model a second compilation.
    rivals["eager PyTorch"] = pytorch(model, frames, FRAMES.value // 8)
    seconds = timing.race(rivals, rounds=2)
    for layer in model.vision_model.encoder.layers:
        layer.compile()
    seconds |= timing.race({"compiled PyTorch": rivals["eager PyTorch"]}, rounds=2)
    for name, taken in seconds.items():
        ratio = seconds["eager PyTorch"] / taken
        print(f"{family}, {len(frames)} frames, {name}: {taken:.3f} s, {ratio:.2f}x eager")


def sweep(folder: Path) -> None:
    random = np.random.default_rng(0)
    timelines = (synthetic.timeline(random, 1000, 256) for _ in range(300))
    rows = (
        {"video": f"v{number}", "scores": t.scores, "features": t.features, "fps": 1}
        for number, t in enumerate(timelines)
        for _ in range(3)
    )
    store, grid = (
        fs.write_store(folder / "store", rows),
        {"mmr_lambda": np.linspace(0, 1, 24).tolist()},
    )
    for turn in ("with compilation", "compiled"):
        taken = timing.race({"": lambda: fs.sweep(store, "wfs", 16, grid)}, 1, warm=False)[""]
        print(f"a sweep of 24 settings over {len(store)} questions, {turn}: {taken:.1f} s")


def write_720p(path: Path) -> None:
    """Shots of a few seconds, each a pan over a blocky picture."""
    random = np.random.default_rng(0)
    with av.open(str(path), "w") as container:
        options = {"preset": "veryfast", "g": "150"}
        stream = container.add_stream("libx264", 30, options, width=1280, height=720)
        for number in range(30 * VIDEO_SECONDS):
            if number % 210 == 0:
                scene = random.integers(0, 256, (135, 220), np.uint8).repeat(8, 0).repeat(8, 1)
            view = np.ascontiguousarray(scene[:, 2 * (number % 210) :][:, :1280])
            container.mux(stream.encode(av.VideoFrame.from_ndarray(view, "yuv420p")))
        container.mux(stream.encode())


def batch(folder: Path) -> None:
    if not (folder / "siglip").exists():
        random_model("siglip", folder)
    write_720p(first := folder / "video.mp4")
    jobs = [fs.Job(shutil.copy(first, folder / f"{n}.mp4"), QUERY) for n in range(VIDEOS)]
    for sampling in ("auto", "dense"):
        recipe = fs.Recipe(scorer=folder / "siglip", sampling=sampling, cache=None)
        list(fs.select_jobs(jobs[:1], recipe))
        query = [
            "nvidia-smi",
            "--query-gpu=utilization.gpu",
            "--format=csv,noheader,nounits",
            "-lms",
            "100",
        ]
        with subprocess.Popen(query, stdout=subprocess.PIPE, text=True) as monitor:
            start, used = time.perf_counter(), time.process_time()
            failed = [error for _, _, error in fs.select_jobs(jobs, recipe) if error]
            taken, used = time.perf_counter() - start, time.process_time() - used
            monitor.terminate()
            busy = np.mean([*map(float, monitor.stdout)])
        print(
            f"{VIDEOS} videos of {VIDEO_SECONDS} s at 720p, {sampling}: {taken:.1f} s, "
            f"{len(failed)} failed; the device was busy {busy:.0f}% and "
            f"{cores()} cores {used / taken / cores():.0%}"
        )


def main(arguments: list[str]) -> None:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # PyTorch shares the GPU.
    parts = {
        "cases": cases,
        "core": lambda _: bench_core.main(arguments),
        "sweep": sweep,
        "batch": batch,
    }
    parts |= {name: lambda folder, name=name: encoder(name, folder) for name in ("blip2", "siglip")}
    print(f"{jax.devices()[0].device_kind}, jax {jax.__version__}, torch {torch.__version__}")
    with tempfile.TemporaryDirectory() as folder:
        for part in PARTS.value:
            start = time.perf_counter()
            parts[part](Path(folder))
            print(f"({part} took {time.perf_counter() - start:.0f} s)", flush=True)


if __name__ == "__main__":
    app.run(main)
