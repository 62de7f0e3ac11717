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
        """Returns the arguments of `Architecture` that each model family works out in its own way.

        They are `feature_width` and, where they apply, `queries` and `cross_attention_every`.
        `config` is the checkpoint's whole `config.json`. `vision` and `text` are its sections for
        the image and text encoders, with the defaults filled in.
        """
        raise NotImplementedError

    def modules(self, model: "Architecture") -> dict[str, Any]:
        """Returns the Flax modules that make up `model`, in a dict by name.

        "vision" is the image encoder and "text" the text encoder. A model whose text encoder
        attends to the frame (BLIP, BLIP-2) also has "memory", which computes the keys and values of
        that cross-attention from the ViT's tokens.

        An override should import Flax inside the method, so that a command whose frames are already
        cached can start without it.
        """
        raise NotImplementedError

    def text_precision(self, precision: Precision) -> Precision:
        """Returns the text encoder's precision, given the vision encoder's `precision`."""
        return precision

    def paper_scale(self, scores: np.ndarray, read: Callable[[str], np.ndarray]) -> np.ndarray:
        """Converts a model's raw `scores` to the scale that the WFS-SB authors' code selects from.

        By default they are unchanged; SigLIP overrides this to turn cosines into probabilities.
        `read(name)` returns a scalar tensor of the checkpoint, such as "logit_scale".
        """
        return scores

    def architecture(self, config: Config, name: str) -> "Architecture":
        """Returns the sizes of the model whose parsed `config.json` is `config`.

        Keys that it leaves out take this family's defaults. An unsupported activation function
        raises a `ModelError` that calls the model `name`.
        """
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
    """The sizes and the numerical precision from which one transformer's layers are built.

    `width` is the length of a token's vector, `depth` the number of layers and `eps` the layer
    norms' epsilon. With `looped`, the compiled program holds the code of one layer and loops over
    it, instead of holding a copy for each layer. Such a program loads three times as fast, but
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
    """The sizes of a model's image and text encoders, from which its Flax modules are built.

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
        """Whether the model embeds frames and texts separately, as SigLIP and CLIP do.

        It is false if the text encoder attends to the frame, as in BLIP and BLIP-2.
        """
        return not self.cross_attention_every

    @property
    def image_tokens(self) -> int:
        """The number of patches in a frame."""
        return (self.image_size // self.patch) ** 2

    def with_precision(self, precision: Precision) -> "Architecture":
        """Returns a copy whose image encoder computes in the number formats of `precision`.

        The text encoder does too, unless the model's family overrides that, as BLIP-2's does.
        """
        vision = self.vision._replace(precision=precision)
        text = self.text._replace(precision=self.family.text_precision(precision))
        return dataclasses.replace(self, vision=vision, text=text)
