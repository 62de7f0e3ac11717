"""BLIP-2, with its image-text matching head."""

from typing import ClassVar

from framesel_jax.encoders.architectures import Config
from framesel_jax.encoders.families.blip import Blip
from framesel_jax.encoders.precision import Precision


class Blip2(Blip):
    """Describes how to load and build a BLIP-2 checkpoint, for use as a frame scorer.

    In this model, only the learned query tokens of the Q-Former attend to the frame.
    """

    MODEL_TYPE, CLASS = "blip-2", "Blip2ForImageTextRetrieval"
    VISION = (1408, 6144, 39, 16, "gelu", 1e-6, 224, 14)
    TEXT = (768, 3072, 12, 12, "gelu", 1e-12, 30522, 512)
    TEXT_SECTION = "qformer_config"
    RENAMES: ClassVar = [
        *Blip.RENAMES,
        (r"^qformer\.layernorm", "text.initial_norm"),
        (r"^query_tokens", "text.queries"),
        (r"^qformer\.|^(?=positions)", "text."),
    ]
    # The published checkpoint may hold the language-modelling head that it was trained with.
    UNUSED = Blip.UNUSED + r"|([Qq]former\.)?cls\..*"

    def text_precision(self, precision: Precision) -> Precision:
        """Returns float32 for the Q-Former, whatever the ViT's `precision` is.

        transformers runs the Q-Former in exact float32 with a float16 ViT, but in bfloat16 with a
        bfloat16 ViT. In the latter case TF32 products are allowed here, which still have three more
        bits than bfloat16.
        """
        return Precision("float32", exact=precision.floats != "bfloat16")

    def sizes(self, config: Config, vision: Config, text: Config) -> Config:
        return {
            "feature_width": vision["hidden_size"],
            "queries": config.get("num_query_tokens", 32),
            "cross_attention_every": text.get("cross_attention_frequency", 2),
        }
