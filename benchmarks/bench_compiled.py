"""The memory of the full-size programs on several GPUs, by their compiler. Nothing is run."""

import jax
import numpy as np
from absl import app, flags

import framesel_jax as fs
from benchmarks import gpu_compiler
from benchmarks.gpu_compiler import GB, GPU, GPUS
from tests import synthetic

FRAMES, BUDGET = 1040, 32
SELECTORS = (fs.WFS, fs.MMR, fs.MEC, fs.Auto, fs.LDDR, fs.OMP)


def encoder_program(family: str, gpu: GPU, gradient: bool = False) -> jax.stages.Compiled:
    """Returns `score_and_select` on one video, or the gradient of its scores in the weights."""
    network, tokens = gpu_compiler.shapes_of(family, None, gpu)
    side = network.architecture.image_size
    frames = jax.ShapeDtypeStruct((FRAMES, side, side, 3), np.uint8)

    def forward(network, frames, tokens):
        return fs.score_and_select(network, frames, tokens, fs.WFS(), BUDGET)

    backward = jax.grad(lambda *arguments: forward(*arguments).scores.sum())
    return gpu_compiler.compiled(backward if gradient else forward, gpu, network, frames, tokens)


def selector_program(selector: fs.Selector, gpu: GPU, videos: int = 2700) -> jax.stages.Compiled:
    """Returns `select_batch` on videos with 256 features a frame."""
    one = synthetic.timeline(np.random.default_rng(0), FRAMES, 256)
    batch = jax.tree.map(lambda x: jax.ShapeDtypeStruct((videos, *x.shape), x.dtype), one)
    return gpu_compiler.compiled(
        lambda selector, batch: fs.select_batch(selector, batch, BUDGET), gpu, selector, batch
    )


def main(_: list[str]) -> None:
    def show(title: str, program: jax.stages.Compiled) -> None:
        fixed, scratch = gpu_compiler.memory(program)
        print(f"{title:32} {fixed / GB:5.2f} GB + {scratch / GB:5.2f} GB of scratch", flush=True)

    for kind in SELECTORS:
        show(f"H100, {kind.__name__}", selector_program(kind(), GPUS["H100"]))
    for name in flags.FLAGS.gpus:
        for family in flags.FLAGS.families:
            show(f"{name}, {family}", encoder_program(family, GPUS[name]))
            show(f"{name}, {family}'s gradient", encoder_program(family, GPUS[name], True))


if __name__ == "__main__":
    flags.DEFINE_list("gpus", list(GPUS), "The cards to compile the encoders for.")
    flags.DEFINE_list("families", ["blip-2", "siglip"], "The encoders, by their `model_type`.")
    app.run(main)
