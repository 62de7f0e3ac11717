"""The sizes, tensor names and modules of CLIP checkpoints."""

from typing import Any, ClassVar

from framesel_jax.encoders.architectures import Architecture, Config, Family


class Clip(Family):
    """Describes how to load and build a CLIP checkpoint, for use as a frame scorer.

    The model embeds a frame by its ViT's class token, and reads text with causal attention.
    """

    MODEL_TYPE, CLASS = "clip", "CLIPModel"
    VISION = (768, 3072, 12, 12, "quick_gelu", 1e-5, 224, 32)
    TEXT = (512, 2048, 12, 8, "quick_gelu", 1e-5, 49408, 77)
    RENAMES: ClassVar = [
        (r"^visual_projection", "vision.projection"),
        (r"^vision_model", "vision.vit"),
        (r"^text_projection", "text.projection"),
        (r"^text_model", "text"),
    ]
    SCALARS = ("logit_scale",)
    CROPS = True

    def sizes(self, config: Config, vision: Config, text: Config) -> Config:
        return {"feature_width": config.get("projection_dim", 512)}

    def modules(self, model: Architecture) -> dict[str, Any]:
        from framesel_jax.encoders import dual

        vision = dual.ProjectedViT(model.vision, model.patch, model.feature_width)
        text = dual.TextTower(model.text, model.window, model.feature_width, causal=True)
        return {"vision": vision, "text": text}
