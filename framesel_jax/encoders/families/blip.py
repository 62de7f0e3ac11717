"""BLIP, with its image-text matching head."""

from typing import Any, ClassVar

from framesel_jax.encoders.architectures import Architecture, Config, Family


class Blip(Family):
    """Describes how to load and build a BLIP checkpoint, for use as a frame scorer.

    In this model, every layer of the text encoder attends to the frame.
    """

    MODEL_TYPE, CLASS = "blip", "BlipForImageTextRetrieval"
    VISION = (768, 3072, 12, 12, "gelu", 1e-5, 384, 16)
    TEXT = (768, 3072, 12, 8, "gelu", 1e-12, 30524, 512)
    RENAMES: ClassVar = [
        (r"^vision_model", "vision"),
        (r"^itm_head", "text.head"),
        (r"^text_encoder", "text"),
    ]
    UNUSED = r".*position_ids|(vision|text)_proj(ection)?\..*|temp"

    def sizes(self, config: Config, vision: Config, text: Config) -> Config:
        return {"feature_width": vision["hidden_size"], "cross_attention_every": 1}

    def modules(self, model: Architecture) -> dict[str, Any]:
        from framesel_jax.encoders import itm, layers

        return {
            "vision": layers.ViT(model.vision, model.patch),
            "memory": itm.Memory(model.text, model.cross_attention_every),
            "text": itm.Matcher(model.text, model.window, model.queries),
        }
