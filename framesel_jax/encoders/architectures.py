"""A model without its weights: its sizes, and the family that says what they mean."""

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
    """All that is particular to one kind of checkpoint. Each file in `families/` has one.

    Attributes:
      MODEL_TYPE: in its `config.json`.
      CLASS: the transformers class that saves it.
      VISION: the values of `VISION_KEYS` that its config may leave out. A test compares them with
        transformers, which is too slow to import for them.
      TEXT: the same for `TEXT_KEYS`, which lie in the config's `TEXT_SECTION`.
      RENAMES: from its tensors' names to the modules', after the rules that all families share.
      UNUSED: a pattern for the tensors that scoring does not need.
      SCALARS: tensors that belong to no module.
      MEAN: of its pixels, with their `STD`, unless its processor gives them.
      FAIR_COSINE: a match below it is called weak.
      CROPS: whether it crops the centre rather than squeezing the frame.
      LOWER_CASE: whether it reads only that.
      SENTENCEPIECE: the files to prefer to `tokenizer.json`.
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
    FAIR_COSINE: ClassVar[float] = 0.25
    CROPS: ClassVar[bool] = False
    LOWER_CASE: ClassVar[bool] = False
    SENTENCEPIECE: ClassVar[tuple[str, ...]] = ()

    def sizes(self, config: Config, vision: Config, text: Config) -> Config:
        """The fields of an `Architecture` from `feature_width` on."""
        raise NotImplementedError

    def modules(self, model: "Architecture") -> dict[str, Any]:
        """The Flax modules "vision", "text" and, for a matching model, "memory".

        Import Flax inside this method, since a later question starts without it.
        """
        raise NotImplementedError

    def text_precision(self, precision: Precision) -> Precision:
        """Returns the arithmetic of the text side, when the vision side has `precision`."""
        return precision

    def paper_scale(self, scores: np.ndarray, read: Callable[[str], np.ndarray]) -> np.ndarray:
        """Raw `scores` as the WFS-SB authors hand them on. `read` gives any of the `SCALARS`."""
        return scores

    def architecture(self, config: Config, name: str) -> "Architecture":
        """The model that `config` describes."""
        vision = dict(zip(VISION_KEYS, self.VISION, strict=True)) | config.get("vision_config", {})
        text = dict(zip(TEXT_KEYS, self.TEXT, strict=True)) | config.get(self.TEXT_SECTION, {})
        for activation in {vision["hidden_act"], text["hidden_act"]} - set(ACTIVATIONS):
            raise ModelError(f"{name} uses the unsupported activation {activation!r}")
        towers = Dims(*(vision[k] for k in DIMS_KEYS)), Dims(*(text[k] for k in DIMS_KEYS))
        image = vision["image_size"], vision["patch_size"]
        words = text["vocab_size"], text["max_position_embeddings"]
        return Architecture(self, *towers, *image, *words, **self.sizes(config, vision, text))


class Dims(NamedTuple):
    """The sizes of one transformer, and its arithmetic.

    If it is `looped`, its program holds one block for all layers. That loads three times as fast,
    but copies each layer's weights on every run, and makes gradients slow.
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
      window: the most tokens that the text side reads at once.
      feature_width: the length of a frame's feature vector.
      queries: BLIP-2's learned queries.
      cross_attention_every: so many text layers; 0 for a dual encoder.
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
        """Whether a frame's embedding alone is enough to score any query."""
        return not self.cross_attention_every

    @property
    def image_tokens(self) -> int:
        """The number of patches in a frame."""
        return (self.image_size // self.patch) ** 2

    def with_precision(self, precision: Precision) -> "Architecture":
        """The same model in other arithmetic."""
        vision = self.vision._replace(precision=precision)
        text = self.text._replace(precision=self.family.text_precision(precision))
        return dataclasses.replace(self, vision=vision, text=text)
