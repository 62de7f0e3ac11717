"""Everything on one accelerator, in parts. Each is a process, stopped after three minutes.

It needs no download: weights are random and videos are synthetic. `--tiny` rehearses it on a CPU,
with figures that mean nothing.
"""

import functools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import jax
import numpy as np
import torch
from absl import app, flags, logging

import framesel_jax as fs
from benchmarks import bench_core, bench_ideas, timing
from framesel_jax.core.wavelets import filter_bank
from framesel_jax.support import hardware
from tests import random_models, synthetic

TINY = flags.DEFINE_bool("tiny", False, "Use tiny models and inputs.")
ALONE = flags.DEFINE_string("alone", None, "Run this one part, in this process.")
LIMIT = 180
# With one token to a byte, it is 32 tokens long.
QUERY = "a" * 30


def cases(folder: Path) -> None:
    # At one length and width, and with wavelets as numbers, they need six compilations.
    right, recorded = 0, list(synthetic.recorded_cases())[: 3 if TINY.value else None]
    for case, wfs, timeline in recorded:
        features = timeline.features
        if features is not None:
            features = np.pad(features, ((0, 4096 - timeline.size), (0, 32 - features.shape[1])))
        padded = fs.Timeline(
            np.pad(timeline.scores, (0, 4096 - timeline.size)), features, length=timeline.size
        )
        ranks = np.asarray(
            _ranks(
                wfs.replace(wavelet=filter_bank(wfs.wavelet)),
                padded,
                min(case["budget"], timeline.size),
            )
        )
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
        model = random_models.build(family, full_size=not TINY.value).to(torch.bfloat16)
    random_models.save(model, folder / family)
    return model


def random_frames(saved: Path) -> np.ndarray:
    side = fs.load_scorer(saved).architecture.image_size
    shape = 8 if TINY.value else 1040, side, side, 3
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


def encoder(family: str, compiled: bool, folder: Path) -> None:
    model, frames = random_model(family, folder), random_frames(folder / family)
    on_device, rivals = jax.device_put(frames), {}
    fused = jax.jit(fs.score_and_select, static_argnums=4, compiler_options=fs.COMPILER_OPTIONS)
    for dtype in ["bfloat16", "float8"][: 1 + (hardware.current().float8 and not compiled)]:
        scorer = fs.load_scorer(folder / family, dtype)
        given = (scorer.network(), on_device, scorer.tokenize(QUERY), fs.WFS(), 32)
        rivals[f"ours, {dtype}"] = lambda given=given: fused(*given)
    # Batches of one size spare the compiled model a second compilation.
    for layer in model.vision_model.encoder.layers if compiled else ():
        layer.compile()
    peer = "compiled PyTorch" if compiled else "eager PyTorch"
    seconds = timing.race(rivals | {peer: pytorch(model, frames, len(frames) // 8)}, rounds=2)
    print(f"{jax.devices()[0].device_kind}, jax {jax.__version__}, torch {torch.__version__}")
    for name, taken in seconds.items():
        print(
            f"{family}, {len(frames)} frames, {name}: {taken:.3f} s, {seconds[peer] / taken:.2f}x"
        )


def sweep(folder: Path) -> None:
    random = np.random.default_rng(0)
    timelines = (synthetic.timeline(random, 1000, 256) for _ in range(2 if TINY.value else 300))
    rows = (
        {"video": f"v{number}", "scores": t.scores, "features": t.features, "fps": 1}
        for number, t in enumerate(timelines)
        for _ in range(3)
    )
    store = fs.write_store(folder / "store", rows)
    grid = {"mmr_lambda": np.linspace(0, 1, 24).tolist()}
    for turn in ("with compilation", "compiled"):
        taken = timing.race({"": lambda: fs.sweep(store, "wfs", 16, grid)}, 1, warm=False)[""]
        print(f"a sweep of 24 settings over {len(store)} questions, {turn}: {taken:.1f} s")


def extract(folder: Path) -> None:
    from benchmarks import timed_extract  # Only this part needs decord.

    sizes = (2, 4) if TINY.value else (24, 140)
    timed_extract.run(random_model("blip2", folder), folder / "blip2", *sizes)


def ideas(family: str, folder: Path) -> None:
    random_model(family, folder)
    bench_ideas.compare(folder / family, random_frames(folder / family)[:256])


def core(folder: Path) -> None:
    flags.FLAGS.videos = 4 if TINY.value else bench_core.VIDEOS.value
    bench_core.main([])


RUN = {"cases": cases, "core": core, "sweep": sweep, "extract": extract}
for family in ("blip2", "siglip"):
    RUN[family] = functools.partial(encoder, family, False)
    RUN[f"{family}_compiled"] = functools.partial(encoder, family, True)
    RUN[f"{family}_ideas"] = functools.partial(ideas, family)
PARTS = flags.DEFINE_list("parts", list(RUN), "What to run.")


def run_alone(part: str) -> str:
    """How it ended. Its files go into a folder that is removed even if it is stopped."""
    command = [sys.executable, "-u", "-m", __spec__.name, f"--alone={part}", f"--tiny={TINY.value}"]
    with tempfile.TemporaryDirectory() as folder:
        try:
            ran = subprocess.run(command, timeout=LIMIT, env=os.environ | {"TMPDIR": folder})
        except subprocess.TimeoutExpired:
            return "was stopped"
    return "failed" if ran.returncode else "ended"


def main(_: list[str]) -> bool:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # PyTorch shares the GPU.
    if ALONE.value:
        logging.set_verbosity(logging.WARNING)
        RUN[ALONE.value](Path(tempfile.mkdtemp()))
        return False
    endings = []
    for part in PARTS.value:
        start = time.perf_counter()
        endings.append(run_alone(part))
        print(f"({part} {endings[-1]} after {time.perf_counter() - start:.0f} s)", flush=True)
    return set(endings) != {"ended"}


if __name__ == "__main__":
    app.run(main)
