"""From a checkpoint's `config.json` to the sizes of its model."""

import dataclasses
from typing import Any, NamedTuple

import jax

from framesel_jax.encoders.precision import Precision
from framesel_jax.errors import ModelError

ACTIVATIONS = ("gelu", "gelu_pytorch_tanh", "quick_gelu")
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


class Dims(NamedTuple):
    """The sizes of one transformer, and its arithmetic."""

    width: int
    mlp_width: int
    depth: int
    heads: int
    activation: str
    eps: float
    precision: Precision = Precision()


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class Architecture:
    """A model without its weights.

    Attributes:
      window: the most tokens that the text side reads at once.
      feature_width: the length of a frame's feature vector.
      queries: BLIP-2's learned queries.
      cross_attention_every: so many text layers; 0 for a dual encoder.
    """

    family: str
    vision: Dims
    text: Dims
    image_size: int
    patch: int
    vocabulary: int
    window: int
    feature_width: int
    queries: int = 0
    cross_attention_every: int = 0

    @property
    def is_dual(self) -> bool:
        """Whether a frame's embedding alone is enough to score any query."""
        return not self.cross_attention_every

    @property
    def image_tokens(self) -> int:
        """Patches in a frame."""
        return (self.image_size // self.patch) ** 2

    def with_precision(self, precision: Precision) -> "Architecture":
        """The same model in other arithmetic."""
        vision, text = (dims._replace(precision=precision) for dims in (self.vision, self.text))
        return dataclasses.replace(self, vision=vision, text=text)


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

    if family == "siglip":
        particular = {"feature_width": text.get("projection_size") or text_dims.width}
    elif family == "clip":
        particular = {"feature_width": config.get("projection_dim", 512)}
    else:
        particular = {"feature_width": vision_dims.width, "cross_attention_every": 1}
    if family == "blip-2":
        particular["queries"] = config.get("num_query_tokens", 32)
        particular["cross_attention_every"] = text.get("cross_attention_frequency", 2)
    sizes = (
        vision["image_size"],
        vision["patch_size"],
        text["vocab_size"],
        text["max_position_embeddings"],
    )
    return Architecture(family, vision_dims, text_dims, *sizes, **particular)
