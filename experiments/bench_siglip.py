"""Frames scored a second by SigLIP 2, beside transformers' PyTorch, preprocessing included."""

import functools
from pathlib import Path

import jax
import jax.numpy as jnp
import torch
import transformers
from absl import app, flags

import framesel_jax as fs
from experiments import timing
from framesel_jax.encoders.hub import SHORT_NAMES

VIDEO = flags.DEFINE_string(
    "video", str(Path(__file__).parents[1] / "examples/gallery.mp4"), "Frames come from here."
)
FRAMES = flags.DEFINE_integer("frames", 48, "How many.")


def pytorch(images: list, dtype: torch.dtype):
    name = SHORT_NAMES["siglip2"]
    model = transformers.SiglipVisionModel.from_pretrained(name, dtype=dtype).eval()
    processor = transformers.SiglipImageProcessorPil.from_pretrained(name)

    @torch.inference_mode()
    def run() -> None:
        for start in range(0, len(images), 8):
            model(
                processor(images=images[start : start + 8], return_tensors="pt").pixel_values.to(
                    dtype
                )
            )

    return run


def matrix_product(operands, result):
    """The encoder's largest product, to see whether int8 could pay."""
    a, b = jnp.ones((784, 768), operands), jnp.ones((3072, 768), operands)
    multiply = jax.jit(lambda a, b: jnp.einsum("mk,nk->mn", a, b, preferred_element_type=result))
    return lambda: multiply(a, b)


def main(_: list[str]) -> None:
    transformers.logging.set_verbosity_error()
    video = fs.Video(VIDEO.value)
    images = list(video.read(range(0, len(video), len(video) // FRAMES.value))[: FRAMES.value])
    rivals = {}
    for dtype in ("bfloat16", "float32"):
        rivals[f"ours {dtype}"] = functools.partial(
            fs.load_scorer(dtype=dtype).score, images, "a cat"
        )
        rivals[f"PyTorch {dtype}"] = pytorch(images, getattr(torch, dtype))
    seconds = timing.race(rivals, rounds=3)
    for name, taken in seconds.items():
        print(
            f"{name:18} {len(images) / taken:6.1f} frames/s "
            f"{seconds['PyTorch bfloat16'] / taken:5.2f}x PyTorch bfloat16"
        )
    products = {
        "bfloat16": matrix_product(jnp.bfloat16, jnp.float32),
        "int8": matrix_product(jnp.int8, jnp.int32),
    }
    seconds = timing.race(products, rounds=50)
    print(
        f"an int8 matrix product runs at {seconds['bfloat16'] / seconds['int8']:.2f}x the speed "
        "of bfloat16"
    )


if __name__ == "__main__":
    app.run(main)
