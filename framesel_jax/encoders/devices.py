"""Fitting the batch size to the hardware."""

from framesel_jax.core.hardware import Hardware
from framesel_jax.encoders.architectures import Architecture

# Tokens in one device's batch: enough to fill its matrix units, few enough to stay in cache.
CPU_TOKENS = 800
ACCELERATOR_TOKENS = 32_768
# A generous bound on one token's live activations, cross-attention keys and values included.
BYTES_PER_TOKEN = 256 * 1024


def frames_per_device(architecture: Architecture, hardware: Hardware) -> int:
    """How many frames one device encodes at once."""
    tokens, most = CPU_TOKENS, 16
    if hardware.accelerator:
        tokens, most = min(ACCELERATOR_TOKENS, hardware.memory // 4 // BYTES_PER_TOKEN), 512
    return max(1, min(tokens // architecture.image_tokens, most))


def frame_flops(architecture: Architecture) -> float:
    """Floating-point operations in the vision transformer's matrix products, for one frame."""
    dims, tokens = architecture.vision, architecture.image_tokens
    return float(dims.depth * tokens * 4 * dims.width * (2 * dims.width + dims.mlp_width + tokens))
