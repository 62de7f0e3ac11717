"""Full-size programs, through the real GPU compiler. They need the `cuda13` extra, and no GPU."""

import re

import jax
import numpy as np
import pytest

from benchmarks import bench_compiled, gpu_compiler
from benchmarks.gpu_compiler import GPUS
from framesel_jax.encoders import layers, network
from framesel_jax.support import hardware

pytestmark = pytest.mark.heavy


@pytest.fixture(autouse=True)
def needs_the_compiler():
    pytest.importorskip("jax_cuda13_plugin")


@pytest.mark.parametrize("gradient", [False, True])
@pytest.mark.parametrize("family", ["blip-2", "siglip"])
@pytest.mark.parametrize("name", GPUS)
def test_encoders_fit_with_the_default_batch(name, family, gradient):
    program = bench_compiled.encoder_program(family, GPUS[name], gradient)
    # JAX takes three quarters of a card. A T4 needs more of its own for this one, in float32.
    share = 0.9 if (name, family, gradient) == ("T4", "blip-2", True) else 0.75
    assert sum(gpu_compiler.memory(program)) < share * GPUS[name].memory


def test_a_gradient_keeps_no_blocks_activations_even_where_they_would_fit():
    program = bench_compiled.encoder_program("blip-2", GPUS["H100"], gradient=True)
    assert sum(gpu_compiler.memory(program)) < 24 * gpu_compiler.GB


@pytest.mark.parametrize("kind", bench_compiled.SELECTORS)
def test_selectors_make_no_copy_of_the_features(kind):
    features, scratch = gpu_compiler.memory(bench_compiled.selector_program(kind(), GPUS["H100"]))
    assert scratch < features / 10


def block_kernels(dtype):
    """Returns the kernels of one block of BLIP-2's ViT at the default batch, and its rows."""
    gpu = GPUS["H100"]
    model, _ = gpu_compiler.shapes_of("blip-2", dtype, gpu)
    with hardware.assume(gpu.hardware):
        frames = network.frames_per_device(model.architecture)
    block = layers.PreNormBlock(model.architecture.vision)
    params = model.params["vision"]["encoder"]["layer0"]
    residuals = "bfloat16" if dtype == "float8" else "float32"
    tokens = jax.ShapeDtypeStruct((frames, 257, 1408), residuals)
    program = gpu_compiler.compiled(
        lambda params, x: block.apply({"params": params}, x, None), gpu, params, tokens
    )
    return gpu_compiler.kernels(program), frames * 257


def test_a_blip2_block_is_fused_and_unpadded():
    written = {}
    for dtype in ("bfloat16", "float8"):
        kernels, rows = block_kernels(dtype)
        products = [line for _, line in kernels if re.search('"epilogue":"BIAS', line)]
        assert len(products) == 6
        assert all(re.search(rf"= \(\w+\[{rows},(1408|6144)\]", line) for line in products)
        assert sum("BIAS_GELU" in line for line in products) == 1
        assert sum(",6144]" in line.partition(" = ")[2][:30] for _, line in kernels) == 1
        written[dtype] = np.sum([size for size, _ in kernels])
    assert written["float8"] < written["bfloat16"]
