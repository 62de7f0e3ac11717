"""From a checkpoint's `config.json` to Flax modules."""

import dataclasses
from typing import Any

import flax.linen as nn
import jax

from framesel_jax.encoders import dual, itm
from framesel_jax.encoders.layers import ACTIVATIONS, Dims, ViT
from framesel_jax.errors import ModelError

_DIMS_KEYS = (
    "hidden_size",
    "intermediate_size",
    "num_hidden_layers",
    "num_attention_heads",
    "hidden_act",
    "layer_norm_eps",
)
_VISION_KEYS = (*_DIMS_KEYS, "image_size", "patch_size")
_TEXT_KEYS = (*_DIMS_KEYS, "vocab_size", "max_position_embeddings")
# Published configs leave out whatever equals transformers' defaults. A test compares these with
# transformers, which is too slow to import for them.
_DEFAULT_VALUES = {
    "siglip": (
        (768, 3072, 12, 12, "gelu_pytorch_tanh", 1e-6, 224, 16),
        (768, 3072, 12, 12, "gelu_pytorch_tanh", 1e-6, 32000, 64),
    ),
    "clip": (
        (768, 3072, 12, 12, "quick_gelu", 1e-5, 224, 32),
        (512, 2048, 12, 8, "quick_gelu", 1e-5, 49408, 77),
    ),
    "blip": (
        (768, 3072, 12, 12, "gelu", 1e-5, 384, 16),
        (768, 3072, 12, 8, "gelu", 1e-12, 30524, 512),
    ),
    "blip-2": (
        (1408, 6144, 39, 16, "gelu", 1e-6, 224, 14),
        (768, 3072, 12, 12, "gelu", 1e-12, 30522, 512),
    ),
}
_CLASSES = {
    "siglip": "SiglipModel",
    "clip": "CLIPModel",
    "blip": "BlipForImageTextRetrieval",
    "blip-2": "Blip2ForImageTextRetrieval",
}


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class Architecture:
    """A model without its weights. `memory` is None for a dual encoder."""

    family: str
    vision: nn.Module
    memory: nn.Module | None
    text: nn.Module
    image_size: int
    image_tokens: int
    vocabulary: tuple[int, int]
    window: int

    @property
    def is_dual(self) -> bool:
        """Whether a frame's embedding alone is enough to score any query."""
        return self.memory is None

    @property
    def feature_width(self) -> int:
        """The length of a frame's feature vector."""
        return int(self.text.embedding if self.is_dual else self.vision.dims.width)


def from_config(config: dict[str, Any], name: str) -> Architecture:
    """The architecture that `config` describes, or an error saying what it is instead."""
    family = config.get("model_type")
    classes = config.get("architectures") or [_CLASSES.get(str(family))]
    if family not in _CLASSES or _CLASSES[family] not in classes:
        raise ModelError(
            f"{name} has the architecture {classes[0] or family}; "
            f"the supported ones are {', '.join(_CLASSES.values())}"
        )
    vision_defaults, text_defaults = _DEFAULT_VALUES[family]
    text_section = "qformer_config" if family == "blip-2" else "text_config"
    vision = dict(zip(_VISION_KEYS, vision_defaults, strict=True)) | config.get("vision_config", {})
    text = dict(zip(_TEXT_KEYS, text_defaults, strict=True)) | config.get(text_section, {})
    vision_dims, text_dims = (Dims(*map(part.get, _DIMS_KEYS)) for part in (vision, text))
    for dims in (vision_dims, text_dims):
        if dims.activation not in ACTIVATIONS:
            raise ModelError(f"{name} uses the unsupported activation {dims.activation!r}")

    patch, window = vision["patch_size"], text["max_position_embeddings"]
    modules: tuple[nn.Module, nn.Module | None, nn.Module]
    if family == "siglip":
        size = text.get("projection_size") or text_dims.width
        tower = dual.TextTower(text_dims, window, size, causal=False)
        modules = dual.SiglipVision(vision_dims, patch), None, tower
    elif family == "clip":
        size = config.get("projection_dim", 512)
        tower = dual.TextTower(text_dims, window, size, causal=True)
        modules = dual.ClipVision(vision_dims, patch, size), None, tower
    else:
        queries = config.get("num_query_tokens", 32) if family == "blip-2" else 0
        every = text.get("cross_attention_frequency", 2) if family == "blip-2" else 1
        matcher = itm.Matcher(text_dims, window, queries)
        modules = ViT(vision_dims, patch), itm.Memory(text_dims, every), matcher
    side = vision["image_size"]
    vocabulary = (text["vocab_size"], text_dims.width)
    tokens = (side // patch) ** 2
    return Architecture(
        family, modules[0], modules[1], modules[2], side, tokens, vocabulary, window
    )
