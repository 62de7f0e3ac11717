"""Describes a model apart from its weights: its sizes, and the family that it belongs to."""

import dataclasses
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import jax
import numpy as np

from framesel_jax.encoders.precision import Precision
from framesel_jax.support.errors import ModelError

ACTIVATIONS = ("gelu", "gelu_pytorch_tanh", "quick_gelu")
Config = dict[str, Any]
# The keys of a tower's config, in the order of `Dims`.
DIMS_KEYS = (
    "hidden_size",
    "intermediate_size",
    "num_hidden_layers",
    "num_attention_heads",
    "hidden_act",
    "layer_norm_eps",
)
VISION_KEYS = (*DIMS_KEYS, "image_size", "patch_size")
TEXT_KEYS = (*DIMS_KEYS, "vocab_size", "max_position_embeddings")


@dataclasses.dataclass(frozen=True)
class Family:
    """Everything that is particular to one kind of checkpoint, such as CLIP or BLIP-2.

    Each file in `families/` defines one subclass.

    Attributes:
      MODEL_TYPE: the `model_type` in the checkpoint's `config.json`.
      CLASS: the name of the transformers class that saves such checkpoints.
      VISION: the defaults for `VISION_KEYS`, which a config may leave out. They are copied from
        transformers, which is too slow to import for them. A test compares the two.
      TEXT: the defaults for `TEXT_KEYS`.
      TEXT_SECTION: the section of the config that describes the text encoder.
      RENAMES: (pattern, replacement) rules that turn the checkpoint's tensor names into the Flax
        modules' parameter paths. They apply after the rules that all families share.
      UNUSED: a pattern for the names of the tensors that scoring does not need.
      SCALARS: the names of scalar tensors that belong to no module, such as "logit_scale".
      MEAN: the RGB mean for normalising pixels, unless the image processor's config gives one.
      STD: the RGB standard deviation that goes with `MEAN`.
      WEAK_BELOW_COSINE: the cosine between a frame and a text below which a match is weak.
      CROPS: whether a frame is made square by a centre crop, rather than by squeezing it.
      LOWER_CASE: whether text is put in lower case before it is tokenised.
      SENTENCEPIECE: the names of SentencePiece model files to use in preference to
        `tokenizer.json`.
    """

    MODEL_TYPE: ClassVar[str]
    CLASS: ClassVar[str]
    VISION: ClassVar[tuple[Any, ...]]
    TEXT: ClassVar[tuple[Any, ...]]
    TEXT_SECTION: ClassVar[str] = "text_config"
    RENAMES: ClassVar[list[tuple[str, str]]]
    UNUSED: ClassVar[str] = r".*position_ids"
    SCALARS: ClassVar[tuple[str, ...]] = ()
    MEAN: ClassVar[tuple[float, ...]] = (0.48145466, 0.4578275, 0.40821073)
    STD: ClassVar[tuple[float, ...]] = (0.26862954, 0.26130258, 0.27577711)
    WEAK_BELOW_COSINE: ClassVar[float] = 0.25
    CROPS: ClassVar[bool] = False
    LOWER_CASE: ClassVar[bool] = False
    SENTENCEPIECE: ClassVar[tuple[str, ...]] = ()

    def sizes(self, config: Config, vision: Config, text: Config) -> Config:
        """Returns the family-specific fields of an `Architecture`, from `feature_width` on.

        `config` is the whole `config.json`. `vision` and `text` are its two sections, with the
        defaults filled in.
        """
        raise NotImplementedError

    def modules(self, model: "Architecture") -> dict[str, Any]:
        """Returns the Flax modules "vision", "text" and, for a matching model, "memory".

        "memory" computes the keys and values of cross-attention from the ViT's tokens. Import Flax
        inside this method, so that a command whose frames are already cached can start without it.
        """
        raise NotImplementedError

    def text_precision(self, precision: Precision) -> Precision:
        """Returns the text encoder's precision, given the vision encoder's `precision`."""
        return precision

    def paper_scale(self, scores: np.ndarray, read: Callable[[str], np.ndarray]) -> np.ndarray:
        """Converts raw `scores` to the scale on which the WFS-SB authors' selector gets them.

        `read(name)` returns one of the `SCALARS` from the checkpoint.
        """
        return scores

    def architecture(self, config: Config, name: str) -> "Architecture":
        """Returns the architecture that `config` describes. `name` is for error messages."""
        vision = dict(zip(VISION_KEYS, self.VISION, strict=True)) | config.get("vision_config", {})
        text = dict(zip(TEXT_KEYS, self.TEXT, strict=True)) | config.get(self.TEXT_SECTION, {})
        for activation in {vision["hidden_act"], text["hidden_act"]} - set(ACTIVATIONS):
            raise ModelError(f"{name} uses the unsupported activation {activation!r}")
        towers = Dims(*(vision[k] for k in DIMS_KEYS)), Dims(*(text[k] for k in DIMS_KEYS))
        return Architecture(
            self,
            *towers,
            image_size=vision["image_size"],
            patch=vision["patch_size"],
            vocabulary=text["vocab_size"],
            window=text["max_position_embeddings"],
            **self.sizes(config, vision, text),
        )


class Dims(NamedTuple):
    """The sizes and the numerical precision of one transformer.

    `eps` is the layer norms' epsilon. With `looped`, the compiled program loops over one block
    instead of holding a copy of it for each layer. Such a program loads three times as fast, but
    copies each layer's weights on every run, and makes gradients slow.
    """

    width: int
    mlp_width: int
    depth: int
    heads: int
    activation: str
    eps: float
    precision: Precision = Precision()
    looped: bool = False


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class Architecture:
    """The sizes of one model.

    Attributes:
      image_size: the side of the square input image, in pixels.
      patch: the side of one of the ViT's patches, in pixels.
      vocabulary: the number of token ids.
      window: the most tokens that the text encoder reads at once.
      feature_width: the length of a frame's feature vector.
      queries: the number of learned query tokens in BLIP-2's Q-Former; 0 for other models.
      cross_attention_every: the interval between the text layers that attend to the frame; 0 for a
        dual encoder, which has no such layers.
    """

    family: Family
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
        """Whether the model is a dual encoder, which scores any query from a frame's embedding."""
        return not self.cross_attention_every

    @property
    def image_tokens(self) -> int:
        """The number of patches in a frame."""
        return (self.image_size // self.patch) ** 2

    def with_precision(self, precision: Precision) -> "Architecture":
        """Returns a copy that computes in `precision`. The family decides the text encoder's."""
        vision = self.vision._replace(precision=precision)
        text = self.text._replace(precision=self.family.text_precision(precision))
        return dataclasses.replace(self, vision=vision, text=text)
