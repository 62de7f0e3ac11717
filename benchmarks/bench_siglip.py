"""Frames encoded a second by SigLIP 2, beside PyTorch and ONNX Runtime, with each one's fidelity.

The peers need onnx and onnxruntime beside the `test` extra.
"""

import functools
import tempfile
from pathlib import Path

import jax
import numpy as np
import onnxruntime
import torch
import transformers
from absl import app, flags
from onnxruntime.quantization import quantize_dynamic

import framesel_jax as fs
from benchmarks import timing
from framesel_jax.encoders.hub import SHORT_NAMES

VIDEO = flags.DEFINE_string(
    "video", str(Path(__file__).parents[1] / "examples/gallery.mp4"), "Frames come from here."
)
FRAMES = flags.DEFINE_integer("frames", 32, "How many.")
NAME = SHORT_NAMES["siglip2"]


class Pooled(torch.nn.Module):
    def __init__(self, dtype: torch.dtype) -> None:
        super().__init__()
        self.model = transformers.SiglipVisionModel.from_pretrained(NAME, dtype=dtype).eval()

    @torch.no_grad()
    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return self.model(pixels.to(self.model.dtype)).pooler_output.float()


def peers(folder: Path) -> dict:
    """Functions from 8 normalised frames to their embeddings."""
    exact, files = Pooled(torch.float32), [folder / "float32.onnx", folder / "int8.onnx"]
    torch.onnx.export(exact, torch.zeros(8, 3, 224, 224), files[0], input_names=["x"], dynamo=False)
    quantize_dynamic(*files, op_types_to_quantize=["MatMul"], per_channel=True)
    found = {"PyTorch float32": exact, "PyTorch bfloat16": Pooled(torch.bfloat16)}
    for file in files:
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        session = onnxruntime.InferenceSession(file, options)
        found[f"ONNX Runtime {file.stem}"] = lambda x, s=session: s.run(None, {"x": x.numpy()})[0]
    return found


def main(_: list[str]) -> None:
    transformers.logging.set_verbosity_error()
    video = fs.Video(VIDEO.value)
    images = list(video.read(range(0, len(video), len(video) // FRAMES.value))[: FRAMES.value])
    processor = transformers.SiglipImageProcessorPil.from_pretrained(NAME)

    def embed(model) -> np.ndarray:
        batches = (images[start : start + 8] for start in range(0, len(images), 8))
        rows = np.concatenate(
            [model(processor(each, return_tensors="pt").pixel_values) for each in batches]
        )
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)

    with tempfile.TemporaryDirectory() as folder:
        rivals = {
            name: functools.partial(embed, model) for name, model in peers(Path(folder)).items()
        }
    for dtype in ("int8", "bfloat16", "float32"):
        rivals[f"ours {dtype}"] = functools.partial(fs.load_scorer(dtype=dtype).embed, images)
    embeddings = {name: run() for name, run in rivals.items()}
    print(
        f"jax {jax.__version__}, torch {torch.__version__}, onnxruntime {onnxruntime.__version__}"
    )
    for name, taken in timing.race(rivals, rounds=2, warm=False).items():
        cosine = (embeddings[name] * embeddings["PyTorch float32"]).sum(axis=1).mean()
        print(f"{name:22} {len(images) / taken:6.1f} frames/s, cosine {cosine:.4f}")


if __name__ == "__main__":
    app.run(main)
