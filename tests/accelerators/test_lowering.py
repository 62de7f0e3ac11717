"""Every program is lowered for CUDA and for a TPU, which needs neither."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax._src.cudnn import fused_attention_stablehlo as cudnn

import framesel_jax as fs
from framesel_jax.encoders import attention, families, network
from framesel_jax.encoders.precision import Precision
from framesel_jax.support import hardware
from framesel_jax.support.hardware import Hardware
from tests import synthetic
from tests.accelerators.test_meshes import SOFT
from tests.helpers import METHODS, finish, start

H100, T4 = Hardware.of_gpu((9, 0), 60 << 30), Hardware.of_gpu((7, 5), 11 << 30)
PLATFORMS = {"cuda": H100, "tpu": Hardware("tpu")}
BATCH = fs.stack([synthetic.timeline(np.random.default_rng(0), length) for length in (40, 64)])


def lowered(platform, function, *arguments):
    with hardware.assume(PLATFORMS[platform]):
        return jax.jit(function).trace(*arguments).lower(lowering_platforms=(platform,)).as_text()


@pytest.fixture
def with_cudnn(monkeypatch):
    """Answers JAX's questions about the GPU, so that it checks fused attention as on one."""
    monkeypatch.setattr(attention, "has_fused_kernel", lambda *_: True)
    monkeypatch.setattr(cudnn, "check_cudnn_version", lambda: 91_000)
    monkeypatch.setattr(cudnn, "is_cuda_compute_capability_equal", lambda wanted: wanted == "9.0")
    monkeypatch.setattr(cudnn, "check_compute_capability", lambda _: True)


@pytest.mark.parametrize("platform", PLATFORMS)
@pytest.mark.parametrize("name", METHODS)
def test_selectors_and_soft_forms(name, platform):
    def run(selector, batch):
        def loss(selector, timeline):
            return fs.soft_select(selector, timeline, 8) @ timeline.scores

        gradient = jax.vmap(jax.grad(loss, (0, 1), allow_int=True), (None, 0))
        soft = gradient(selector, batch)[1].scores if name in SOFT else None
        return fs.select_batch(selector, batch, 8), soft

    assert "callback" not in lowered(platform, run, METHODS[name](), BATCH)


@pytest.mark.parametrize("platform", PLATFORMS)
@pytest.mark.parametrize("family", ["siglip", "clip", "blip", "blip2"])
def test_encoders_forwards_and_backwards(checkpoint, with_cudnn, family, platform):
    scorer = fs.load_scorer(checkpoint(family), "bfloat16")
    # cuDNN wants heads of a multiple of 8. All but SigLIP have 17 tokens, an odd number.
    model, tokens = scorer.network(), scorer.tokenize("a cat")
    sizes = model.architecture
    towers = {"vision": sizes.vision._replace(heads=5)}
    model = model.replace(architecture=type(sizes)(**vars(sizes) | towers))
    videos = np.zeros((2, 3, 30, 30, 3), np.uint8)

    def total(model):
        return jax.vmap(lambda frames: model.score(frames, tokens, 2)[0])(videos).sum()

    assert ("cudnn$fmha" in lowered(platform, total, model)) == (platform == "cuda")
    assert "dot_general" in lowered(platform, jax.grad(total), model)


@pytest.mark.parametrize("name", ["topk", "mmr", "mec", "auto", "lddr", "omp", "random"])
def test_greedy_loops_have_a_known_length(name):
    with hardware.assume(H100):
        program = str(jax.make_jaxpr(jax.vmap(lambda video: METHODS[name]()(video, 8)))(BATCH))
    assert "scan[" in program and "while[" not in program


@pytest.mark.parametrize("device", [H100, T4])
@pytest.mark.parametrize("family", ["siglip", "clip", "blip", "blip-2"])
def test_batches_and_chunks_are_multiples_of_eight(family, device):
    with hardware.assume(device):
        most = network.frames_per_device(families.from_config({"model_type": family}, ""))
        chunks = [network._chunk_size(count, most) for count in range(8, 1500)]
    assert most % 8 == 0 and max(chunks) <= most and not any(size % 8 for size in chunks)


def test_beside_float16_the_q_former_is_exact_as_in_transformers(checkpoint):
    with hardware.assume(T4):
        sizes = fs.load_scorer(checkpoint("blip2"), "float16").architecture
    assert sizes.vision.precision.floats == "float16"
    assert sizes.text.precision == Precision("float32", exact=True)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float8"])
@pytest.mark.parametrize("family", ["siglip", "blip", "blip2"])
def test_a_gpus_formats_stay_close_to_float32(checkpoint, family, dtype):
    images = np.random.default_rng(0).integers(0, 256, (4, 30, 30, 3), np.uint8)
    exact = fs.load_scorer(checkpoint(family), "float32", batch_size=4)
    with hardware.assume(H100):
        narrow = fs.load_scorer(checkpoint(family), dtype, batch_size=4)
        features, scores = narrow.embed(images), narrow.score(images, "a cat")
    assert (exact.embed(images) * features).sum(axis=1).min() > (0.97 if "8" in dtype else 0.999)
    tolerance = {"bfloat16": 0.02, "float16": 0.003, "float8": 0.08}[dtype]
    np.testing.assert_allclose(scores, exact.score(images, "a cat"), atol=tolerance)


@pytest.mark.parametrize("dtype", ["bfloat16", "int8"])
def test_the_q_former_keeps_float32_weights(checkpoint, dtype):
    params = fs.load_scorer(checkpoint("blip2"), dtype).network("text", "memory").params
    assert {leaf.dtype for leaf in jax.tree.leaves(params)} == {jnp.dtype("float32")}


def test_commands_reserve_no_gpu_memory():
    script = """
import atexit, os
os.environ.pop("XLA_PYTHON_CLIENT_PREALLOCATE", None)
atexit.register(lambda: print(os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"]))
from framesel_jax.cli.main import main
main()
"""
    assert finish(start("--version", program=("-c", script)))[0].endswith("false\n")
