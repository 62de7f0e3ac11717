"""BLIP-2 at full size beside PyTorch, then the core and its recorded cases on the same device.

It needs no download and no video library: weights are random and frames are synthetic.
"""

import os
import tempfile
from pathlib import Path

import jax
import numpy as np
import torch
from absl import app, flags

import framesel_jax as fs
from experiments import bench_core, random_models, synthetic, timing
from framesel_jax.encoders import devices

FRAMES = flags.DEFINE_integer("frames", None, "By default 1,040 on an accelerator and 6 on a CPU.")
DTYPE = flags.DEFINE_enum("dtype", "bfloat16", ["bfloat16", "float32"], "For both sides.")
# With one token to a byte, each is 32 tokens long.
QUERIES = [letter * 30 for letter in "abc"]


def pytorch(model: torch.nn.Module, frames: np.ndarray, queries: list[str], batch: int):
    """The authors' way: one whole pass for each question."""
    pixels = torch.from_numpy(frames).to(model.device).permute(0, 3, 1, 2)
    ids = torch.tensor(
        [random_models.byte_tokenizer().encode(q).ids for q in queries], device=model.device
    )

    @torch.inference_mode()
    def run() -> None:
        logits = []
        for row in ids:
            for part in pixels.split(batch):
                text = row.expand(len(part), -1)
                output = model(
                    (part / 255).to(model.dtype),
                    text,
                    torch.ones_like(text),
                    use_image_text_matching_head=True,
                )
                logits.append(output.logits_per_image)
        torch.cat(logits).cpu()

    return run


def encoder() -> None:
    on_cpu = jax.default_backend() == "cpu"
    count = FRAMES.value or (6 if on_cpu else 1040)
    frames = np.random.default_rng(0).integers(0, 256, (count, 224, 224, 3), np.uint8)
    model = random_models.build("blip2", full_size=True).to(getattr(torch, DTYPE.value))
    with tempfile.TemporaryDirectory() as folder:
        scorer = fs.load_scorer(random_models.save(model, Path(folder)), DTYPE.value)
        network, tokens = scorer.network(), {q: scorer.tokenize(QUERIES[:q]) for q in (1, 3)}
    model.to("cuda" if torch.cuda.is_available() and not on_cpu else "cpu")
    fused, on_device = jax.jit(fs.score_and_select, static_argnums=4), jax.device_put(frames)
    rivals = {}
    for q in (1, 3):
        rivals[f"ours {q}"] = lambda q=q: fused(network, on_device, tokens[q], fs.WFS(), 32)
        rivals[f"PyTorch {q}"] = pytorch(model, frames, QUERIES[:q], scorer.batch_size)
    seconds = timing.race(rivals, rounds=2)
    peak = (
        devices.matmul_rate(DTYPE.value, 1024 if on_cpu else 8192, repeats=30)
        * jax.local_device_count()
    )
    print(
        f"BLIP-2, {count} frames, {DTYPE.value}; PyTorch on {model.device} with "
        f"{model.vision_model.config._attn_implementation} attention"
    )
    for q in (1, 3):
        ours, theirs = seconds[f"ours {q}"], seconds[f"PyTorch {q}"]
        print(
            f"{q} question(s): {ours:.2f} s, {count / ours:.2f} frames/s; PyTorch "
            f"{count / theirs:.2f}; {theirs / ours:.2f}x"
        )
    share = count * scorer.frame_flops / seconds["ours 1"] / peak
    print(
        f"the ViT alone accounts for {share:.0%} of the measured peak of {peak / 1e12:.2f} TFLOP/s"
    )


def main(arguments: list[str]) -> None:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # PyTorch shares the GPU.
    encoder()
    bench_core.main(arguments)
    cases = list(synthetic.recorded_cases())
    right = sum(
        synthetic.chosen(wfs(timeline, case["budget"])) == case["selected"]
        for case, wfs, timeline in cases
    )
    print(f"{right} of {len(cases)} recorded WFS-SB cases give exactly the recorded frames")


if __name__ == "__main__":
    app.run(main)
