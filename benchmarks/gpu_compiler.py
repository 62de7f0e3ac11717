"""Compiles for a GPU that is not there. Nothing is run, and no weights are needed.

It needs the `cuda13` extra and JAX_PLATFORMS=cpu. cuDNN's fused attention cannot be compiled this
way, so the programs use plain attention, which needs more memory.
"""

import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import topologies

from framesel_jax.encoders import families, network, weights
from framesel_jax.encoders.precision import Precision
from framesel_jax.encoders.preprocess import Preprocess
from framesel_jax.support import hardware

# XLA's GpuTargetConfigProto, in its text form.
TARGET = """
gpu_device_info {{
  threads_per_block_limit: 1024 threads_per_warp: 32 threads_per_core_limit: {gpu.threads}
  shared_memory_per_block: 49152 shared_memory_per_block_optin: {gpu.shared_memory}
  shared_memory_per_core: {gpu.shared_memory}
  registers_per_core_limit: 65536 registers_per_block_limit: 65536
  block_dim_limit_x: 2147483647 block_dim_limit_y: 65535 block_dim_limit_z: 65535
  core_count: {gpu.cores} fpus_per_core: 64 clock_rate_ghz: 1.5
  cuda_compute_capability {{ major: {gpu.capability[0]} minor: {gpu.capability[1]} }}
  memory_bandwidth: {gpu.bandwidth} l2_cache_size: {gpu.cache} device_memory_size: {gpu.memory}
}}
platform_name: "CUDA" dnn_version_info {{ major: 9 minor: 29 }} runtime_version {{ major: 13 }}
"""
GB = 10**9


class GPU(NamedTuple):
    """What the compiler must know of a card. Sizes are in bytes."""

    capability: tuple[int, int]
    memory: int
    cores: int
    threads: int
    shared_memory: int
    cache: int
    bandwidth: int

    @property
    def hardware(self) -> hardware.Hardware:
        """What the package would detect on it. JAX may use three quarters of a card."""
        return hardware.Hardware.of_gpu(self.capability, self.memory * 3 // 4)


GPUS = {
    "H100": GPU((9, 0), 80 * GB, 132, 2048, 232_448, 50 << 20, 3350 * GB),
    "A100": GPU((8, 0), 40 * GB, 108, 2048, 166_912, 40 << 20, 1555 * GB),
    "A10": GPU((8, 6), 24 * GB, 72, 1536, 101_376, 6 << 20, 600 * GB),
    "T4": GPU((7, 5), 16 * GB, 40, 1024, 65_536, 4 << 20, 320 * GB),
}


def compiled(function: Callable[..., Any], gpu: GPU, *arguments: Any) -> jax.stages.Compiled:
    """Returns the program of `function` on `gpu`. Only the arguments' shapes are used."""
    jax.devices()
    found = topologies.get_topology_desc(
        platform="cuda", target_config=TARGET.format(gpu=gpu), topology="1x1x1"
    )
    whole = jax.NamedSharding(jax.sharding.Mesh(np.array(found.devices), ("batch",)), jax.P())
    shapes = jax.tree.map(
        lambda x: jax.ShapeDtypeStruct(np.shape(x), jnp.result_type(x), sharding=whole), arguments
    )
    with hardware.assume(gpu.hardware):
        return jax.jit(function).lower(*shapes).compile(network.COMPILER_OPTIONS)


def memory(program: jax.stages.Compiled) -> tuple[int, int]:
    """Returns the bytes of a program's arguments and results, and those of its scratch space."""
    sizes = program.memory_analysis()
    return sizes.argument_size_in_bytes + sizes.output_size_in_bytes, sizes.temp_size_in_bytes


def kernels(program: jax.stages.Compiled) -> list[tuple[int, str]]:
    """Returns the bytes that each kernel outside any loop writes, with its line of HLO."""
    found = []
    for line in program.as_text().partition("\nENTRY")[2].splitlines():
        # Of a product's two results, the second is cuBLAS's workspace.
        if match := re.search(r"= \(?[a-z]+(\d+)\w*\[([\d,]+)\].* (fusion|custom-call)\(", line):
            found.append((int(match[1]) // 8 * math.prod(map(int, match[2].split(","))), line))
    return found


def shapes_of(family: str, dtype: str | None, gpu: GPU) -> tuple[network.Network, network.Tokens]:
    """Returns a full-size model and one question for it, with shapes in place of arrays."""
    sizes = families.from_config({"model_type": family}, family)
    model = sizes.with_precision(Precision.choose(dtype, gpu.hardware, checked=False))
    params = jax.eval_shape(lambda: weights.initialise(model))
    kind = network.DualNetwork if model.is_dual else network.MatchingNetwork
    length = model.window if model.is_dual else 32
    words = np.zeros((1, length, model.text.width), np.float32)
    tokens = network.Tokens(words, np.ones((1, length), bool), np.ones((1, 1), np.float32))
    return kind(model, Preprocess.from_config({}, model), params), tokens
