"""Fitting precision and batch size to the hardware."""

import functools
import timeit
from pathlib import Path

import jax
import jax.numpy as jnp

from framesel_jax.encoders.architectures import Architecture
from framesel_jax.encoders.layers import product

# Tokens in one device's batch: enough to fill its matrix units, few enough to stay in cache.
CPU_TOKENS = 800
ACCELERATOR_TOKENS = 32_768
# A generous bound on one token's live activations, cross-attention keys and values included.
BYTES_PER_TOKEN = 256 * 1024


def default_dtype() -> str:
    """The narrow type where the hardware multiplies it natively, otherwise float32."""
    if jax.default_backend() == "cpu":
        flags = Path("/proc/cpuinfo")
        native = flags.exists() and "bf16" in flags.read_text()
    else:
        capability = str(getattr(jax.local_devices()[0], "compute_capability", "8"))
        native = not capability.startswith(("5.", "6.", "7."))
    return "bfloat16" if native else "float32"


def frames_per_device(architecture: Architecture) -> int:
    """How many frames one device encodes at once."""
    tokens = CPU_TOKENS
    if jax.default_backend() != "cpu":
        memory = (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", 1 << 33)
        tokens = min(ACCELERATOR_TOKENS, memory // 4 // BYTES_PER_TOKEN)
    return max(1, min(tokens // architecture.image_tokens, 16 if tokens == CPU_TOKENS else 512))


def frame_flops(architecture: Architecture) -> float:
    """Floating-point operations in the vision transformer's matrix products, for one frame."""
    dims, tokens = architecture.vision.dims, architecture.image_tokens
    return float(dims.depth * tokens * 4 * dims.width * (2 * dims.width + dims.mlp_width + tokens))


@functools.cache
def matmul_rate(dtype: str, size: int = 1024, repeats: int = 3) -> float:
    """Floating-point operations a second that one device reaches on a square matrix product."""
    matrix = jnp.ones((size, size), dtype)
    multiply = jax.jit(functools.partial(product, "mk,nk->mn"))
    times = timeit.repeat(
        lambda: multiply(matrix, matrix).block_until_ready(), number=1, repeat=1 + repeats
    )
    return 2 * size**3 / min(times)
